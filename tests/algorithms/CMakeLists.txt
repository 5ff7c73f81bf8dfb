set(sources fixture.cpp guard_test.cpp promise_test.cpp residues_test.cpp tf32_test.cpp)
if(MATMILL_HAS_CUDA)
  list(APPEND sources graph_test.cpp)
endif()
matmill_test(accuracy_test SOURCES ${sources}
  LIBRARIES matmill_test_support matmill_families GPU_TESTS "*/gpu_*")
