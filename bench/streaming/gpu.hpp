// What the whole-job benchmarks need of CUDA. In a build without it, each of these throws.
#pragma once

#include <memory>

#include "bench/streaming/data.hpp"
#include "core/generator.hpp"

namespace mm::bench {

// By every process.
Index gpu_bytes_in_use(int gpu);

// For as long as the result lives.
std::shared_ptr<void> pin_floats(int gpu, float* values, Index count);

// These three block. Matrices are row-major, with no gaps.
std::shared_ptr<void> allocate_on_gpu(int gpu, const View& shape);
void generate_on_gpu(int gpu, const View& matrix, const Generator& generator);
void copy_from_gpu(int gpu, void* dst, const void* src, std::size_t bytes);

// Forms the upper triangle of A's Gram matrix by cuBLAS, in f32 or f64, and waits for it.
std::function<void()> open_syrk(int gpu, const View& a, const View& c);

// C = A * B by cuBLASXt, on row-major matrices in RAM that all have rows `ld` apart.
using XtProduct = std::function<void(Index m, Index n, Index k, const float* a, const float* b,
                                     float* c, Index ld)>;

// A block of 0 is the library's default.
XtProduct open_cublasxt(int gpu, int block);

}  // namespace mm::bench
