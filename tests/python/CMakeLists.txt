if(NOT TARGET matmill_python)
  add_test(NAME python COMMAND echo "the Python package was not built: it needs nanobind and DLPack")
  set_tests_properties(python PROPERTIES SKIP_REGULAR_EXPRESSION "not built")
  return()
endif()

matmill_pytest(python "not gpu" "")
matmill_pytest(python.gpu "gpu" gpu)

# PyTorch and JAX are large, so they have a Python of their own, from `make test-all`.
set(MATMILL_PYTHON ${PROJECT_SOURCE_DIR}/.deps/frameworks/bin/python)
matmill_pytest(python.frameworks "frameworks and not gpu" "")

set_property(TEST python python.gpu python.frameworks APPEND PROPERTY
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
# JAX needs the oneDNN of its own environment.
set_property(TEST python.frameworks APPEND PROPERTY ENVIRONMENT MATMILL_ONEDNN=)
