if(NOT TARGET matmill_python)
  return()
endif()

matmill_pytest(docs "not gpu" "")
set(MATMILL_PYTHON ${PROJECT_SOURCE_DIR}/.deps/frameworks/bin/python)
matmill_pytest(docs.frameworks "pytorch or models" "")

set_property(TEST docs docs.frameworks APPEND PROPERTY ENVIRONMENT
  PYTHONPATH=${PROJECT_BINARY_DIR}/python CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
