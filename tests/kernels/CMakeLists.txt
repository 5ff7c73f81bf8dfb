if(NOT MATMILL_HAS_CUDA)
  return()
endif()
matmill_test(kernels_test SOURCES pace_test.cpp strassen_test.cpp tactics_test.cpp
  LIBRARIES matmill_gpu GPU_TESTS "*.gpu_*:*/gpu_*")
target_compile_definitions(kernels_test PRIVATE MATMILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
matmill_test(passes_test SOURCES passes_test.cpp
  LIBRARIES matmill_test_support matmill_cuda GPU_TESTS "*/gpu_*")
