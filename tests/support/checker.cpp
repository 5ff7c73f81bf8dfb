#include "support/checker.hpp"

#include <array>
#include <cmath>
#include <mutex>
#include <tuple>

#include "support/operand.hpp"

namespace matmill::test {
namespace {

double rounded(Type type, double value) {
  double element = 0;
  store(type, &element, value);
  return load(type, &element);
}

// Calls finish(col, A B, |A| |B|) for each entry of the span.
template <class Real, class Finish>
void multiply_span(const Matrix& a, const Matrix& b, Index k, const Span& span,
                   const Finish& finish) {
  std::array<Real, Span::longest> sum{};
  std::array<Real, Span::longest> size{};
  const Index width = span.end - span.begin;
  for (Index p = 0; p < k; ++p) {
    const Real left = a(span.row, p, span.matrix);
    const double* right = &b(p, span.begin, span.matrix);
    for (Index j = 0; j < width; ++j) {
      const Real term = left * right[j];
      sum[j] += term;
      size[j] += std::abs(term);
    }
  }
  for (Index j = 0; j < width; ++j) finish(span.begin + j, sum[j], size[j]);
}

}  // namespace

double unit_roundoff(Type type) {
  switch (type) {
    case Type::f64: return 0x1p-53;
    case Type::f32: return 0x1p-24;
    case Type::f16: return 0x1p-11;
    default: return 0x1p-8;
  }
}

double classical_error(Type input, Index k) {
  const double step = size_of(input) == 2 ? 2 * unit_roundoff(Type::f32) : unit_roundoff(input);
  const double first_order = static_cast<double>(k + 3) * step;
  return first_order / (1 - first_order);
}

Checker::Checker(Types types, double sum_error, double alpha, const Matrix& a, const Matrix& b,
                 double beta, const Matrix& c, Index batch)
    : low_({a.extent().rows, b.extent().cols, batch}), high_(low_.extent()) {
  const Index k = alpha == 0 ? 0 : a.extent().cols;
  for_each_span(low_.extent(), k + 20, [&](const Span& span) {
    const auto finish = [&]<class Real>(Index col, Real sum, Real size) {
      const Real addend = beta == 0 ? 0 : Real{beta} * c(span.row, col, span.matrix);
      const Real exact = alpha * sum + addend;
      const Real slack =
          std::isfinite(exact) ? sum_error * (std::abs(alpha) * size + std::abs(addend)) : 0;
      low_(span.row, col, span.matrix) = rounded(types.out, static_cast<double>(exact - slack));
      high_(span.row, col, span.matrix) = rounded(types.out, static_cast<double>(exact + slack));
    };
    // Where the product must be exact in f64, so is a reference in f64.
    if (types.in == Type::f64 && sum_error != 0) {
      multiply_span<long double>(a, b, k, span, finish);
    } else {
      multiply_span<double>(a, b, k, span, finish);
    }
  });
}

testing::AssertionResult Checker::operator()(const Matrix& result) const {
  std::mutex mutex;
  Index wrong = 0;
  std::tuple<Index, Index, Index> first;
  std::tuple<Index, Index, Index> last;
  for_each_span(low_.extent(), 3, [&](const Span& span) {
    for (Index col = span.begin; col < span.end; ++col) {
      const double value = result(span.row, col, span.matrix);
      const double low = low_(span.row, col, span.matrix);
      const double high = high_(span.row, col, span.matrix);
      if (std::isnan(low) ? std::isnan(value) : low <= value && value <= high) continue;
      const std::tuple at{span.matrix, span.row, col};
      const std::scoped_lock lock(mutex);
      first = wrong == 0 ? at : std::min(first, at);
      last = std::max(last, at);
      ++wrong;
    }
  });
  if (wrong == 0) return testing::AssertionSuccess();
  auto failure = testing::AssertionFailure();
  failure << wrong << " of " << low_.extent().count() << " entries are wrong";
  for (const auto& [label, at] : {std::pair{"first", first}, std::pair{"last", last}}) {
    const auto [matrix, row, col] = at;
    failure << "; the " << label << ", (" << row << ", " << col << ") of matrix " << matrix
            << ", is " << result(row, col, matrix) << ", outside [" << low_(row, col, matrix)
            << ", " << high_(row, col, matrix) << "]";
  }
  return failure;
}

}  // namespace matmill::test
