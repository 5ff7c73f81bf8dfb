matmill_test(ops_test
  SOURCES distance_test.cpp enqueue_test.cpp gram_test.cpp masked_test.cpp missing_test.cpp
    overflow_test.cpp pick_test.cpp search_test.cpp select_test.cpp
  LIBRARIES matmill_simulated_device matmill_test_support
  GPU_TESTS "*/gpu")
if(TARGET matmill_io_module)
  add_dependencies(ops_test matmill_io_module)
endif()
