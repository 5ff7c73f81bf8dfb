matmill_layer(ops
  device_list.cpp
  distance/passes.cpp
  distance/plugin.cpp
  enqueue.cpp
  gram/mirror.cpp
  gram/plugin.cpp
  integers.cpp
  missing/census.cpp
  missing/kinship.cpp
  missing/masked.cpp
  missing/pairwise.cpp
  missing/passes.cpp
  missing/undefined.cpp
  multiply.cpp
  normalize/equals.cpp
  normalize/normalizer.cpp
  normalize/passes.cpp
  normalize/plugin.cpp
  normalize/real_passes.cpp
  normalize/zero_norm.cpp
  overflow/count.cpp
  overflow/narrowing.cpp
  overflow/overflow.cpp
  overflow/plugin.cpp
  placement.cpp
  plugins.cpp
  search/on_cpu.cpp
  search/plugin.cpp
  search/scratch.cpp
  select/collector.cpp
  select/passes.cpp
  select/plugin.cpp
  select/selector.cpp
  select/spool.cpp)
target_link_libraries(matmill_ops PUBLIC matmill_verify)
# With trapping math, a loop that chooses between two values does not vectorise. The ABI of vectors
# does not matter, since none leaves the file.
set_source_files_properties(normalize/real_passes.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-Wno-psabi")
# Nor does a square root that may set errno.
set_source_files_properties(distance/passes.cpp normalize/equals.cpp search/on_cpu.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno;-fopenmp-simd")
if(MATMILL_HAS_CUDA)
  matmill_passes(ops
    distance/passes.cu
    gram/mirror.cu
    missing/passes.cu
    normalize/equals.cu
    normalize/narrow_passes.cu
    normalize/passes.cu
    overflow/count.cu
    search/launch.cpp
    search/measure.cu
    search/rerank.cu
    search/scan.cu
    search/sweep.cu
    select/best.cu
    select/matches.cu)
  matmill_mma_code(ops search/mma.cu)
  if(MATMILL_HAS_SM90)
    matmill_device_code(matmill_sm90_ops 90a-real search/sm90.cu)
    target_link_libraries(matmill_ops PRIVATE matmill_sm90_ops)
  else()
    set_source_files_properties(search/launch.cpp PROPERTIES COMPILE_DEFINITIONS MATMILL_NO_SM90)
  endif()
endif()
