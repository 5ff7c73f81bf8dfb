// Element types in device code, and what becomes of one entry's sum.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <type_traits>

#include "core/activation.hpp"
#include "core/problem.hpp"

namespace mm {

// Aligned only like its parts, as callers' arrays are.
template <class Real>
struct ComplexOf {
  Real real;
  Real imag;
};

template <class T>
inline constexpr bool is_complex_number = false;
template <class Real>
inline constexpr bool is_complex_number<ComplexOf<Real>> = true;

// The type that sums of products of T are kept in.
template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, double> || is_complex_number<T>, T,
                                 std::conditional_t<std::is_integral_v<T>, std::int64_t, float>>;

// Calls function(T{}) with the device's type for an input type.
template <class Function>
void with_device_element(Type type, Function&& function) {
  switch (type) {
    case Type::f64: return function(double{});
    case Type::f16: return function(__half{});
    case Type::bf16: return function(__nv_bfloat16{});
    case Type::e4m3: return function(__nv_fp8_e4m3{});
    case Type::e5m2: return function(__nv_fp8_e5m2{});
    case Type::i8: return function(std::int8_t{});
    case Type::c64: return function(ComplexOf<float>{});
    case Type::c128: return function(ComplexOf<double>{});
    default: return function(float{});
  }
}

template <class T>
__device__ T& element_at(const View& view, std::int64_t offset) {
  return static_cast<T*>(view.data)[offset];
}

// An element of a view whose type is known only at run time. Wide says what that type can be:
//   float         f32, f16 or bf16
//   std::int64_t  i32 or i64
//   double        any real type
//   ComplexOf     that very type; the view's conjugation is applied
template <class Wide>
__device__ Wide load(const View& view, std::int64_t offset) {
  if constexpr (is_complex_number<Wide>) {
    const Wide value = element_at<Wide>(view, offset);
    return {value.real, view.conjugate ? -value.imag : value.imag};
  } else if constexpr (std::is_same_v<Wide, std::int64_t>) {
    if (view.type == Type::i32) return element_at<std::int32_t>(view, offset);
    return element_at<std::int64_t>(view, offset);
  } else if constexpr (std::is_same_v<Wide, double>) {
    switch (view.type) {
      case Type::f64: return element_at<double>(view, offset);
      case Type::e4m3: return static_cast<float>(element_at<__nv_fp8_e4m3>(view, offset));
      case Type::e5m2: return static_cast<float>(element_at<__nv_fp8_e5m2>(view, offset));
      case Type::i8: return element_at<std::int8_t>(view, offset);
      case Type::i32:
      case Type::i64: return static_cast<double>(load<std::int64_t>(view, offset));
      default: return load<float>(view, offset);
    }
  } else {
    if (view.type == Type::f16) return __half2float(element_at<__half>(view, offset));
    if (view.type == Type::bf16) return __bfloat162float(element_at<__nv_bfloat16>(view, offset));
    return element_at<float>(view, offset);
  }
}

// The view is f32, f16 or bf16, or f64 if Wide is double.
template <class Wide>
__device__ void store(const View& view, std::int64_t offset, Wide value) {
  if (view.type == Type::f16) {
    element_at<__half>(view, offset) = __half(value);
  } else if (view.type == Type::bf16) {
    element_at<__nv_bfloat16>(view, offset) = __nv_bfloat16(value);
  } else if (std::is_same_v<Wide, double> && view.type == Type::f64) {
    element_at<double>(view, offset) = value;
  } else {
    element_at<float>(view, offset) = static_cast<float>(value);
  }
}

// x * y + sum.
template <class T>
__device__ T multiply_add(T x, T y, T sum) {
  if constexpr (is_complex_number<T>) {
    return {::fma(x.real, y.real, ::fma(-x.imag, y.imag, sum.real)),
            ::fma(x.real, y.imag, ::fma(x.imag, y.real, sum.imag))};
  } else if constexpr (std::is_integral_v<T>) {
    return x * y + sum;
  } else {
    return ::fma(x, y, sum);
  }
}

// scalar * x + sum. A real factor leaves the parts apart, so an infinite one does not make the
// other NaN.
template <class Real>
__device__ ComplexOf<Real> add_scaled(const Scalar& scalar, ComplexOf<Real> x,
                                      ComplexOf<Real> sum) {
  const ComplexOf<Real> factor{static_cast<Real>(scalar.real), static_cast<Real>(scalar.imag)};
  if (factor.imag != 0) return multiply_add(factor, x, sum);
  return {multiply_add(factor.real, x.real, sum.real), multiply_add(factor.real, x.imag, sum.imag)};
}

// The sum of an entry's partial sums, in order. Part p of matrix b is matrix b * parts + p of
// `sums`, whose elements are Part.
template <class Sum, class Part = Sum>
__device__ Sum sum_of_parts(const View& sums, int parts, std::int64_t row, std::int64_t col,
                            std::int64_t matrix) {
  const std::int64_t first = sums.offset(row, col, matrix * parts);
  Sum sum = -Sum{0};  // The one value that changes nothing it is added to.
#pragma unroll 16
  for (int part = 0; part < parts; ++part) {
    sum += element_at<Part>(sums, first + part * sums.batch_stride);
  }
  return sum;
}

namespace finish_detail {

struct Entry {
  std::int64_t row;
  std::int64_t col;
  std::int64_t matrix;

  [[nodiscard]] __device__ std::int64_t in(const View& view) const {
    return view.offset(row, col, matrix);
  }
};

// Only a product of integers can have an integer addend.
template <bool of_integers>
__device__ void finish_float(const Problem& problem, const Entry& entry, float sum) {
  const auto& [scale_a, scale_b, bias, activation, triangle, diagonal] = problem.epilogue;
  const View& addend = problem.addend;
  auto factor = static_cast<float>(problem.alpha.real);
  if (scale_a.data != nullptr) factor *= element_at<float>(scale_a, entry.in(scale_a));
  if (scale_b.data != nullptr) factor *= element_at<float>(scale_b, entry.in(scale_b));
  float value = factor * sum;
  if (problem.beta.real != 0) {
    const float old = of_integers && is_integer(addend.type)
                          ? static_cast<float>(load<std::int64_t>(addend, entry.in(addend)))
                          : load<float>(addend, entry.in(addend));
    value = multiply_add(static_cast<float>(problem.beta.real), old, value);
  }
  if (bias.data != nullptr) value += load<float>(bias, entry.in(bias));
  store(problem.dst, entry.in(problem.dst), activated(activation, value));
}

__device__ inline void finish(const Problem& problem, const Entry& entry, float sum) {
  finish_float<false>(problem, entry, sum);
}

__device__ inline void finish(const Problem& problem, const Entry& entry, double sum) {
  const auto read = [&](const View& view) { return element_at<double>(view, entry.in(view)); };
  double value = problem.alpha.real * sum;
  if (problem.beta.real != 0) value = multiply_add(problem.beta.real, read(problem.addend), value);
  if (problem.epilogue.bias.data != nullptr) value += read(problem.epilogue.bias);
  element_at<double>(problem.dst, entry.in(problem.dst)) =
      activated(problem.epilogue.activation, value);
}

__device__ inline void finish(const Problem& problem, const Entry& entry, std::int64_t sum) {
  if (!is_integer(problem.dst.type)) {
    return finish_float<true>(problem, entry, static_cast<float>(sum));
  }
  // Unsigned, so that it wraps.
  const auto whole = [](double x) -> std::uint64_t { return static_cast<std::int64_t>(x); };
  const auto read = [&](const View& view) { return load<std::int64_t>(view, entry.in(view)); };
  std::uint64_t value = whole(problem.alpha.real) * sum;
  if (problem.beta.real != 0) value += whole(problem.beta.real) * read(problem.addend);
  if (problem.epilogue.bias.data != nullptr) value += read(problem.epilogue.bias);
  const auto write = [&]<class T>(T wrapped) {
    const bool cut = problem.epilogue.activation == Activation::relu && wrapped < 0;
    element_at<T>(problem.dst, entry.in(problem.dst)) = cut ? 0 : wrapped;
  };
  if (problem.dst.type == Type::i32) return write(static_cast<std::int32_t>(value));
  write(static_cast<std::int64_t>(value));
}

__device__ inline void finish(const Problem& problem, const Entry& entry, std::int32_t sum) {
  finish(problem, entry, std::int64_t{sum});
}

template <class Real>
__device__ void finish(const Problem& problem, const Entry& entry, ComplexOf<Real> sum) {
  using Value = ComplexOf<Real>;
  Value value{-Real{0}, -Real{0}};
  const auto add = [&](const Scalar& scalar, Value x) { value = add_scaled(scalar, x, value); };
  const auto read = [&](const View& view) { return load<Value>(view, entry.in(view)); };
  add(problem.alpha, sum);
  if (problem.beta != 0) add(problem.beta, read(problem.addend));
  if (problem.epilogue.bias.data != nullptr) add(1, read(problem.epilogue.bias));
  element_at<Value>(problem.dst, entry.in(problem.dst)) = value;
}

}  // namespace finish_detail

// Writes one entry of the result, given its sum over k, with the whole epilogue. Sum is SumOf the
// inputs' type, or std::int32_t for i8.
template <class Sum>
__device__ void finish_entry(const Problem& problem, std::int64_t row, std::int64_t col,
                             std::int64_t matrix, Sum sum) {
  if (problem.epilogue.writes(row, col)) finish_detail::finish(problem, {row, col, matrix}, sum);
}

}  // namespace mm
