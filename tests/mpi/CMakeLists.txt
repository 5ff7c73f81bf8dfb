if(NOT MATMILL_HAS_MPIRUN)
  matmill_mpi_skip(mpi "these tests need Open MPI")
  return()
endif()

foreach(language c cpp)
  add_executable(example_summa_${language} ${PROJECT_SOURCE_DIR}/examples/summa.${language})
  target_link_libraries(example_summa_${language} PRIVATE matmill::mpi matmill_mpi_c)
  matmill_mpi_test(Example.summa.${language} 4 example_summa_${language})
  set_tests_properties(Example.summa.${language} PROPERTIES PASS_REGULAR_EXPRESSION "^9045050\n$")
endforeach()

# Every rank runs every test, so CTest has an entry for each number of ranks.
add_executable(mpi_test gemm_test.cpp spies.cpp trial.cpp)
target_include_directories(mpi_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(mpi_test PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(mpi_test PRIVATE matmill::mpi matmill_core matmill_mpi_c GTest::gtest)

function(matmill_summa_test name ranks filter)
  matmill_mpi_test(${name} ${ranks} mpi_test
    --gtest_filter=${filter} --gtest_also_run_disabled_tests)
  # A rank that is left waiting must not hold up the rest of the suite for long.
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

foreach(ranks 1 2 4 6)
  matmill_summa_test(mpi.gemm.${ranks} ${ranks} Summa.*)
endforeach()

matmill_summa_test(mpi.gemm.gpu 2 SummaGpu.*)
set_property(TEST mpi.gemm.gpu APPEND PROPERTY LABELS gpu)
set_tests_properties(mpi.gemm.gpu PROPERTIES RUN_SERIAL ON SKIP_RETURN_CODE 77)

find_library(MATMILL_SCALAPACK scalapack-openmpi DOC "The ScaLAPACK that tests compare with")
if(NOT MATMILL_SCALAPACK)
  matmill_mpi_skip(mpi.scalapack "these tests need Debian's libscalapack-openmpi-dev")
  return()
endif()
target_sources(mpi_test PRIVATE scalapack_test.cpp)
target_compile_definitions(mpi_test PRIVATE MATMILL_SCALAPACK="${MATMILL_SCALAPACK}")
target_link_libraries(mpi_test PRIVATE matmill::scalapack ${MATMILL_SCALAPACK})
foreach(ranks 1 2 4 6)
  matmill_summa_test(mpi.scalapack.${ranks} ${ranks} Scalapack.*)
endforeach()

matmill_summa_test(mpi.scalapack.abort 4 ScalapackAbort.*)
set_tests_properties(mpi.scalapack.abort PROPERTIES
  PASS_REGULAR_EXPRESSION "matmill: pdgemm: on rank 2, TRANSB is 'X', but must be"
  FAIL_REGULAR_EXPRESSION "pdgemm: .*pdgemm: ;pdgemm returned")
