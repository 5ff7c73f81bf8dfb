matmill_test(verify_test SOURCES faults_test.cpp gpu_probes_test.cpp honest_test.cpp
  LIBRARIES matmill_simulated_device GPU_TESTS "*/gpu")
