# Both programs print the same product.
foreach(language c cpp)
  add_executable(example_${language} gemm.${language})
  target_link_libraries(example_${language} PRIVATE matmill::matmill)
  add_test(NAME Example.${language} COMMAND example_${language})
  set_tests_properties(Example.${language} PROPERTIES PASS_REGULAR_EXPRESSION "^28 64\n64 154\n$")
endforeach()
