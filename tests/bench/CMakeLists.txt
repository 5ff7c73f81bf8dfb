matmill_test(bench_test SOURCES bench_test.cpp LIBRARIES matmill_bench)
target_compile_definitions(bench_test PRIVATE SUITE="${PROJECT_SOURCE_DIR}/bench/shapes.csv")
