// cuBLASLt, loaded at run time so that matmill starts without it. It serves one entry of the kernel
// list, and the benchmark's opponent.
#pragma once

#include <cublasLt.h>

#include <memory>
#include <vector>

#include "core/problem.hpp"

namespace mm::cublas {

// Why the library cannot be loaded, or null if it is loaded.
const char* missing();

// As 130100 for 13.1.0.
std::size_t version();

// The type in which it keeps sums, and takes alpha and beta.
constexpr Type accumulator(Type input) { return input == Type::i8 ? Type::i32 : sum_type(input); }

// Whether it works on the current GPU. It may have no code for it, or too little memory.
bool starts();

// Why cuBLAS cannot describe the problem's types, strides and sizes, or null if it can.
const char* refusal(const Problem& problem);

// The refusal when it can, but suggests nothing.
inline constexpr const char* no_method =
    "it has no method for these types and transposes on this GPU";

// One problem as cuBLASLt describes it, for the current GPU. The addend has dst's type.
class Product {
 public:
  explicit Product(const Problem& problem);

  // The library's own suggestions, best first. With accurate_only, none of them rounds a partial
  // sum to the output type, or forms a complex product from three real ones.
  [[nodiscard]] std::vector<cublasLtMatmulHeuristicResult_t> methods(int most,
                                                                     std::size_t workspace_bytes,
                                                                     bool accurate_only) const;

  // `problem` differs from the described one only in its pointers and scalars, if at all.
  void launch(const Problem& problem, const cublasLtMatmulAlgo_t& method, void* workspace,
              std::size_t workspace_bytes, cudaStream_t stream) const;

 private:
  Problem problem_;
  cublasLtHandle_t handle_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> left_, right_, addend_, dst_;
};

}  // namespace mm::cublas
