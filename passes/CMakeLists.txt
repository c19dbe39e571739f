tenon_add_layer(tenon_passes USES tenon_ir)
