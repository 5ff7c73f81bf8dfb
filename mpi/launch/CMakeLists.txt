# libmatmill_launch, which the command loads from beside libmatmill.
add_library(matmill_launch MODULE launch.cpp)
target_include_directories(matmill_launch PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(matmill_launch PRIVATE MATMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(matmill_launch PRIVATE matmill_core matmill_mpi_c)
matmill_exports(matmill_launch ${PROJECT_SOURCE_DIR}/src/api/exports.map)
add_dependencies(matmill_cli matmill_launch)

# MPI must be the launcher's own, so it is never bundled.
if(MATMILL_INSTALL)
  set_target_properties(matmill_launch PROPERTIES INSTALL_RPATH "$ORIGIN/matmill")
  install(TARGETS matmill_launch LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mpi)
endif()
