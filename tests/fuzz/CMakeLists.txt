# A libFuzzer program for each parser of ours. docs/internals/testing.md says how to run them.
foreach(parser delimited matrix_market npy npz operand plink safetensors vectors)
  add_executable(fuzz_${parser} fuzz.cpp)
  target_compile_definitions(fuzz_${parser} PRIVATE PARSER="${parser}")
  target_link_libraries(fuzz_${parser} PRIVATE matmill_io_formats)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
endforeach()
