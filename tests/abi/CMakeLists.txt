matmill_pytest(abi "" "")
set_property(TEST abi APPEND PROPERTY ENVIRONMENT CC=${CMAKE_C_COMPILER})
