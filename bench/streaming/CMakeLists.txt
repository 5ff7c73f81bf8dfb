add_executable(matmill-streaming data.cpp disk.cpp gram.cpp jobs.cpp main.cpp watch.cpp)
target_include_directories(matmill-streaming PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(matmill-streaming
  PRIVATE matmill_bench CLI11::CLI11 nlohmann_json::nlohmann_json)

if(MATMILL_HAS_CUDA)
  target_sources(matmill-streaming PRIVATE gpu.cpp)
  target_compile_definitions(matmill-streaming
    PRIVATE MATMILL_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
  target_link_libraries(matmill-streaming PRIVATE matmill_cuda ${CMAKE_DL_LIBS})
else()
  target_sources(matmill-streaming PRIVATE no_gpu.cpp)
endif()
