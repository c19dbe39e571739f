tenon_add_layer(tenon_schedules USES tenon_ir)
