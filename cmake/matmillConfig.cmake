# For find_package(matmill). The component `mpi` has matmill::mpi and matmill::scalapack.

include("${CMAKE_CURRENT_LIST_DIR}/matmillTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/matmillMpiTargets.cmake"
  OPTIONAL RESULT_VARIABLE matmill_mpi_FOUND)

if(matmill_FIND_REQUIRED_mpi AND NOT matmill_mpi_FOUND)
  set(matmill_FOUND FALSE)
  set(matmill_NOT_FOUND_MESSAGE "this matmill was built or installed without its mpi component")
endif()
