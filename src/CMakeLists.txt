# Each layer is a static library, and depends only on those before it. libmatmill.so holds them all
# and exports the C interface alone. Tests of a layer link that layer directly.

function(matmill_layer layer)
  add_library(matmill_${layer} STATIC ${ARGN})
  target_include_directories(matmill_${layer} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
endfunction()

foreach(layer core kernels gpu cpu io stream api)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
