find_path(TENON_XGBOOST_INCLUDE xgboost/c_api.h REQUIRED)
find_library(TENON_XGBOOST xgboost REQUIRED)

tenon_add_layer(tenon_autotune USES tenon_compiler EXCLUDE ^runner/)
target_include_directories(tenon_autotune SYSTEM PRIVATE ${TENON_XGBOOST_INCLUDE})
target_link_libraries(tenon_autotune PRIVATE ${TENON_XGBOOST})
