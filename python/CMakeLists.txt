# The Python package. An ordinary build leaves it ready to import in build/python, and pip's build,
# which sets SKBUILD, installs it over the libraries and the command.

if(SKBUILD)
  set(required REQUIRED)
elseif(MATMILL_SANITIZE OR (MATMILL_PYTHON AND NOT EXISTS "${MATMILL_PYTHON}"))
  return()
else()
  set(required QUIET)
  if(MATMILL_PYTHON)
    set(Python_EXECUTABLE ${MATMILL_PYTHON})
  endif()
endif()

find_package(dlpack ${required})
find_package(Python 3.10 ${required}
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG ${required} HINTS ${hint})
endif()
if(NOT nanobind_FOUND OR NOT dlpack_FOUND)
  message(STATUS "matmill: the Python package is left out; it needs Python, nanobind and DLPack")
  return()
endif()

# nanobind's own sources are compiled here too, and are not written to our warnings.
get_directory_property(our_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

set(package ${CMAKE_CURRENT_BINARY_DIR}/matmill)
nanobind_add_module(matmill_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN matmill
  src/calls.cpp
  src/dlpack.cpp
  src/gemm.cpp
  src/module.cpp
  src/multiply.cpp
  src/overflow.cpp
  src/rules.cpp
  src/torch.cpp)
target_compile_options(matmill_python PRIVATE ${our_options})
target_link_libraries(matmill_python PRIVATE matmill dlpack::dlpack)
matmill_exports(matmill_python exports.map)
# With a RUNPATH, the interpreter's own RPATH would be passed over. In conda that would load the
# system's libstdc++, which can be too old for whatever is imported next.
target_link_options(matmill_python PRIVATE LINKER:--disable-new-dtags)
set_target_properties(matmill_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib;$ORIGIN/lib/matmill")

if(SKBUILD)
  # A wheel cannot hold links, so the library is stored under its soname.
  set_property(TARGET matmill PROPERTY VERSION)
  install(TARGETS matmill_python LIBRARY DESTINATION . COMPONENT python)
  matmill_licence(python ${dlpack_DIR})
  # The hash map that nanobind includes has its licence only in its headers.
  matmill_licence(python ${NB_DIR} ${NB_DIR}-*.dist-info/licenses/LICENSE
    ${NB_DIR}/ext/robin_map/include/tsl/robin_growth_policy.h)
  return()
endif()

add_custom_target(matmill_python_modules
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/matmill ${package}
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../bin ${package}/bin
  COMMENT "Copying the Python modules")
add_dependencies(matmill_python matmill_python_modules)
