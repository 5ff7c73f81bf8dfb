#include "io/arrays/fixed_point.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/clones.hpp"

namespace mm {
namespace {

constexpr std::size_t batch = 256;

// The two least integers stand for the numbers that no quotient gives.
template <class Integer>
constexpr double nan_code = std::numeric_limits<Integer>::min();
template <class Integer>
constexpr double negative_zero_code = nan_code<Integer> + 1;

// Here and below there is no branch, so that the compiler makes vector code.
template <class Integer>
Integer encoded(double number, double scale) {
  constexpr double half = negative_zero_code<Integer> / 2;
  const double zero = half + std::copysign(half, number);
  double code = number * scale;
  code = number == 0 ? zero : code;
  code = std::isnan(number) ? nan_code<Integer> : code;
  // The sum leaves the nearest integer in its last bits, and unlike a cast has no range to pass.
  return static_cast<Integer>(std::bit_cast<std::int64_t>(code + 0x1.8p52));
}

template <class Integer>
void decode(std::span<const Integer> codes, double* numbers, double scale) {
  if (scale == 1) {
    std::ranges::copy(codes, numbers);
  } else {
    std::ranges::transform(codes, numbers, [scale](double code) { return code / scale; });
  }
  Integer least = 0;
  for (const Integer code : codes) least = std::min(least, code);
  if (least > negative_zero_code<Integer>) return;
  const double nan = nan_code<Integer> / scale;
  const double zero = negative_zero_code<Integer> / scale;
  std::transform(numbers, numbers + codes.size(), numbers, [=](double number) {
    const double other = number == zero ? -0.0 : number;
    return number == nan ? std::numeric_limits<double>::quiet_NaN() : other;
  });
}

template <class Integer>
MM_CLONED bool pack(std::span<const double> numbers, char* packed, double scale) {
  std::array<Integer, batch> codes;
  std::array<double, batch> back;
  for (std::size_t first = 0; first < numbers.size(); first += batch) {
    const auto some = numbers.subspan(first, std::min(batch, numbers.size() - first));
    std::ranges::transform(some, codes.begin(),
                           [scale](double number) { return encoded<Integer>(number, scale); });
    decode<Integer>({codes.data(), some.size()}, back.data(), scale);
    if (std::memcmp(back.data(), some.data(), some.size_bytes()) != 0) return false;
    std::memcpy(packed + first * sizeof(Integer), codes.data(), some.size() * sizeof(Integer));
  }
  return true;
}

template <class Integer>
MM_CLONED void unpack(const char* packed, std::span<double> numbers, double scale) {
  std::array<Integer, batch> codes;
  for (std::size_t first = 0; first < numbers.size(); first += batch) {
    const std::size_t count = std::min(batch, numbers.size() - first);
    std::memcpy(codes.data(), packed + first * sizeof(Integer), count * sizeof(Integer));
    decode<Integer>({codes.data(), count}, &numbers[first], scale);
  }
}

// A quotient must be the same whenever it is formed, whatever the program has set since.
class ToNearest {
 public:
  ToNearest() { std::fesetround(FE_TONEAREST); }
  ToNearest(const ToNearest&) = delete;
  ToNearest& operator=(const ToNearest&) = delete;
  ~ToNearest() { std::fesetround(earlier_); }

 private:
  int earlier_ = std::fegetround();
};

}  // namespace

bool pack_fixed(std::span<const double> numbers, void* packed, std::int64_t bytes,
                std::int64_t scale) {
  const ToNearest rounding;
  const auto typed = bytes == 1   ? pack<std::int8_t>
                     : bytes == 2 ? pack<std::int16_t>
                                  : pack<std::int32_t>;
  return typed(numbers, static_cast<char*>(packed), static_cast<double>(scale));
}

void unpack_fixed(const void* packed, std::span<double> numbers, std::int64_t bytes,
                  std::int64_t scale) {
  const ToNearest rounding;
  const auto typed = bytes == 1   ? unpack<std::int8_t>
                     : bytes == 2 ? unpack<std::int16_t>
                                  : unpack<std::int32_t>;
  typed(static_cast<const char*>(packed), numbers, static_cast<double>(scale));
}

}  // namespace mm
