// The C++ interface as a user writes it, and what it says about bad arguments. This file is built
// without CUDA's include path, which shows that the public headers need none.
#include <gtest/gtest.h>
#include <matmill/matmill.hpp>

#include <array>
#include <thread>
#include <vector>

#if defined(CUDA_VERSION) || defined(CUDART_VERSION) || defined(__CUDA_FP16_TYPES_EXIST__)
#error "a public header includes a CUDA header"
#endif

namespace matmill {
namespace {

static_assert(type_of<const float> == Type::f32 && type_of<__half> == Type::f16 &&
              type_of<__nv_bfloat16> == Type::bf16 && type_of<std::complex<double>> == Type::c128);
static_assert(!Element<unsigned> && !Element<long double>);
static_assert(std::is_convertible_v<View, ConstView> && !std::is_convertible_v<ConstView, View>);

template <class AnyView>
AnyView as(AnyView view, Type type) {
  view.type = type;
  return view;
}

class Interface : public testing::Test {
 protected:
  // Whether the latest call failed with this status, a message that holds `text`, and C unchanged.
  testing::AssertionResult refused(Status status, std::string_view text,
                                   Status expected = Status::invalid_argument) const {
    if (status == expected && last_error().find(text) != std::string_view::npos &&
        out == std::vector<float>{1, 1, 1, 1}) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "status " << static_cast<int>(status) << ", last error: " << last_error();
  }

  Context cpu = Context::cpu();
  const std::vector<float> in{1, 2, 3, 4, 5, 6};
  std::vector<float> out{1, 1, 1, 1};
  ConstView a = row_major(in.data(), 2, 3);
  ConstView b = a.transposed();
  View c = row_major(out.data(), 2, 2);
};

TEST_F(Interface, Views) {
  gemm(cpu, a, b.conjugated(), c, {.alpha = 2, .beta = -1.0F});
  EXPECT_EQ(out, (std::vector<float>{27, 63, 63, 153}));
  gemm(cpu, col_major(in.data(), 2, 2, 3), strided(in.data() + 5, 2, 2, -1, -2), c);
  EXPECT_EQ(out, (std::vector<float>{26, 16, 37, 23}));
}

TEST_F(Interface, BlasOrderIgnoresTheScalarsInOptions) {
  gemm(cpu, 'T', 'N', 2, 2, 3, 2, in.data(), 3, in.data(), 3, std::complex<float>(-1), out.data(),
       2, {.alpha = 7, .beta = 7});
  EXPECT_EQ(out, (std::vector<float>{27, 63, 63, 153}));
}

TEST_F(Interface, UnreadInputsMayBeNull) {
  a.data = b.data = nullptr;
  gemm(cpu, a, b, c, {.alpha = 0, .beta = 3});
  EXPECT_EQ(out, (std::vector<float>{3, 3, 3, 3}));
  EXPECT_EQ(choose(cpu, a, b, c, {.alpha = 0}).kernel, "none");
}

TEST_F(Interface, GemmThrowsWhatTryGemmReturns) {
  try {
    gemm(cpu, a, a, c);
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_TRUE(refused(error.status(), "A is 2 x 3 and B is 2 x 3"));
    EXPECT_EQ(error.what(), last_error());
  }
  EXPECT_THROW(gemm(cpu, 'N', 'N', -1, 2, 3, 1, in.data(), 3, in.data(), 3, 0, out.data(), 2),
               Error);
  EXPECT_THROW(choose(cpu, a, a, c), Error);
  EXPECT_THROW((void)a.block(1, 1, 1, 3), Error);
}

TEST_F(Interface, EachThreadHasItsOwnMessage) {
  const Status status = try_gemm(cpu, a, a, c);
  std::jthread([&] { EXPECT_TRUE(refused(try_gemm(cpu, b, b, c), "A is 3 x 2")); }).join();
  EXPECT_TRUE(refused(status, "A is 2 x 3"));
}

TEST_F(Interface, RefusesBadShapes) {
  EXPECT_TRUE(refused(try_gemm(cpu, b, a, c), "C is 2 x 2, but A * B is 3 x 3"));
  EXPECT_TRUE(refused(try_gemm(cpu, row_major(in.data(), -2, 3), b, c), "A is -2 x 3"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b.batched(-3, 0), c), "B has a negative batch count, -3"));
  EXPECT_TRUE(refused(try_gemm(cpu, a.batched(3, 0), b, c),
                      "A is a batch of 3 matrices, but C is a batch of 1"));
  for (const std::int64_t stride : {INT64_MAX, INT64_MIN, std::int64_t{1} << 60}) {
    EXPECT_TRUE(refused(try_gemm(cpu, row_major(in.data(), 2, 3, stride), b, c),
                        "A is too large to address"));
  }
  EXPECT_TRUE(refused(try_gemm(cpu, strided(in.data(), INT64_MAX, 3, 0, 0), b, c), "too large"));
}

TEST_F(Interface, RefusesBadPointers) {
  ConstView moved = b;
  moved.data = nullptr;
  EXPECT_TRUE(refused(try_gemm(cpu, a, moved, c), "B is 3 x 2, but its pointer is null"));
  moved.data = static_cast<const char*>(b.data) + 1;
  EXPECT_TRUE(refused(try_gemm(cpu, a, moved, c), "f32 needs a multiple of 4 bytes"));
  EXPECT_TRUE(refused(try_gemm(cpu, c, a.block(0, 0, 2, 2), c), "shares elements with A"));
}

TEST_F(Interface, RefusesOutputsThatCannotBeWritten) {
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, strided(out.data(), 2, 2, 1, 1)), "cannot share"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, strided(out.data(), 2, 2, 0, 1)), "cannot share"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c.batched(2, 0)), "cannot share"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, strided(&out[2], 2, 2, -2, 1)), "cannot be negative"));
}

TEST_F(Interface, RefusesBadTypes) {
  EXPECT_TRUE(refused(try_gemm(cpu, a, as(b, Type::f16), c), "A is f32 and B is f16"));
  EXPECT_TRUE(refused(try_gemm(cpu, as(a, Type::automatic), b, c), "A has type code 0"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, as(c, Type{99})), "C has type code 99"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, as(c, Type::f16)), "written as f32, not as f16",
                      Status::unsupported));
  EXPECT_TRUE(refused(try_gemm(cpu, as(a, Type::i32), as(b, Type::i32), c), "i32 matrices cannot",
                      Status::unsupported));
  EXPECT_TRUE(
      refused(try_gemm(cpu, as(a, Type::f16), as(b, Type::f16), c, {.precision = Precision::tf32}),
              "tf32 is for f32 inputs"));
}

TEST_F(Interface, RefusesBadOptions) {
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.beta = std::complex(1.0, 2.0)}), "beta is 1+2i"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.precision = Precision{7}}), "precision has code 7"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.kernel = "abacus"}), "abacus"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.workspace_bytes = 64}), "workspace_bytes is 64"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.workspace = &out[3], .workspace_bytes = 4}),
                      "overlaps a matrix"));
}

TEST_F(Interface, BiasActivationAndTriangle) {
  const std::array<float, 2> bias{-20, 1};
  gemm(cpu, a, b, c,
       {.bias = row_major(bias.data(), 1, 2),
        .activation = Activation::relu,
        .triangle = Triangle::lower});
  EXPECT_EQ(out, (std::vector<float>{0, 1, 12, 78}));
}

TEST_F(Interface, IntegersStayExactPastTheRangeOfADouble) {
  const std::int8_t factor = -127;
  std::int64_t result = (std::int64_t{1} << 60) + 1;
  const ConstView x = row_major(&factor, 1, 1);
  gemm(cpu, x, x, row_major(&result, 1, 1), {.alpha = 2, .beta = 3});
  EXPECT_EQ(result, (std::int64_t{3} << 60) + 3 + 32258);
}

TEST_F(Interface, ComplexNumbers) {
  const std::complex<double> z(1, 2);
  std::complex<double> result(0, 1);
  const ConstView x = row_major(&z, 1, 1);
  const View y = row_major(&result, 1, 1);
  gemm(cpu, x.conjugated(), x, y, {.alpha = z, .beta = z});
  EXPECT_EQ(result, std::complex<double>(3, 11));
  EXPECT_TRUE(refused(try_gemm(cpu, x, x, y.conjugated()), "cannot be conjugated"));
  EXPECT_TRUE(refused(try_gemm(cpu, x, x, y, {.activation = Activation::relu}), "needs a real"));
}

TEST_F(Interface, RefusesBadEpilogues) {
  const ConstView row = a.block(0, 0, 1, 2);
  EXPECT_TRUE(
      refused(try_gemm(cpu, a, b, c, {.bias = a.block(0, 0, 2, 2)}),
              "the bias is 2 x 2, but with a C of 2 x 2 it must be 1 x 1 or 2 x 1 or 1 x 2"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.bias = a.block(0, 0, 1, 3)}), "the bias is 1 x 3"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.bias = row.batched(2, 0)}), "a batch of 2"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.bias = as(row, Type::f16)}), "the bias is f16"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.bias = c.block(1, 0, 1, 2)}), "with the bias"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.bias = row_major<float>(nullptr, 1, 2)}), "null"));
  EXPECT_TRUE(
      refused(try_gemm(cpu, a, b, c, {.activation = Activation{5}}), "activation has code 5"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.triangle = Triangle{-1}}), "triangle has code -1"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.scale_b = row}), "scale_b is for 8-bit inputs"));
  std::array<float, 2> bias{};
  EXPECT_TRUE(refused(
      try_gemm(cpu, a, b, c,
               {.workspace = &bias[1], .workspace_bytes = 4, .bias = row_major(bias.data(), 2, 1)}),
      "overlaps a matrix"));

  a.type = b.type = Type::i8;
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.scale_a = row}), "must be 1 x 1 or 2 x 1"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.scale_b = as(row, Type::f16)}), "must be f32"));
  c.type = Type::i32;
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.scale_b = row}), "this product is i8 to i32"));
  EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.activation = Activation::silu}), "is relu"));
  for (const double alpha : {0.5, 0x1p63, double{NAN}}) {
    EXPECT_TRUE(refused(try_gemm(cpu, a, b, c, {.alpha = alpha}), "needs a whole number"));
  }
}

TEST_F(Interface, RefusesBadBlasArguments) {
  const auto call = [&](char transa, char transb, std::int64_t k, std::array<std::int64_t, 3> ld) {
    return try_gemm(cpu, transa, transb, 2, 2, k, 1, in.data(), ld[0], in.data(), ld[1], 0,
                    out.data(), ld[2]);
  };
  EXPECT_TRUE(refused(call('X', 'N', 3, {2, 3, 2}), "transa is 'X'"));
  EXPECT_TRUE(refused(call('N', '\0', 3, {2, 3, 2}), "transb is '\\x00'"));
  EXPECT_TRUE(refused(call('N', 'N', -3, {2, 3, 2}), "2, 2 and -3"));
  EXPECT_TRUE(refused(call('T', 'N', 3, {2, 3, 2}), "lda is 2, but must be at least 3"));
  EXPECT_TRUE(refused(call('N', 'N', 3, {2, 2, 2}), "ldb is 2, but must be at least 3"));
  EXPECT_TRUE(refused(call('N', 'N', 0, {2, 0, 2}), "ldb is 0, but must be at least 1"));
  EXPECT_TRUE(refused(call('N', 'N', 3, {2, 3, 1}), "ldc is 1, but must be at least 2"));
}

TEST_F(Interface, MissingGpuIsAnErrorWithAReason) {
  for (const int index : {-1, gpu_count()}) {
    try {
      Context::gpu(index);
      ADD_FAILURE() << "GPU " << index << " was opened";
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), Status::no_device);
      EXPECT_STRNE(error.what(), "");
    }
  }
  if (gpu_count() > 0) return;
  EXPECT_EQ(try_gemm('N', 'N', 2, 2, 3, 1, in.data(), 2, in.data(), 3, 0, out.data(), 2),
            Status::no_device);
}

TEST_F(Interface, DescribesTheCpu) {
  const DeviceInfo info = cpu.device();
  EXPECT_NE(info.name, "");
  EXPECT_EQ(info.gpu, -1);
  EXPECT_GE(info.processors, 1);
  EXPECT_GE(info.memory_bytes, info.free_bytes);
  EXPECT_EQ(cpu.kernels().at(0).name, choose(cpu, a, b, c).kernel);
}

}  // namespace
}  // namespace matmill
