# Tests that start ranks. They need Open MPI, and without it they are listed as skipped.

set(MATMILL_MPIRUN ${CMAKE_CURRENT_LIST_DIR}/mpirun.sh)
set(launcher "")
if(MATMILL_HAS_MPI AND MPIEXEC_EXECUTABLE)
  execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
endif()
string(REGEX MATCH "Open MPI|OpenRTE" MATMILL_HAS_MPIRUN "${launcher}")

# Lists a test as skipped. Under MATMILL_TEST_MPI=1 it fails instead.
function(matmill_mpi_skip name reason)
  add_test(NAME ${name}
    COMMAND sh -c [[echo "$0"; test "$MATMILL_TEST_MPI" != 1 && exit 77]] "${reason}")
  set_tests_properties(${name} PROPERTIES LABELS mpi SKIP_RETURN_CODE 77)
endfunction()

# Lets a test run $MATMILL_MPIRUN. One such test runs at a time, since each takes several cores.
function(matmill_mpi_properties name)
  set_property(TEST ${name} APPEND PROPERTY
    ENVIRONMENT MATMILL_MPIRUN=${MATMILL_MPIRUN} MATMILL_MPIEXEC=${MPIEXEC_EXECUTABLE})
  set_property(TEST ${name} APPEND PROPERTY LABELS mpi)
  set_tests_properties(${name} PROPERTIES RESOURCE_LOCK mpi PROCESSORS 2)
endfunction()

# Runs the program `target`, with any further arguments, as that many ranks.
function(matmill_mpi_test name ranks target)
  if(NOT MATMILL_HAS_MPIRUN)
    matmill_mpi_skip(${name} "this test needs Open MPI")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${MATMILL_MPIRUN} -n ${ranks} $<TARGET_FILE:${target}> ${ARGN})
  matmill_mpi_properties(${name})
endfunction()

# As matmill_pytest, for tests that run `$MATMILL_MPIRUN -n RANKS PROGRAM...`.
function(matmill_mpi_pytest name selection label)
  if(NOT MATMILL_HAS_MPIRUN)
    matmill_mpi_skip(${name} "this test needs Open MPI")
    return()
  endif()
  matmill_pytest(${name} "${selection}" "${label}")
  matmill_mpi_properties(${name})
endfunction()
