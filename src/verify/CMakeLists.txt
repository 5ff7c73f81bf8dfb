matmill_layer(verify
  audit.cpp
  complex.cpp
  exact.cpp
  expectation.cpp
  gpu_probes.cpp
  grid.cpp
  ledger.cpp
  noise.cpp
  normalized.cpp
  pairs/check.cpp
  pairs/pairs.cpp
  plugin.cpp
  readers.cpp
  recompute.cpp
  row_check.cpp
  sums.cpp
  verify.cpp)
target_link_libraries(matmill_verify PUBLIC matmill_stream)
if(MATMILL_HAS_CUDA)
  matmill_passes(verify passes.cu)
endif()

# These loops may be fused and their sums reordered. -fopenmp-simd needs no OpenMP runtime.
set_source_files_properties(sums.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-ffp-contract=fast")
