// The trace of A times its transpose, where A is made on demand and the product is never stored.
#include <matmill/matmill.hpp>

#include <iostream>

int main() {
  // Entry (i, j) is 1 on and below the diagonal, and 0 above it.
  const auto read_triangle = [](const matmill::View& block, std::int64_t row, std::int64_t col) {
    for (std::int64_t i = 0; i < block.rows; ++i) {
      float* line = static_cast<float*>(block.data) + i * block.row_stride;
      for (std::int64_t j = 0; j < block.cols; ++j) line[j] = col + j <= row + i ? 1 : 0;
    }
  };

  // It needs no lock, since the sink does not say that it is concurrent.
  double trace = 0;
  const auto add_diagonal = [&](const matmill::ConstView& block, std::int64_t row,
                                std::int64_t col) {
    for (std::int64_t i = 0; i < block.rows; ++i) {
      const float* line = static_cast<const float*>(block.data) + i * block.row_stride;
      if (const std::int64_t j = row + i - col; j >= 0 && j < block.cols) trace += line[j];
    }
  };

  try {
    const matmill::Source a = matmill::custom_source(
        {.rows = 1000, .cols = 1000, .read = read_triangle, .concurrent = true});
    matmill::multiply(a, a.transposed(), matmill::custom_sink({.write = add_diagonal}));
  } catch (const matmill::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  std::cout << trace << '\n';
}
