# A sanitized library cannot be linked as users would.
if(MATMILL_SANITIZE OR NOT MATMILL_INSTALL)
  return()
endif()

matmill_pytest(install "not gpu and not DEB and not test_mpi" "")
matmill_mpi_pytest(install.mpi test_mpi "")
matmill_pytest(install.deb DEB "")
matmill_pytest(install.gpu "gpu" gpu)
set_property(TEST install install.deb install.gpu install.mpi APPEND PROPERTY ENVIRONMENT
  CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
set_property(TEST install.gpu PROPERTY RUN_SERIAL ON)
