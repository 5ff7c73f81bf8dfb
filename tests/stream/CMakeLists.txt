add_library(matmill_simulated_device STATIC simulated_device.cpp)
target_include_directories(matmill_simulated_device PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(matmill_simulated_device PUBLIC matmill_ops GTest::gtest)

matmill_test(stream_test
  SOURCES cache_test.cpp direct_test.cpp executor_test.cpp host_test.cpp pinning_test.cpp
    planner_test.cpp simulated_job_test.cpp
  LIBRARIES matmill_simulated_device matmill_test_support
  GPU_TESTS "*/gpu")
matmill_test(resume_test SOURCES resume_test.cpp system_calls.cpp LIBRARIES matmill_simulated_device)
foreach(call pread pwrite fallocate rename fdatasync fsync)
  target_link_options(resume_test PRIVATE LINKER:--wrap=${call})
endforeach()

add_subdirectory(distribute)
