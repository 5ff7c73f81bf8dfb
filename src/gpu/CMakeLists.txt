matmill_layer(gpu no_cuda.cpp)
target_link_libraries(matmill_gpu PUBLIC matmill_core)
