// The 16-bit formats, for every bit pattern and every rounding boundary, and copying between views.
#include "core/element.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/convert.hpp"

namespace mm {
namespace {

template <class T>
class Format : public testing::Test {
 protected:
  static constexpr unsigned mantissa_bits = std::is_same_v<T, Half> ? 10 : 7;
  static constexpr int bias = std::is_same_v<T, Half> ? 15 : 127;
  static constexpr unsigned infinity = (2U * bias + 1) << mantissa_bits;
  static constexpr unsigned sign = 0x8000;

  // By the format's definition. Infinity's bits give the power of two after the largest value.
  static double magnitude(unsigned bits) {
    const auto exponent = static_cast<int>(bits >> mantissa_bits);
    const double fraction = std::ldexp(bits % (1U << mantissa_bits), -int{mantissa_bits});
    return std::ldexp((exponent > 0 ? 1 : 0) + fraction, std::max(exponent, 1) - bias);
  }

  template <class From>
  static testing::AssertionResult rounds_to(From value, unsigned bits) {
    if (round_to<T>(value).bits == bits && round_to<T>(-value).bits == (bits | sign)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << value << " gives " << round_to<T>(value).bits << ", not " << bits;
  }

  // Each value, the tie above it, and the nearest From on either side of both.
  template <class From>
  static void check_boundaries() {
    constexpr auto up = std::numeric_limits<From>::infinity();
    for (unsigned bits = 0; bits < infinity; ++bits) {
      const auto value = static_cast<From>(magnitude(bits));
      const auto tie = static_cast<From>((magnitude(bits) + magnitude(bits + 1)) / 2);
      for (const From below : {value, std::nextafter(value, From{0}), std::nextafter(value, up),
                               std::nextafter(tie, From{0})}) {
        ASSERT_TRUE(rounds_to(below, bits));
      }
      ASSERT_TRUE(rounds_to(tie, bits + bits % 2));
      ASSERT_TRUE(rounds_to(std::nextafter(tie, up), bits + 1));
    }
    EXPECT_TRUE(rounds_to(std::numeric_limits<From>::max(), infinity));
    EXPECT_TRUE(rounds_to(up, infinity));
  }
};

using Formats = testing::Types<Half, BFloat16>;
TYPED_TEST_SUITE(Format, Formats, );

TYPED_TEST(Format, WidensEveryValueExactly) {
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    const float value = widen(TypeParam{static_cast<std::uint16_t>(bits)});
    const unsigned rest = bits % this->sign;
    ASSERT_EQ(std::signbit(value), bits >= this->sign) << bits;
    ASSERT_EQ(std::isnan(value), rest > this->infinity) << bits;
    if (rest > this->infinity) continue;
    ASSERT_EQ(std::abs(value), rest == this->infinity ? HUGE_VAL : this->magnitude(rest)) << bits;
  }
}

TYPED_TEST(Format, RoundsFloatToNearestEven) { TestFixture::template check_boundaries<float>(); }

// Going through the nearest float would round a double just past a tie the wrong way.
TYPED_TEST(Format, RoundsDoubleOnlyOnce) { TestFixture::template check_boundaries<double>(); }

TYPED_TEST(Format, KeepsNanWhateverItsPayload) {
  for (const std::uint32_t bits : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xff800001U, ~0U}) {
    EXPECT_TRUE(std::isnan(widen(round_to<TypeParam>(std::bit_cast<float>(bits))))) << bits;
  }
  const auto least = std::bit_cast<double>(std::uint64_t{0x7ff0000000000001});
  EXPECT_TRUE(std::isnan(widen(round_to<TypeParam>(least))));
}

constexpr std::int64_t rows = 35;  // More than one of convert's tiles each way.
constexpr std::int64_t cols = 67;
constexpr std::int64_t elements = 2 * (rows + 1) * (cols + 1);

// A matrix in an array whose every element starts as `(first + index % period) / 7`.
struct Stored {
  Stored(Type type, std::int64_t row_stride, std::int64_t col_stride, int first, int period)
      : array(elements * sizeof(double)), whole{array.data(), type, 1, elements, 0, 1} {
    with_element(type, [&]<class T>(T) {
      for (int i = 0; i < elements; ++i) {
        static_cast<T*>(whole.data)[i] = round_to<T>((first + i % period) / 7.0);
      }
    });
    const std::int64_t origin = std::max<std::int64_t>(-row_stride, 0) * (rows - 1);
    view = {whole.address(0, origin), type, rows, cols, row_stride, col_stride};
  }

  std::vector<std::byte> array;
  View whole;
  View view;
};

TEST(Convert, EveryPairOfTypesAndLayouts) {
  using Strides = std::pair<std::int64_t, std::int64_t>;
  const std::vector<Strides> layouts{{cols + 1, 1}, {1, rows + 1}, {2 * cols, 2}, {-cols, 1}};
  constexpr std::array types{Type::f64, Type::f32, Type::f16, Type::bf16};
  for (std::size_t i = 0; i < 256; ++i) {
    const Strides& from = layouts[i % 4];
    const Strides& to = layouts[i / 4 % 4];
    const Stored src(types[i / 16 % 4], from.first, from.second, -100, 251);
    const Stored dst(types[i / 64], to.first, to.second, 999, 1);
    const Stored expected(dst.view.type, to.first, to.second, 999, 1);
    with_element(src.view.type, [&]<class From>(From) {
      with_element(dst.view.type, [&]<class To>(To) {
        for (std::int64_t entry = 0; entry < rows * cols; ++entry) {
          *static_cast<To*>(expected.view.address(entry / cols, entry % cols)) =
              round_to<To>(*static_cast<From*>(src.view.address(entry / cols, entry % cols)));
        }
      });
    });
    convert(dst.view, src.view);
    ASSERT_EQ(std::memcmp(dst.whole.data, expected.whole.data, elements * size_of(dst.view.type)),
              0)
        << "case " << i;
  }
}

}  // namespace
}  // namespace mm
