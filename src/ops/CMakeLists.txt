matmill_layer(ops
  device_list.cpp
  distance/passes.cpp
  distance/plugin.cpp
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
set_source_files_properties(distance/passes.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno;-fopenmp-simd")
if(MATMILL_HAS_CUDA)
  matmill_passes(ops
    distance/passes.cu
    gram/mirror.cu
    missing/passes.cu
    normalize/passes.cu
    overflow/count.cu
    select/best.cu
    select/matches.cu)
endif()
