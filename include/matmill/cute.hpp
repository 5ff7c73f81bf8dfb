// Lets matmill's views and scalars take CuTe's number types.
#pragma once

#include <cute/numeric/numeric_types.hpp>
#include <matmill/matmill.hpp>

namespace matmill {

template <>
struct ElementType<cute::half_t> : TypeConstant<Type::f16> {};
template <>
struct ElementType<cute::bfloat16_t> : TypeConstant<Type::bf16> {};
template <>
struct ElementType<cute::float_e4m3_t> : TypeConstant<Type::e4m3> {};
template <>
struct ElementType<cute::float_e5m2_t> : TypeConstant<Type::e5m2> {};

}  // namespace matmill
