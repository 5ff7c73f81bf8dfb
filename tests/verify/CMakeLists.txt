matmill_test(verify_test SOURCES faults_test.cpp honest_test.cpp LIBRARIES matmill_verify)
