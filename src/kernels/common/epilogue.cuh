// The epilogue of core/epilogue.hpp, written once for all kernels, as a function of a fragment: the
// accumulators that one thread holds. A kernel says only where its fragment lies, by these members:
//
//   each(body)                      calls body(value) for each accumulator
//   with(view, body)                calls body(value, the view's entry at that place)
//   with_scales(of_a, of_b, body)   calls body(value, its scales' product)
//   is_large                        whether it is worth a branch to save code or instructions
//
// Values are float, double or complex, or else unsigned integers of dst's width, so that they wrap.
#pragma once

#include "core/activation.hpp"
#include "kernels/common/element.cuh"
#include "kernels/common/store_path.hpp"

namespace mm {

// How much of the epilogue a path through a kernel compiles in. The host sends it no more.
enum class Scope {
  alpha,
  linear,  // The addend too.
  whole,   // Scales, bias and activation too.
};

// scalar * x + sum. A real factor leaves complex parts apart, so an infinite one does not make the
// other NaN.
template <class Value>
__device__ Value add_scaled(const Scalar& scalar, Value x, Value sum) {
  if constexpr (is_complex_number<Value>) {
    using Real = decltype(x.real);
    const Value factor{static_cast<Real>(scalar.real), static_cast<Real>(scalar.imag)};
    if (factor.imag != 0) return multiply_add(factor, x, sum);
    return {::fma(factor.real, x.real, sum.real), ::fma(factor.real, x.imag, sum.imag)};
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(static_cast<std::int64_t>(scalar.real)) * x + sum;
  } else {
    return ::fma(static_cast<Value>(scalar.real), x, sum);
  }
}

// The same for a Term, whose factor is 1 if it is an integer.
__device__ inline float add_scaled(float factor, float x, float sum) {
  return fmaf(factor, x, sum);
}
__device__ inline std::uint32_t add_scaled(float, std::uint32_t x, std::uint32_t sum) {
  return x + sum;
}

template <class Value>
__device__ Value scaled(const Scalar& scalar, Value x) {
  if constexpr (is_complex_number<Value>) {
    return add_scaled(scalar, x, Value{-0.0F, -0.0F});
  } else if constexpr (std::is_integral_v<Value>) {
    return add_scaled(scalar, x, Value{0});
  } else {
    return static_cast<Value>(scalar.real) * x;
  }
}

// The epilogue has three steps. A large fragment may take each in portions of its own.

template <bool has_scales, class Fragment>
__device__ __forceinline__ void apply_factors(const Problem& problem, Fragment&& fragment) {
  if constexpr (has_scales) {
    if (const Epilogue& epilogue = problem.epilogue; epilogue.scales()) {
      const auto alpha = static_cast<float>(problem.alpha.real);
      return fragment.with_scales(
          epilogue.scale_a, epilogue.scale_b,
          [&](float& value, float scale) { value = __fmul_rn(value, alpha * scale); });
    }
  }
  if (fragment.is_large && problem.alpha.real == 1) return;
  fragment.each([&](auto& value) { value = scaled(problem.alpha, value); });
}

template <class Fragment, class Factor>
__device__ __forceinline__ void add_term(const View& view, const Factor& factor,
                                         Fragment&& fragment) {
  fragment.with(view, [&](auto& value, auto x) { value = add_scaled(factor, x, value); });
}

// One copy of a large fragment's code serves both terms.
template <class Fragment>
__device__ __forceinline__ void add_terms(const Terms& terms, Fragment&& fragment) {
#pragma unroll 1
  for (int i = 0; i < terms.count; ++i) add_term(terms.at[i].view, terms.at[i].factor, fragment);
}

// Integers have only relu, and complex numbers no activation.
template <class Fragment>
__device__ __forceinline__ void activate(const Problem& problem, Fragment&& fragment) {
  const auto apply = [&](Activation activation) {
    fragment.each([&]<class Value>(Value& value) {
      if constexpr (std::is_integral_v<Value>) {
        if (activation == Activation::relu && std::make_signed_t<Value>(value) < 0) value = 0;
      } else if constexpr (!is_complex_number<Value>) {
        value = activated(activation, value);
      }
    });
  };
  if constexpr (!std::remove_reference_t<Fragment>::is_large) {
    apply(problem.epilogue.activation);
  } else {
    switch (problem.epilogue.activation) {
      case Activation::none: break;
      case Activation::relu: apply(Activation::relu); break;
      case Activation::gelu: apply(Activation::gelu); break;
      case Activation::gelu_tanh: apply(Activation::gelu_tanh); break;
      case Activation::silu: apply(Activation::silu); break;
    }
  }
}

// A fragment that is an array. read(view, entries) fetches what a view has at its places, all of it
// before any is used, so that the loads are in flight at once.
template <class Value, int count, class Read>
struct ArrayFragment {
  static constexpr bool is_large = false;

  template <class Body>
  __device__ __forceinline__ void each(Body&& body) const {
#pragma unroll
    for (int i = 0; i < count; ++i) body(values[i]);
  }

  template <class Body>
  __device__ __forceinline__ void with(const View& view, Body&& body) const {
    Value entries[count];
    read(view, entries);
#pragma unroll
    for (int i = 0; i < count; ++i) body(values[i], entries[i]);
  }

  template <class Body>
  __device__ __forceinline__ void with_scales(const View& of_a, const View& of_b,
                                              Body&& body) const {
    Value a[count];
    Value b[count];
    if (of_a.data != nullptr) read(of_a, a);
    if (of_b.data != nullptr) read(of_b, b);
#pragma unroll
    for (int i = 0; i < count; ++i)
      body(values[i], (of_a.data != nullptr ? a[i] : 1) * (of_b.data != nullptr ? b[i] : 1));
  }

  Value (&values)[count];
  const Read& read;
};

// All three steps, for an array.
template <Scope scope, class Value, int count, class Read = std::nullptr_t>
__device__ __forceinline__ void apply_epilogue(const Problem& problem, Value (&values)[count],
                                               const Read& read = nullptr) {
  const ArrayFragment<Value, count, Read> fragment{values, read};
  apply_factors<scope == Scope::whole && std::is_same_v<Value, float>>(problem, fragment);
  if constexpr (scope != Scope::alpha) {
    if (problem.beta != 0) add_term(problem.addend, problem.beta, fragment);
  }
  if constexpr (scope == Scope::whole) {
    if (problem.epilogue.bias.data != nullptr) add_term(problem.epilogue.bias, Scalar(1), fragment);
    activate(problem, fragment);
  }
}

// The same for one value and Scope::alpha.
template <class Value>
__device__ __forceinline__ Value with_alpha(const Problem& problem, Value value) {
  Value values[]{value};
  apply_epilogue<Scope::alpha>(problem, values);
  return values[0];
}

}  // namespace mm
