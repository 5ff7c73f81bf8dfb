# Each example prints the same in both languages.
foreach(language c cpp)
  add_executable(example_${language} gemm.${language})
  target_link_libraries(example_${language} PRIVATE matmill::matmill)
  add_test(NAME Example.${language} COMMAND example_${language})
  set_tests_properties(Example.${language} PROPERTIES PASS_REGULAR_EXPRESSION "^28 64\n64 154\n$")

  add_executable(example_custom_${language} custom.${language})
  target_link_libraries(example_custom_${language} PRIVATE matmill::matmill)
  add_test(NAME Example.custom.${language} COMMAND example_custom_${language})
  set_tests_properties(Example.custom.${language} PROPERTIES PASS_REGULAR_EXPRESSION "^500500\n$")
endforeach()
