#include "verify/sums.hpp"

#include <cmath>

// On x86 the loader picks the 256-bit version where the processor has it.
#ifdef __x86_64__
#define MM_VECTORISED __attribute__((target_clones("fma", "default")))
#else
#define MM_VECTORISED
#endif

namespace mm::verify {
namespace {

template <class Wide>
Sums<Wide> weigh_one_by_one(const double* values, const double* weights, std::int64_t count) {
  Sums<Wide> sums;
  for (std::int64_t j = 0; j < count; ++j) {
    if (std::isfinite(values[j])) {
      const Wide term = static_cast<Wide>(values[j]) * weights[j];
      sums.total += term;
      sums.squares += term * term;
    } else {
      ++sums.lost;
    }
  }
  return sums;
}

MM_VECTORISED Sums<double> weigh_all(const double* values, const double* weights,
                                     std::int64_t count) {
  double total = 0;
  double squares = 0;
#pragma omp simd reduction(+ : total, squares)
  for (std::int64_t j = 0; j < count; ++j) {
    const double term = values[j] * weights[j];
    total += term;
    squares += term * term;
  }
  return {total, squares};
}

MM_VECTORISED double sum_squares(const double* values, const double* weights, std::int64_t count) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (std::int64_t j = 0; j < count; ++j) total += values[j] * values[j] * weights[j];
  return total;
}

// Twelve sums, two rows of b and one entry of a fill the sixteen vector registers.
MM_VECTORISED void multiply_vectors(const RowPointers& a, const double* b, std::int64_t depth,
                                    Products<double>& out) {
  using Quad = double __attribute__((vector_size(32)));
  std::array<Quad, product_rows> left{};
  std::array<Quad, product_rows> right{};
  for (std::int64_t l = 0; l < depth; ++l, b += product_cols) {
    const Quad b_left{b[0], b[1], b[2], b[3]};
    const Quad b_right{b[4], b[5], b[6], b[7]};
#pragma GCC unroll product_rows
    for (std::int64_t i = 0; i < product_rows; ++i) {
      left[i] += a[i][l] * b_left;
      right[i] += a[i][l] * b_right;
    }
  }
  for (std::int64_t i = 0; i < product_rows; ++i) {
    for (int j = 0; j < 4; ++j) {
      out[i][j] = left[i][j];
      out[i][j + 4] = right[i][j];
    }
  }
}

}  // namespace

void weigh(const double* values, const double* weights, std::int64_t count, Sums<double>& sums) {
  sums = weigh_all(values, weights, count);
  if (!std::isfinite(sums.squares)) sums = weigh_one_by_one<double>(values, weights, count);
}

void weigh(const double* values, const double* weights, std::int64_t count,
           Sums<long double>& sums) {
  sums = weigh_one_by_one<long double>(values, weights, count);
}

double weigh_squares(const double* values, const double* weights, std::int64_t count) {
  return sum_squares(values, weights, count);
}

long double weigh_squares(const double* values, const long double* weights, std::int64_t count) {
  long double total = 0;
  for (std::int64_t j = 0; j < count; ++j) total += weights[j] * values[j] * values[j];
  return total;
}

void multiply(const RowPointers& a, const double* b, std::int64_t depth, Products<double>& out) {
  multiply_vectors(a, b, depth, out);
}

// One column at a time, since x87 has eight registers.
void multiply(const RowPointers& a, const long double* b, std::int64_t depth,
              Products<long double>& out) {
  for (std::int64_t j = 0; j < product_cols; ++j) {
    std::array<long double, product_rows> column{};
    for (std::int64_t l = 0; l < depth; ++l) {
#pragma GCC unroll product_rows
      for (std::int64_t i = 0; i < product_rows; ++i)
        column[i] += a[i][l] * b[l * product_cols + j];
    }
    for (std::int64_t i = 0; i < product_rows; ++i) out[i][j] = column[i];
  }
}

}  // namespace mm::verify
