matmill_pytest(cli "not gpu" "")
set_tests_properties(cli PROPERTIES COST 200)
matmill_pytest(cli.gpu "gpu" gpu)

find_package(nlohmann_json 3.9 REQUIRED)
set(cli ${PROJECT_SOURCE_DIR}/cli)
matmill_test(progress_test
  SOURCES progress_test.cpp ${cli}/output.cpp ${cli}/progress.cpp
  LIBRARIES matmill matmill_core nlohmann_json::nlohmann_json)
target_include_directories(progress_test PRIVATE ${PROJECT_SOURCE_DIR})
