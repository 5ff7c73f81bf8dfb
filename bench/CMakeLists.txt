find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

add_library(matmill_families STATIC data/dense.cpp data/families.cpp data/workloads.cpp)
target_include_directories(matmill_families PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(matmill_families PUBLIC matmill_core)

add_executable(matmill-scaling programs/scaling.cpp)
target_link_libraries(matmill-scaling PRIVATE matmill_ops)

add_library(matmill_bench STATIC
  gemm/case.cpp
  gemm/check.cpp
  gemm/command.cpp
  rigs/cpu_rig.cpp
  gemm/measure.cpp
  gemm/random_shapes.cpp
  rigs/rig.cpp
  gemm/run.cpp
  gemm/suite.cpp
  gemm/summary.cpp
  gemm/table.cpp)
target_include_directories(matmill_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(matmill_bench
  PUBLIC matmill matmill_core matmill_families
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

if(MATMILL_HAS_CUDA)
  add_subdirectory(fit)
  add_executable(matmill-compare programs/compare.cpp)
  target_link_libraries(matmill-compare PRIVATE matmill_bench CLI11::CLI11 ${CMAKE_DL_LIBS})
  target_sources(matmill_bench PRIVATE rigs/gpu_rig.cpp rigs/gpu_sample.cu)
  target_compile_definitions(matmill_bench PRIVATE MATMILL_HAS_CUDA)
  target_link_libraries(matmill_bench PRIVATE matmill_cuda)
endif()

# No user runs the rest, so it is not worth a second build.
if(MATMILL_SANITIZE)
  return()
endif()

add_subdirectory(streaming)

add_executable(matmill-operands data/operands.cpp)
target_link_libraries(matmill-operands PRIVATE matmill_bench CLI11::CLI11)

add_executable(matmill-accuracy programs/accuracy.cpp)
target_link_libraries(matmill-accuracy PRIVATE matmill_bench)
if(MATMILL_HAS_CUDA)
  target_compile_definitions(matmill-accuracy PRIVATE MATMILL_HAS_CUDA)
  target_link_libraries(matmill-accuracy PRIVATE matmill_cuda)
endif()
