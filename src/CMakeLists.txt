# Each layer is a static library, and depends only on those before it. libmatmill.so holds them all
# and exports the C interface alone. Tests of a layer link that layer directly.

function(matmill_layer layer)
  add_library(matmill_${layer} STATIC ${ARGN})
  target_include_directories(matmill_${layer} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  matmill_precompile(matmill_${layer} layer <fmt/format.h>)
  if(MATMILL_HAS_CUDA)
    matmill_posed_ptx(matmill_${layer})
  endif()
endfunction()

# Device code for some architectures only. wgmma and setmaxnreg exist only in the sm_90a target.
function(matmill_device_code target architectures)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  matmill_posed_ptx(${target})
  target_link_libraries(${target} PRIVATE matmill_core nvidia::cutlass::cutlass)
endfunction()

# A layer's kernels on mma.sync, in Turing's form and in that of later GPUs.
function(matmill_mma_code layer)
  matmill_device_code(matmill_${layer}_turing "${MATMILL_TURING_ARCHITECTURES}" ${ARGN})
  target_compile_definitions(matmill_${layer}_turing PRIVATE MATMILL_TURING)
  matmill_device_code(matmill_${layer}_mma "${MATMILL_MMA_ARCHITECTURES}" ${ARGN})
  target_link_libraries(matmill_${layer} PRIVATE matmill_${layer}_turing matmill_${layer}_mma)
endfunction()

# A layer's passes, as every GPU runs them.
function(matmill_passes layer)
  target_sources(matmill_${layer} PRIVATE ${ARGN})
  target_link_libraries(matmill_${layer} PRIVATE matmill_cuda nvidia::cutlass::cutlass)
endfunction()

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(dispatch)
add_subdirectory(algorithms)
add_subdirectory(gpu)
add_subdirectory(cpu)
add_subdirectory(io)
add_subdirectory(stream)
add_subdirectory(verify)
add_subdirectory(ops)
add_subdirectory(api)
