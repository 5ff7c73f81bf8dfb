matmill_test(io_test SOURCES sink_test.cpp source_test.cpp LIBRARIES matmill_io)
