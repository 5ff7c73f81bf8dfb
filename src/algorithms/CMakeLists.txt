if(NOT MATMILL_HAS_CUDA)
  return()
endif()

matmill_device_code(matmill_algorithm_passes "${MATMILL_PASS_ARCHITECTURES}"
  ozaki/fix_up.cu
  ozaki/measure.cu
  ozaki/probe.cu
  ozaki/rebuild.cu
  ozaki/split.cu
  split/fix_up.cu
  split/plain_fallback.cu
  split/probe.cu
  split/split.cu
  split/survey.cu)
matmill_device_code(matmill_sm90_algorithms 90a-real
  ozaki/sm90.cu
  split/sm90.cu
  split/sm90_fallback.cu)

# The list of all operations comes last, since it knows every kernel and algorithm.
matmill_layer(algorithms
  ../dispatch/list.cpp
  complex/entry.cpp
  complex/widen.cu
  ozaki/entry.cpp
  ozaki/layout.cpp
  split/entry.cpp
  split/place.cpp)
target_link_libraries(matmill_algorithms PUBLIC matmill_chooser matmill_kernels
  PRIVATE matmill_algorithm_passes)
matmill_mma_code(algorithms ozaki/mma.cu split/mma.cu)
if(MATMILL_HAS_SM90)
  target_link_libraries(matmill_algorithms PRIVATE matmill_sm90_algorithms)
else()
  set_source_files_properties(../dispatch/list.cpp PROPERTIES COMPILE_DEFINITIONS MATMILL_NO_SM90)
endif()
