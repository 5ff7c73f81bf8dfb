# How device code is compiled. The GPU of the building machine, if it has one, plays no part.

enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
find_package(NvidiaCutlass 4 REQUIRED)

# Debian 12 has CMake 3.25.1, the last release that does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)

# Portable kernels carry machine code for Hopper, and PTX for the toolkit's oldest GPU, which the
# driver compiles for any other.
if(CUDAToolkit_VERSION_MAJOR GREATER_EQUAL 13)
  set(oldest 75)
else()
  set(oldest 50)
endif()
set(MATMILL_PORTABLE_ARCHITECTURES "${oldest}-virtual;90-real"
    CACHE STRING "GPU architectures for the kernels that need no Hopper")
set(CMAKE_CUDA_ARCHITECTURES ${MATMILL_PORTABLE_ARCHITECTURES})
set(MATMILL_SM80_ARCHITECTURES "80-virtual;90-real")
set(MATMILL_PASS_ARCHITECTURES "75-virtual;80-virtual;90-real")
# Machine code too, so that ptxas reports on their registers.
set(MATMILL_TURING_ARCHITECTURES 75)
set(MATMILL_MMA_ARCHITECTURES 80)
set(MATMILL_HAS_SM90 ON)

# A GPU that the toolkit does not know keeps the PTX.
set(MATMILL_ONLY_GPU "" CACHE STRING "Build for this compute capability alone, such as 89")
if(MATMILL_ONLY_GPU)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  if(known MATCHES "sm_${MATMILL_ONLY_GPU}\n")
    set(CMAKE_CUDA_ARCHITECTURES ${MATMILL_ONLY_GPU}-real)
    set(MATMILL_SM80_ARCHITECTURES 80-virtual)
    set(MATMILL_TURING_ARCHITECTURES 75-virtual)
    set(MATMILL_MMA_ARCHITECTURES 80-virtual)
    if(MATMILL_ONLY_GPU GREATER_EQUAL 75)
      set(MATMILL_PASS_ARCHITECTURES ${MATMILL_ONLY_GPU}-real)
    endif()
    if(MATMILL_ONLY_GPU GREATER_EQUAL 80)
      set(MATMILL_SM80_ARCHITECTURES ${MATMILL_ONLY_GPU}-real)
    endif()
  endif()
  if(NOT MATMILL_ONLY_GPU EQUAL 90)
    set(MATMILL_HAS_SM90 OFF)
  endif()
endif()

# For tests on Hopper: each source is assembled for it from the PTX that another GPU would run.
set(MATMILL_PTX_OF "" CACHE STRING "The compute capability whose PTX Hopper is to run, such as 75")
function(matmill_posed_ptx target)
  get_target_property(list ${target} CUDA_ARCHITECTURES)
  if(NOT MATMILL_PTX_OF OR NOT list OR list MATCHES "90a")
    return()
  endif()
  string(REGEX MATCHALL "[0-9]+" versions "${list}")
  list(GET versions 0 chosen)
  foreach(version ${versions})
    if(version LESS_EQUAL MATMILL_PTX_OF)
      set(chosen ${version})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  # No user runs this machine code, so its spills do not matter.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_${chosen},code=sm_90;-Xptxas=--disable-warnings>")
endfunction()

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Wno-deprecated-gpu-targets>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills;-Xfatbin=-compress-all>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${MATMILL_WERROR}>>:-Werror=all-warnings>")
if(MATMILL_WERROR)
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/strict-nvcc.sh)
endif()
