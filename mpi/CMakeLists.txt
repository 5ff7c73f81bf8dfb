# The only part of the build that needs MPI. Sets MATMILL_HAS_MPI, and MPIEXEC_EXECUTABLE with it.

set(MATMILL_HAS_MPI OFF PARENT_SCOPE)
# A wheel must not depend on the MPI of the machine that built it.
if(NOT MATMILL_MPI OR SKBUILD)
  return()
endif()
find_package(MPI 3 QUIET COMPONENTS C)
if(NOT MPI_FOUND)
  message(STATUS "matmill: MPI was not found, so this build is for one process alone")
  return()
endif()
set(MATMILL_HAS_MPI ON PARENT_SCOPE)

# MPI's C interface, for C++ files, without the C++ bindings that MPI 3 removed.
add_library(matmill_mpi_c INTERFACE)
target_link_libraries(matmill_mpi_c INTERFACE MPI::MPI_C)
target_compile_definitions(matmill_mpi_c INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

add_subdirectory(launch)
add_subdirectory(summa)
