#include "support/checker.hpp"

#include <array>
#include <cmath>
#include <mutex>
#include <numbers>
#include <tuple>

#include "bench/data/double_double.hpp"
#include "support/operand.hpp"

namespace matmill::test {
namespace {

double rounded(Type type, double value) {
  double element = 0;
  store(type, &element, value);
  return load(type, &element);
}

// The entries of A B and |A| |B| in a span, which starts and ends with whole complex numbers. For
// long double, the sums are kept in double-double on the way.
template <class Real>
struct Products {
  Products(const Matrix& a, const Matrix& b, Index k, const Span& span, bool complex) {
    const Index width = span.end - span.begin;
    std::array<mm::bench::DoubleDouble, Span::longest> running{};
    for (Index p = 0; p < k; ++p) {
      const double left = a(span.row, p, span.matrix);
      const double* right = &b(complex ? p / 2 : p, span.begin, span.matrix);
      const auto add = [&](Index j, double other) {
        if constexpr (std::is_same_v<Real, double>) {
          sum[j] += left * other;
        } else {
          running[j].add_product(left, other);
        }
        size[j] += std::abs(left * other);
      };
      if (complex && p % 2 == 1) {
        for (Index j = 0; j < width; j += 2) {
          add(j, -right[j + 1]);
          add(j + 1, right[j]);
        }
      } else {
        for (Index j = 0; j < width; ++j) add(j, right[j]);
      }
    }
    for (Index j = 0; j < width; ++j) {
      const auto [high, low] = running[j];
      sum[j] += Real{high} + (std::isfinite(high) ? low : 0);
    }
  }

  std::array<Real, Span::longest> sum{};
  std::array<double, Span::longest> size{};
};

// By the definitions, not by the forms that the library computes.
long double activated(Activation activation, long double x) {
  if (activation == Activation::gelu) return x * (1 + std::erf(x / std::sqrt(2.0L))) / 2;
  if (activation == Activation::silu) return x / (1 + std::exp(-x));
  const long double root = std::sqrt(2 / std::numbers::pi_v<long double>);
  return x * (1 + std::tanh(root * (x + 0.044715L * x * x * x))) / 2;
}

// The range that a result may be in before it is rounded.
template <class Real>
std::pair<Real, Real> range_of(Real exact, Real slack, Activation activation, Type output) {
  if (output == Type::i32) exact = static_cast<std::int32_t>(static_cast<std::int64_t>(exact));
  if (!std::isfinite(exact)) slack = 0;
  if (activation == Activation::none) return {exact - slack, exact + slack};
  if (activation == Activation::relu) {
    return {exact < slack ? 0 : exact - slack, exact < -slack ? 0 : exact + slack};
  }
  // No slope passes 1.13. Each is x times a factor between 0 and 1, which takes erf or exp and a
  // division, good to 2 units in the last place, and a few roundings: under 8 u in all.
  const double u = unit_roundoff(output == Type::f64 ? Type::f64 : Type::f32);
  if (std::isfinite(exact)) slack = 1.13 * slack + 8 * u * (std::abs(exact) + slack);
  const long double result = activated(activation, exact);
  return {result - slack, result + slack};
}

}  // namespace

double unit_roundoff(Type type) {
  switch (type) {
    case Type::c128:
    case Type::f64: return 0x1p-53;
    case Type::c64:
    case Type::f32: return 0x1p-24;
    case Type::f16: return 0x1p-11;
    case Type::bf16: return 0x1p-8;
    default: return 0;
  }
}

double classical_error(Type input, Index k) {
  const auto bytes = static_cast<double>(size_of(input));
  const double step = bytes <= 2 ? bytes * unit_roundoff(Type::f32) : unit_roundoff(input);
  const Index steps = input == Type::i8 ? 4 : (k + 3) * parts_of(input);
  const double first_order = static_cast<double>(steps) * step;
  return first_order / (1 - first_order);
}

Checker::Checker(Types types, double sum_error, std::complex<double> alpha, const Matrix& a,
                 const Matrix& b, std::complex<double> beta, const Matrix& c, Index batch,
                 const Epilogue& epilogue)
    : low_({a.extent().rows, b.extent().cols, batch}), high_(low_.extent()) {
  const Index k = alpha == 0.0 ? 0 : a.extent().cols;
  const bool complex = is_complex(types.in);
  const Index parts = parts_of(types.in);
  const auto judge = [&]<class Real>(const Span& span, const Products<Real>& products) {
    for (Index col = span.begin; col < span.end; ++col) {
      double& low = low_(span.row, col, span.matrix);
      double& high = high_(span.row, col, span.matrix);
      if (!is_inside(epilogue.triangle, span.row, complex ? col / 2 : col)) {
        low = high = c(span.row, col, span.matrix);
        continue;
      }
      Real exact = 0;
      Real size = 0;
      // Adds factor * z, given each of z's parts and their sizes by column.
      const auto add = [&](std::complex<double> factor, const auto& part, const auto& size_of) {
        exact += Real{factor.real()} * part(col);
        size += std::abs(factor.real()) * size_of(col);
        if (factor.imag() == 0) return;
        exact += (col % 2 == 0 ? -1 : 1) * Real{factor.imag()} * part(col ^ 1);
        size += std::abs(factor.imag()) * size_of(col ^ 1);
      };
      const auto entry = [&](const Matrix& values, Index j) {
        return values(values.extent().rows == 1 ? 0 : span.row,
                      values.extent().cols == parts ? j % parts : j, span.matrix);
      };
      const auto add_matrix = [&](std::complex<double> factor, const Matrix& values) {
        add(
            factor, [&](Index j) { return entry(values, j); },
            [&](Index j) { return std::abs(entry(values, j)); });
      };
      std::complex<double> factor = alpha;
      for (const Matrix* scale : {&epilogue.scale_a, &epilogue.scale_b}) {
        if (k > 0 && scale->extent().count() > 0) factor *= entry(*scale, col);
      }
      add(
          factor, [&](Index j) { return products.sum[j - span.begin]; },
          [&](Index j) { return products.size[j - span.begin]; });
      if (beta != 0.0) add_matrix(beta, c);
      if (epilogue.bias.extent().count() > 0) add_matrix(1, epilogue.bias);
      const auto range = range_of<Real>(exact, sum_error * size, epilogue.activation, types.out);
      low = rounded(types.out, static_cast<double>(range.first));
      high = rounded(types.out, static_cast<double>(range.second));
    }
  };
  for_each_span(low_.extent(), k + 20, [&](const Span& span) {
    if (unit_roundoff(types.in) == unit_roundoff(Type::f64)) {
      judge(span, Products<long double>(a, b, k, span, complex));
    } else {
      judge(span, Products<double>(a, b, k, span, complex));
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
