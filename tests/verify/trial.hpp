// A small job, with a result computed the way some device would, for the verifier to judge.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "core/convert.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "verify/verify.hpp"

namespace mm::test {

inline constexpr std::uint64_t ample = std::uint64_t{1} << 30U;
inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

using Fill = std::function<double(std::int64_t row, std::int64_t col)>;

template <class Distribution>
Fill drawn(Distribution distribution, unsigned seed) {
  return [distribution, engine = std::mt19937_64(seed)](std::int64_t, std::int64_t) mutable {
    return distribution(engine);
  };
}
inline Fill normal(unsigned seed, double scale = 1) {
  return drawn(std::normal_distribution<double>(0, scale), seed);
}
inline Fill uniform(unsigned seed) { return drawn(std::uniform_real_distribution<double>(), seed); }
inline Fill constant(double value) {
  return [value](std::int64_t, std::int64_t) { return value; };
}

inline double rounded(double x, Type type) {
  return with_element(type, [&]<class T>(T) -> double { return round_to<double>(round_to<T>(x)); });
}

// Held as f64 whatever the job's type, so the verifier must round inputs as the product does.
struct Table {
  Table(std::int64_t height, std::int64_t width, const Fill& fill) : rows(height), cols(width) {
    for (std::int64_t i = 0; i < rows * cols; ++i) values.push_back(fill(i / cols, i % cols));
  }
  double& operator()(std::int64_t row, std::int64_t col) { return values[row * cols + col]; }
  View view() { return View::row_major(values.data(), Type::f64, rows, cols, cols); }

  std::int64_t rows;
  std::int64_t cols;
  std::vector<double> values;
};

enum class Method {
  plain,        // One running sum.
  panels,       // Panels of 256, each added to C.
  lanes,        // Eight interleaved sums.
  tensor_core,  // Truncates after each 16 terms, and moves the sum out every so often.
};

struct Trial {
  Trial(Type type, std::int64_t m, std::int64_t n, std::int64_t k, const Fill& fill_a = normal(1),
        const Fill& fill_b = normal(2))
      : a(m, k, fill_a), b(k, n, fill_b), addend(m, n, normal(3)), c(m, n, constant(0)) {
    settings.type = settings.out_type = type;
  }

  Trial& compute(Method method = Method::plain) {
    const std::vector<double> left = factors(a.view());
    const std::vector<double> right = factors(b.view().transposed());
    for (std::int64_t i = 0; i < c.rows; ++i) {
      for (std::int64_t j = 0; j < c.cols; ++j) {
        const auto entry =
            settings.type == Type::f64 ? &Trial::entry<double> : &Trial::entry<float>;
        c(i, j) = rounded((this->*entry)(left.data() + i * a.cols, right.data() + j * a.cols,
                                         addend(i, j), method),
                          settings.out_type);
      }
    }
    return *this;
  }

  Job job() {
    Job result = settings;
    result.a = memory_source(a.view());
    result.b = memory_source(b.view());
    if (result.beta != 0) result.addend = memory_source(addend.view());
    return result;
  }

  // The detectable error. Throws if the result fails.
  double check(std::uint64_t allowance = ample) {
    return make_verifier(job(), allowance)->finish({}, memory_source(c.view()).get());
  }

  // Why the result fails; empty if it passes.
  std::string complaint(std::uint64_t allowance = ample) {
    try {
      check(allowance);
    } catch (const Error& error) {
      if (error.status() != MATMILL_VERIFICATION_FAILED) throw;
      return error.what();
    }
    return "";
  }

  Table a;
  Table b;
  Table addend;
  Table c;
  Job settings;

 private:
  static float truncated(double x) {
    const auto nearest = static_cast<float>(x);
    if (std::isinf(nearest)) return nearest;  // Tensor cores overflow as other adders do.
    return std::abs(nearest) > std::abs(x) ? std::nextafter(nearest, 0.0F) : nearest;
  }

  [[nodiscard]] std::vector<double> factors(const View& view) const {
    std::vector<double> values(view.rows * view.cols);
    convert(View::row_major(values.data(), Type::f64, view.rows, view.cols, view.cols), view);
    for (double& x : values) {
      x = rounded(x, settings.type);
      if (settings.precision != Precision::tf32) continue;
      x = std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(x)) & ~0x1fffU);
    }
    return values;
  }

  template <class Sum>
  double entry(const double* x, const double* y, double old, Method method) const {
    const std::int64_t k = settings.alpha == 0 ? 0 : a.cols;
    // A quarter of a 16-bit rounding is 2^10 truncations of 2^-23.
    const std::int64_t promoted = is_16_bit(settings.out_type) ? 16 * 1024 : 256;
    const std::int64_t panel = method == Method::panels        ? 256
                               : method == Method::tensor_core ? promoted
                                                               : k;
    Sum total =
        settings.beta == 0 ? 0 : static_cast<Sum>(settings.beta.real) * static_cast<Sum>(old);
    for (std::int64_t first = 0; first < k; first += panel) {
      std::array<Sum, 8> sums{};
      double group = 0;
      const std::int64_t end = std::min(k, first + panel);
      for (std::int64_t l = first; l < end; ++l) {
        if (method != Method::tensor_core) {
          sums[method == Method::lanes ? l % 8 : 0] += static_cast<Sum>(x[l] * y[l]);
          continue;
        }
        group += x[l] * y[l];
        if (l % 16 == 15 || l + 1 == end) sums[0] = truncated(sums[0] + std::exchange(group, 0));
      }
      total +=
          static_cast<Sum>(settings.alpha.real) * std::accumulate(sums.begin(), sums.end(), Sum{0});
    }
    return total;
  }
};

}  // namespace mm::test
