matmill_layer(core
  checks/mappings.cpp
  checks/overlap.cpp
  checks/segments.cpp
  checks/validate.cpp
  convert.cpp
  generator.cpp
  nonfinite.cpp
  problem.cpp
  type.cpp)
target_link_libraries(matmill_core PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
