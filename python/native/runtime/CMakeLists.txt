tenon_add_extension(_runtime tenon_runtime_static)
# pybind11 would otherwise look up the GIL's owner whenever a reference count changes.
target_compile_definitions(tenon_python_runtime PRIVATE $<$<CONFIG:Release>:NDEBUG>)
