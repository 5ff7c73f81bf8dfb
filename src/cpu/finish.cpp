#include "cpu/finish.hpp"

#include <algorithm>
#include <array>

#include "core/activation.hpp"
#include "core/convert.hpp"
#include "core/element.hpp"
#include "cpu/share.hpp"

namespace mm {
namespace {

constexpr std::int64_t longest_run = 256;

template <class T>
T times(Scalar factor, T x) {
  if constexpr (Complex<T>) {
    // A real factor leaves the parts apart, so an infinite one does not make the other NaN.
    using Real = typename T::value_type;
    return factor.imag == 0 ? static_cast<Real>(factor.real) * x : T(factor.real, factor.imag) * x;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<std::int64_t>(factor.real) * x;
  } else {
    return static_cast<T>(factor.real) * x;
  }
}

// T holds the finish type. For integers it is unsigned, so that it wraps.
template <class T>
class Finisher {
 public:
  explicit Finisher(const Problem& problem)
      : problem_(problem), type_(finish_type(problem.type(), problem.dst.type)) {}

  // Neighbours in one row, up to longest_run of them.
  void write_run(const View& sums, std::int64_t row, std::int64_t col, std::int64_t count) {
    const Epilogue& epilogue = problem_.epilogue;
    const View result = View::row_major(values_.data(), type_, 1, count, 0);
    const auto update = [&](const View& view, const auto& change) {
      convert(View::row_major(read_.data(), type_, 1, count, 0), view.block(row, col, 1, count));
      for (std::int64_t j = 0; j < count; ++j) values_[j] = change(values_[j], read_[j]);
    };

    // Minus zero changes nothing that it is added to.
    std::fill_n(values_.begin(), count, problem_.beta == 0 ? T{} : -T{});
    if (epilogue.scales()) {
      std::fill_n(values_.begin(), count, times(problem_.alpha, T{1}));
      for (const View* factor : {&epilogue.scale_a, &epilogue.scale_b, &sums}) {
        if (factor->data != nullptr) update(*factor, std::multiplies<T>());
      }
    } else if (problem_.k() > 0) {
      update(sums, [alpha = problem_.alpha](T, T sum) { return times(alpha, sum); });
    }
    if (problem_.beta != 0) {
      update(problem_.addend,
             [beta = problem_.beta](T value, T old) { return value + times(beta, old); });
    }
    if (epilogue.bias.data != nullptr) update(epilogue.bias, std::plus<T>());
    activate(count);
    convert(problem_.dst.block(row, col, 1, count), result);
  }

 private:
  void activate(std::int64_t count) {
    const Activation activation = problem_.epilogue.activation;
    if constexpr (std::is_integral_v<T>) {
      const bool narrow = problem_.dst.type == Type::i32;
      for (std::int64_t j = 0; j < count; ++j) {
        const std::int64_t wrapped =
            narrow ? static_cast<std::int32_t>(values_[j]) : static_cast<std::int64_t>(values_[j]);
        values_[j] = activation == Activation::relu && wrapped < 0 ? 0 : wrapped;
      }
    } else if constexpr (!Complex<T>) {
      if (activation == Activation::none) return;
      for (std::int64_t j = 0; j < count; ++j) values_[j] = activated(activation, values_[j]);
    }
  }

  const Problem& problem_;
  Type type_;
  std::array<T, longest_run> values_;
  std::array<T, longest_run> read_;
};

template <class T>
void finish_as(const Problem& problem, const View& sums) {
  const Epilogue& epilogue = problem.epilogue;
  share(0, problem.m(), problem.n(), [&](std::int64_t row) {
    Finisher<T> finisher(problem);
    const std::int64_t diagonal = row + epilogue.diagonal;
    const std::int64_t begin =
        epilogue.triangle == Triangle::upper ? std::max<std::int64_t>(diagonal, 0) : 0;
    const std::int64_t end =
        epilogue.triangle == Triangle::lower ? std::min(diagonal + 1, problem.n()) : problem.n();
    for (std::int64_t col = begin; col < end; col += longest_run) {
      finisher.write_run(sums, row, col, std::min(longest_run, end - col));
    }
  });
}

}  // namespace

void cpu_finish(const Problem& problem, const View& sums) {
  switch (finish_type(problem.type(), problem.dst.type)) {
    case Type::f64: return finish_as<double>(problem, sums);
    case Type::i64: return finish_as<std::uint64_t>(problem, sums);
    case Type::c64: return finish_as<std::complex<float>>(problem, sums);
    case Type::c128: return finish_as<std::complex<double>>(problem, sums);
    default: return finish_as<float>(problem, sums);
  }
}

}  // namespace mm
