add_subdirectory(gemm)

matmill_test(multiply_test
  SOURCES custom_test.cpp multiply_errors_test.cpp multiply_test.cpp
  LIBRARIES matmill_test_support
  GPU_TESTS "*/gpu")
