matmill_test(stream_test
  SOURCES executor_test.cpp host_test.cpp planner_test.cpp simulated_device.cpp
  LIBRARIES matmill_stream matmill_test_support
  GPU_TESTS "*/gpu")
matmill_test(multiply_test
  SOURCES multiply_errors_test.cpp multiply_test.cpp
  LIBRARIES matmill_test_support
  GPU_TESTS "*/gpu")
