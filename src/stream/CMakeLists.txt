add_subdirectory(verify)

matmill_layer(stream
  budget.cpp
  copy.cpp
  executor.cpp
  feed.cpp
  link.cpp
  model.cpp
  multiply.cpp
  placement.cpp
  plan.cpp
  planner.cpp
  pump.cpp)
target_link_libraries(matmill_stream PUBLIC matmill_io matmill_verify matmill_cpu matmill_gpu)
