# What the chooser needs even in a build with no kernels.
matmill_layer(operation operation.cpp)
target_link_libraries(matmill_operation PUBLIC matmill_core)

if(NOT MATMILL_HAS_CUDA)
  return()
endif()

matmill_device_code(matmill_sm90 90a-real
  simt/gemv/gemv.cu
  sm90/bf16x3/grouped.cu
  sm90/bf16x3/variants.cu
  sm90/direct/direct.cu
  sm90/grouped/variants.cu
  sm90/light/variants.cu
  sm90/persistent/variants/byte.cu
  sm90/persistent/variants/filling.cu
  sm90/persistent/variants/half.cu
  sm90/persistent/variants/ping_pong.cu
  sm90/persistent/variants/tf32.cu
  sm90/persistent/variants/unaligned.cu)
matmill_device_code(matmill_sm80 "${MATMILL_SM80_ARCHITECTURES}" sm80/dmma/variants.cu)

# What the benchmark shares with the library.
matmill_layer(cuda
  ../runtime/cuda.cpp
  ../runtime/occupancy.cu
  cublas/library.cpp
  passes/convert.cu)
target_compile_definitions(matmill_cuda PRIVATE MATMILL_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(matmill_cuda PUBLIC matmill_core CUDA::cudart_static)

matmill_layer(kernels
  common/reducer.cpp
  common/reducer.cu
  common/tile_plan.cpp
  cublas/entry.cpp
  passes/indirect.cu
  passes/operands.cpp
  passes/prepare.cu
  simt/brief.cu
  simt/cost.cpp
  simt/dots.cu
  simt/fma/fma.cpp
  simt/fma/skinny.cu
  simt/fma/tiles.cu
  simt/gemv/entry.cpp
  simt/grouped.cu
  simt/naive.cu
  simt/tiled.cu
  simt/tiny.cu
  sm80/dmma/entry.cpp
  sm80/mma/entry.cpp
  sm90/bf16x3/entry.cpp
  sm90/direct/entry.cpp
  sm90/grouped/entry.cpp
  sm90/light/entry.cpp
  sm90/limits.cpp
  sm90/operand.cpp
  sm90/persistent/cost.cpp
  sm90/persistent/entry.cpp
  sm90/persistent/params.cpp
  sm90/persistent/plan.cpp
  sm90/persistent/schedule.cpp
  sm90/tensor_map.cpp)
target_link_libraries(matmill_kernels PUBLIC matmill_cuda matmill_operation
  PRIVATE matmill_sm80 $<$<BOOL:${MATMILL_HAS_SM90}>:matmill_sm90> nvidia::cutlass::cutlass)
matmill_mma_code(kernels sm80/mma/rounding.cu sm80/mma/variants.cu)
