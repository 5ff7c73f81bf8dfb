cmake_minimum_required(VERSION 3.25)
project(matmill VERSION 0.1.0 DESCRIPTION "Matrix multiplication at the limit of a GPU" LANGUAGES C CXX)

option(MATMILL_CUDA "Build the GPU kernels if nvcc is found" ON)
option(MATMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MATMILL_WERROR "Treat warnings and register spills as errors" OFF)
option(MATMILL_SANITIZE "Build host code with ASan and UBSan" OFF)

include(cmake/Toolchain.cmake)

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)

add_subdirectory(src)
add_subdirectory(bench)
add_subdirectory(cli)
if(MATMILL_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
