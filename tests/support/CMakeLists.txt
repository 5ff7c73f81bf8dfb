# It reaches the library through the public interface alone, apart from the headers with the elements'
# conversions, which tests/core checks exhaustively, and with the benchmark's double-double sum.
add_library(matmill_test_support STATIC
  checker.cpp
  fixture.cpp
  matrix.cpp
  memory.cpp
  operand.cpp
  trial.cpp)
target_include_directories(matmill_test_support
  PUBLIC ${PROJECT_SOURCE_DIR}/tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(matmill_test_support PUBLIC matmill GTest::gtest Threads::Threads)
if(MATMILL_HAS_CUDA)
  target_compile_definitions(matmill_test_support PRIVATE MATMILL_HAS_CUDA)
  target_link_libraries(matmill_test_support PUBLIC CUDA::cudart_static)
endif()
