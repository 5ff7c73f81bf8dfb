matmill_test(bench_test SOURCES bench_test.cpp workloads_test.cpp LIBRARIES matmill_bench)
target_compile_definitions(bench_test PRIVATE SUITE="${PROJECT_SOURCE_DIR}/bench/shapes.csv")

if(MATMILL_SANITIZE)
  return()
endif()

# Each job checks its own result.
add_test(NAME streaming_bench COMMAND sh -c [[
files=$(mktemp -d -p .) && trap 'rm -r "$files"' EXIT &&
"$0" --device cpu --scale 0.005 --host-memory 600kB --directory "$files" \
  prepare generated summed pageable tall disk gram gram-f64 > "$files/lines" &&
test "$(grep -c '"error":[0-9]' "$files/lines")" = 7
]] $<TARGET_FILE:matmill-streaming>)
