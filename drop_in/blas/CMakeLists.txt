# The drop-in BLAS. It is preloaded into any program, so it needs the C library alone: a C++ runtime
# loaded that early would displace the program's own. libmatmill is opened when a call needs it.
add_library(matmill_blas SHARED
  arguments.cpp
  entries.cpp
  host_backend.cpp
  lapack_entries.cpp
  library.cpp
  product.cpp
  route.cpp
  structured_entries.cpp
  symbol.cpp
  ${PROJECT_SOURCE_DIR}/src/cpu/cores.cpp)
target_include_directories(matmill_blas PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
  ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(matmill_blas PRIVATE MATMILL_SONAME="$<TARGET_SONAME_FILE_NAME:matmill>")
target_compile_options(matmill_blas PRIVATE -fno-exceptions)
target_link_options(matmill_blas PRIVATE LINKER:--as-needed)
target_link_libraries(matmill_blas PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
matmill_exports(matmill_blas exports.map)
add_dependencies(matmill_blas matmill)
