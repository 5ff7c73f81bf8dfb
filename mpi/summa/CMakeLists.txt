# libmatmill_mpi and libmatmill_scalapack: two sets of entry points to one distributed product. They
# reach the devices through libmatmill's public interface.

add_library(matmill_summa STATIC
  ${PROJECT_SOURCE_DIR}/src/api/boundary.cpp
  call.cpp
  feed.cpp
  grid.cpp
  local.cpp
  summa.cpp)
target_include_directories(matmill_summa PUBLIC ${PROJECT_SOURCE_DIR}/mpi)
target_compile_definitions(matmill_summa PRIVATE MATMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(matmill_summa PUBLIC matmill matmill_cpu matmill_mpi_c)

add_library(matmill_mpi SHARED api.cpp)
add_library(matmill_scalapack SHARED ${PROJECT_SOURCE_DIR}/drop_in/scalapack/scalapack.cpp)
target_link_libraries(matmill_mpi PUBLIC matmill)
# A program may call p?gemm only through ScaLAPACK, and the linker would then drop the library.
target_link_options(matmill_scalapack INTERFACE LINKER:--no-as-needed)

foreach(name mpi scalapack)
  add_library(matmill::${name} ALIAS matmill_${name})
  target_link_libraries(matmill_${name} PRIVATE matmill_summa)
  matmill_exports(matmill_${name} exports.map)
  set_target_properties(matmill_${name} PROPERTIES EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION} SOVERSION 0)
endforeach()

# `make` builds the command, and with it all that is installed.
add_dependencies(matmill_cli matmill_mpi matmill_scalapack)

if(MATMILL_INSTALL)
  set_target_properties(matmill_mpi matmill_scalapack PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/matmill")
  install(TARGETS matmill_mpi matmill_scalapack EXPORT matmill_mpi LIBRARY COMPONENT mpi)
  install(EXPORT matmill_mpi NAMESPACE matmill:: FILE matmillMpiTargets.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/matmill COMPONENT mpi)
  configure_file(matmill-mpi.pc.in matmill-mpi.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/matmill-mpi.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT mpi)
endif()
