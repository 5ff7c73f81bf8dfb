// CUDA's and CuTe's 16-bit types, as elements and as scalars.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <gtest/gtest.h>
#include <matmill/cute.hpp>

#include <array>

namespace matmill {
namespace {

static_assert(type_of<cute::half_t> == Type::f16 && type_of<cute::bfloat16_t> == Type::bf16);
static_assert(type_of<cute::float_e4m3_t> == Type::e4m3 &&
              type_of<cute::float_e5m2_t> == Type::e5m2);

template <class T>
using HalfTypes = testing::Test;
using Halves = testing::Types<__half, __nv_bfloat16, cute::half_t, cute::bfloat16_t>;
TYPED_TEST_SUITE(HalfTypes, Halves, );

TYPED_TEST(HalfTypes, AreElementsAndScalars) {
  using T = TypeParam;
  const Context cpu = Context::cpu();
  const std::array a{T(1.0F), T(2.0F), T(3.0F)};
  T narrow(8.0F);
  gemm(cpu, row_major(a.data(), 1, 3), col_major(a.data(), 3, 1), row_major(&narrow, 1, 1),
       {.alpha = T(0.5F), .beta = T(-2.0F)});
  EXPECT_EQ(static_cast<float>(narrow), -9);

  // A float scalar keeps bits that the element type lacks.
  float wide = 8;
  gemm(cpu, 'N', 'N', 1, 1, 3, 1 + 0x1p-16F, a.data(), 1, a.data(), 3, T(1.0F), &wide, 1);
  EXPECT_EQ(wide, 22 + 14 * 0x1p-16F);
}

}  // namespace
}  // namespace matmill
