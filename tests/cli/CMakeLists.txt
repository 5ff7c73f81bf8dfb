if(NOT MATMILL_PYTHON)
  find_package(Python3 3.10 COMPONENTS Interpreter)
endif()
set(MATMILL_PYTHON "${Python3_EXECUTABLE}" CACHE FILEPATH "A Python with NumPy and pytest")

# Exit status 77 marks a test as skipped.
set(run_pytest [[
"$0" -c "import numpy, pytest" || { echo "MATMILL_PYTHON needs NumPy and pytest"; exit 77; }
exec "$0" -B -m pytest -q -rs -p no:cacheprovider -k "$1"
]])

function(matmill_pytest name selection label)
  add_test(NAME ${name} COMMAND sh -c "${run_pytest}" "${MATMILL_PYTHON}" "${selection}"
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT MATMILL_BIN=$<TARGET_FILE:matmill_cli>
    LABELS "${label}"
    SKIP_RETURN_CODE 77
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped, [0-9]+ deselected")
endfunction()

matmill_pytest(cli "not gpu" "")
matmill_pytest(cli.gpu "gpu" gpu)

find_package(nlohmann_json 3.9 REQUIRED)
set(cli ${PROJECT_SOURCE_DIR}/cli)
matmill_test(progress_test
  SOURCES progress_test.cpp ${cli}/output.cpp ${cli}/progress.cpp
  LIBRARIES matmill matmill_core nlohmann_json::nlohmann_json)
target_include_directories(progress_test PRIVATE ${PROJECT_SOURCE_DIR})
