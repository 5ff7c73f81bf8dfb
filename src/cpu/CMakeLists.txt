matmill_layer(cpu
  cores.cpp
  cpu.cpp
  finish.cpp
  host.cpp
  onednn.cpp
  openblas.cpp
  ordered.cpp
  parts.cpp
  product.cpp
  queue.cpp
  ../runtime/thread_pool.cpp)
target_link_libraries(matmill_cpu PUBLIC matmill_core)

# OpenBLAS is opened at run time, not linked, so a build needs neither it nor its header.
find_library(MATMILL_OPENBLAS NAMES libopenblas.so.0 DOC "Where to look first for OpenBLAS")
set_source_files_properties(openblas.cpp PROPERTIES
  COMPILE_DEFINITIONS MATMILL_OPENBLAS="${MATMILL_OPENBLAS}")
