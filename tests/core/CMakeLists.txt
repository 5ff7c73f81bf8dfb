matmill_test(core_test
  SOURCES element_test.cpp generator_test.cpp overlap_test.cpp problem_test.cpp
  LIBRARIES matmill_core)
