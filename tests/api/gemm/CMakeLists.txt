set(sources calling_test.cpp checker_test.cpp epilogue_test.cpp indirect_test.cpp large_test.cpp
  random_test.cpp segments_test.cpp shapes_test.cpp values_test.cpp)
if(MATMILL_HAS_CUDA)
  list(APPEND sources contexts_test.cpp graphs_test.cpp order_test.cpp streams_test.cpp)
  matmill_test(gemm_first_call_test SOURCES first_call_test.cpp
    LIBRARIES matmill_test_support LABELS gpu)
  matmill_test(gemm_half_types_test SOURCES half_types_test.cpp
    LIBRARIES matmill CUDA::toolkit nvidia::cutlass::cutlass)
endif()
matmill_test(gemm_test SOURCES ${sources}
  LIBRARIES matmill_test_support matmill_families GPU_TESTS "*/gpu_*")

# These two see what a user's program sees, and no more.
matmill_test(gemm_interface_test SOURCES interface_test.cpp LIBRARIES matmill Threads::Threads)

add_executable(gemm_c_test c_interface_test.c)
set_target_properties(gemm_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_definitions(gemm_c_test PRIVATE MATMILL_EXPECTED_VERSION="${PROJECT_VERSION}")
target_link_libraries(gemm_c_test PRIVATE matmill)
add_test(NAME CInterface COMMAND gemm_c_test)
