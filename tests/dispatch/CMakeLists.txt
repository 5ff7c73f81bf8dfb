set(sources chooser_test.cpp ../algorithms/moduli_test.cpp)
if(MATMILL_HAS_CUDA)
  list(APPEND sources cards_test.cpp instances_test.cpp segments_test.cpp share_test.cpp
    ../kernels/sm90_plan_test.cpp ../kernels/wide_plan_test.cpp)
endif()
matmill_test(chooser_test SOURCES ${sources} LIBRARIES matmill_gpu matmill_families)
