set(sources chooser_test.cpp residues_test.cpp)
if(MATMILL_HAS_CUDA)
  list(APPEND sources sm90_plan_test.cpp share_test.cpp instances_test.cpp wide_plan_test.cpp)
endif()
matmill_test(chooser_test SOURCES ${sources} LIBRARIES matmill_gpu matmill_families)

if(MATMILL_HAS_CUDA)
  matmill_test(kernels_test SOURCES pace_test.cpp tactics_test.cpp
    LIBRARIES matmill_gpu GPU_TESTS "*.gpu_*:*/gpu_*")
  target_compile_definitions(kernels_test PRIVATE MATMILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  matmill_test(passes_test SOURCES passes_test.cpp
    LIBRARIES matmill_test_support matmill_cuda GPU_TESTS "*/gpu_*")
endif()
