add_library(matmill SHARED
  arithmetic.cpp
  base.cpp
  boundary.cpp
  context.cpp
  copies.cpp
  custom.cpp
  enqueue.cpp
  gemm.cpp
  labels.cpp
  multiply.cpp
  operand.cpp
  rules.cpp
  selection.cpp)
add_library(matmill::matmill ALIAS matmill)
target_include_directories(matmill PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(matmill INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
target_compile_definitions(matmill PRIVATE MATMILL_VERSION="${PROJECT_VERSION}")
target_link_libraries(matmill PRIVATE matmill_ops matmill_gpu matmill_cpu)
if(TARGET matmill_io_module)
  add_dependencies(matmill matmill_io_module)
endif()

# The static CUDA runtime stays hidden, so it keeps its own error state apart from the program's.
matmill_exports(matmill exports.map)
set_target_properties(matmill PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
