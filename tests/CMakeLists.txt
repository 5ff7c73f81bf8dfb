find_package(GTest REQUIRED)
include(GoogleTest)

# One test program, in build/bin. LABELS is "gpu" for a program whose tests all need one.
# The tests that match the pattern GPU_TESTS are one entry for CTest, so that CUDA starts once and
# they share their references. Every other test is an entry of its own.
function(matmill_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "GPU_TESTS" "SOURCES;LIBRARIES;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  matmill_precompile(${name} test <gtest/gtest.h>)
  # Test bodies take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O1>)
  if(arg_GPU_TESTS)
    set(filter TEST_FILTER "-${arg_GPU_TESTS}")
    add_test(NAME ${name}.gpu COMMAND ${name} --gtest_filter=${arg_GPU_TESTS})
    set_tests_properties(${name}.gpu PROPERTIES LABELS gpu RUN_SERIAL ON
      SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests.\n.  SKIPPED [^\n]*\n(.  SKIPPED [^\n]*\n)*$")
  endif()
  if(arg_LABELS)
    set(labels PROPERTIES LABELS "${arg_LABELS}")
  endif()
  gtest_discover_tests(${name} ${filter} NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${labels})
endfunction()

if(NOT MATMILL_PYTHON)
  find_package(Python3 3.10 COMPONENTS Interpreter)
endif()
set(MATMILL_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH "A Python with NumPy and pytest")

# Exit status 77 marks a test as skipped.
set(run_pytest [[
"$0" -c "import numpy, pytest" || { echo "these tests need $0, with NumPy and pytest"; exit 77; }
exec "$0" -B -m pytest -q -rs -p no:cacheprovider -k "$1"
]])

# The tests of the current directory that `pytest -k selection` picks, as one entry for CTest.
# These take longest, so they have a cost, and start first.
function(matmill_pytest name selection label)
  add_test(NAME ${name} COMMAND sh -c "${run_pytest}" "${MATMILL_PYTHON}" "${selection}"
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT MATMILL_BIN=$<TARGET_FILE:matmill_cli>
    LABELS "${label}"
    COST 100
    SKIP_RETURN_CODE 77
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped, [0-9]+ deselected")
endfunction()

include(support/Mpi.cmake)

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(dispatch)
add_subdirectory(algorithms)
add_subdirectory(io)
add_subdirectory(stream)
add_subdirectory(verify)
add_subdirectory(ops)
add_subdirectory(api)
add_subdirectory(cli)
add_subdirectory(bench)
if(NOT MATMILL_SANITIZE)
  add_subdirectory(report)
endif()
add_subdirectory(drop_in)
add_subdirectory(mpi)
add_subdirectory(abi)
add_subdirectory(install)
add_subdirectory(python)
add_subdirectory(docs)
