// Errors, element types and scalars. Include <matmill/matmill.hpp>.
#pragma once

#include <matmill/matmill.h>

#include <complex>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

// CUDA's types, declared so that they are recognised without its headers.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier)

namespace matmill {

enum class Status : matmill_status {
  ok = MATMILL_OK,
  invalid_argument = MATMILL_INVALID_ARGUMENT,
  unsupported = MATMILL_UNSUPPORTED,
  no_device = MATMILL_NO_DEVICE,
  budget_too_small = MATMILL_BUDGET_TOO_SMALL,
  out_of_memory = MATMILL_OUT_OF_MEMORY,
  io_error = MATMILL_IO_ERROR,
  device_error = MATMILL_DEVICE_ERROR,
  verification_failed = MATMILL_VERIFICATION_FAILED,
  cancelled = MATMILL_CANCELLED,
  internal_error = MATMILL_INTERNAL_ERROR,
};

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

// The message of this thread's latest failed call, valid until its next one fails.
inline std::string_view last_error() noexcept { return matmill_last_error(); }

inline std::string_view version() noexcept { return matmill_version(); }

enum class Type : matmill_type {
  automatic = MATMILL_TYPE_DEFAULT,
  f64 = MATMILL_F64,
  f32 = MATMILL_F32,
  f16 = MATMILL_F16,
  bf16 = MATMILL_BF16,
  e4m3 = MATMILL_E4M3,
  e5m2 = MATMILL_E5M2,
  i8 = MATMILL_I8,
  c64 = MATMILL_C64,
  c128 = MATMILL_C128,
  i32 = MATMILL_I32,
  i64 = MATMILL_I64,
};

inline std::string_view name(Type type) noexcept {
  const char* text = matmill_type_name(static_cast<matmill_type>(type));
  return text != nullptr ? text : "";
}

inline std::size_t size_of(Type type) noexcept {
  return matmill_type_size(static_cast<matmill_type>(type));
}

enum class Precision : matmill_precision {
  automatic = MATMILL_PRECISION_AUTO,
  strict = MATMILL_PRECISION_STRICT,
  tf32 = MATMILL_PRECISION_TF32,
};

template <Type value>
using TypeConstant = std::integral_constant<Type, value>;

// Maps a C++ type to its element type. Specialise it for a type of your own with the same bits.
template <class T>
struct ElementType {};
template <>
struct ElementType<double> : TypeConstant<Type::f64> {};
template <>
struct ElementType<float> : TypeConstant<Type::f32> {};
template <>
struct ElementType<__half> : TypeConstant<Type::f16> {};
template <>
struct ElementType<__nv_bfloat16> : TypeConstant<Type::bf16> {};
template <>
struct ElementType<__nv_fp8_e4m3> : TypeConstant<Type::e4m3> {};
template <>
struct ElementType<__nv_fp8_e5m2> : TypeConstant<Type::e5m2> {};
template <>
struct ElementType<std::int8_t> : TypeConstant<Type::i8> {};
template <>
struct ElementType<std::complex<float>> : TypeConstant<Type::c64> {};
template <>
struct ElementType<std::complex<double>> : TypeConstant<Type::c128> {};
template <>
struct ElementType<std::int32_t> : TypeConstant<Type::i32> {};
template <>
struct ElementType<std::int64_t> : TypeConstant<Type::i64> {};

template <class T>
concept Element = requires {
  ElementType<std::remove_cv_t<T>>::value;
};

template <Element T>
inline constexpr Type type_of = ElementType<std::remove_cv_t<T>>::value;

// A host value for alpha or beta, from any arithmetic, complex or element type.
struct Scalar : matmill_scalar {
  template <class T>
  constexpr Scalar(T value) requires std::is_arithmetic_v<T>
      : matmill_scalar{static_cast<double>(value), 0} {}

  template <class T>
  constexpr Scalar(std::complex<T> value)
      : matmill_scalar{static_cast<double>(value.real()), static_cast<double>(value.imag())} {}

  template <Element T>
  Scalar(T value) requires std::is_class_v<T> : Scalar(static_cast<float>(value)) {}
};

namespace detail {

inline void check(matmill_status status) {
  if (status != MATMILL_OK) throw Error(static_cast<Status>(status), matmill_last_error());
}

// A C struct with its size set and every other field at its default.
template <class Struct>
Struct sized() noexcept {
  Struct value{};
  value.struct_size = sizeof(Struct);
  return value;
}

}  // namespace detail
}  // namespace matmill
