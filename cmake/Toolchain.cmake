# Languages and flags that all targets share. Sets MATMILL_HAS_CUDA.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Generated operands have the same bits everywhere only if no multiply and add are fused.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-ffp-contract=off>"
  "$<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${MATMILL_WERROR}>>:-Werror>")

# g++ 12 sees an impossible overlap inside std::string's own code.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()

if(MATMILL_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endif()

if(MATMILL_SANITIZE OR MATMILL_FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizers};-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${sanitizers})
endif()

# Targets of one kind, whose flags agree, share these headers and the standard ones, precompiled.
# That is for the sanitized build alone: clang-tidy reads the other, and cannot use g++'s.
function(matmill_precompile target kind)
  if(NOT MATMILL_SANITIZE)
    return()
  endif()
  # A file with flags of its own reads the headers as text.
  set_property(TARGET ${target} PROPERTY PCH_WARN_INVALID OFF)
  get_property(first GLOBAL PROPERTY matmill_precompiled_${kind})
  if(first)
    target_precompile_headers(${target} REUSE_FROM ${first})
  else()
    target_precompile_headers(${target} PRIVATE ${ARGN}
      <algorithm> <complex> <filesystem> <fstream> <functional> <future> <map> <random> <span>)
    set_property(GLOBAL PROPERTY matmill_precompiled_${kind} ${target})
  endif()
endfunction()

# Hides all that a version script does not name. Visibility alone leaves the C++ library's templates.
function(matmill_exports target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

set(MATMILL_HAS_CUDA OFF)
if(MATMILL_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
    set(MATMILL_HAS_CUDA ON)
  else()
    message(STATUS "matmill: nvcc was not found, so this build is for the CPU alone")
  endif()
endif()
