# Each layer is a static library, and depends only on those before it. libmatmill.so holds them all
# and exports the C interface alone. Tests of a layer link that layer directly.

function(matmill_layer layer)
  add_library(matmill_${layer} STATIC ${ARGN})
  target_include_directories(matmill_${layer} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
endfunction()

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(gpu)
add_subdirectory(cpu)
add_subdirectory(io)
add_subdirectory(stream)
add_subdirectory(api)
