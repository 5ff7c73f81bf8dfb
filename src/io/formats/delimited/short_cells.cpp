// Reads runs of short numbers. As in simdjson, the delimiters of 64 bytes are found first, so that
// no cell waits for the one before it, and a cell's digits are joined within one word. Signs and
// lengths vary at random, so a branch on either would cost more than the arithmetic does.
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "core/clones.hpp"
#include "io/formats/text/cell.hpp"

namespace mm {
namespace {

constexpr int stretch = 64;
static_assert(line_padding >= stretch);

constexpr std::uint64_t each = 0x0101010101010101;
constexpr std::array<double, 9> powers{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};

std::uint64_t word_at(const char* text) {
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

// A bit for each byte of the stretch at `text` that passes the test.
template <class Test>
std::uint64_t places_of(const char* text, Test test) {
  std::array<char, stretch> passes;
  std::transform(text, text + stretch, passes.begin(), [&](char c) { return test(c) ? -1 : 0; });
  std::uint64_t places = 0;
#ifdef __SSE2__
  for (int i = 0; i < stretch; i += 16) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&passes[i]));
    places |= static_cast<std::uint64_t>(_mm_movemask_epi8(some)) << i;
  }
#else
  for (int i = 0; i < stretch; i += 8) {
    places |= (word_at(&passes[i]) & each) * 0x0102040810204080 >> 56U << i;
  }
#endif
  return places;
}

std::uint8_t digit_of(char c) { return c - '0'; }

// The values of 1 to 8 digits, a byte each, after zeros.
std::uint64_t digits_at(const char* text, std::int64_t count) {
  return (word_at(text) ^ each * '0') << (64 - 8 * count);
}

// The top bit of each byte above 9. A byte above 137 can also mark the one after it.
std::uint64_t non_digits(std::uint64_t digits) {
  return (digits | (digits + each * 0x76)) & each * 0x80;
}

// Neighbours are joined into numbers of 2 digits, of 4, and of 8.
double joined(std::uint64_t digits) {
  digits = digits * (1 + (10U << 8U)) >> 8U & 0x00ff00ff00ff00ff;
  digits = digits * (1 + (100U << 16U)) >> 16U & 0x0000ffff0000ffff;
  return static_cast<std::int32_t>(digits * (1 + (10000ULL << 32U)) >> 32U);
}

// Of digits with perhaps a decimal mark. Its integers are exact in f64, so their quotient is the
// nearest (Clinger, 1990).
bool parse_size(const char* text, std::int64_t length, char decimal, double& size) {
  if (length > 0 && length <= 8) {
    const std::uint64_t digits = digits_at(text, length);
    const std::uint64_t mark = non_digits(digits);
    if (mark == 0) {
      size = joined(digits);
      return true;
    }
    const int places = 7 - std::countr_zero(mark) / 8;
    const std::uint64_t before = (mark >> 7U) - 1;
    size = joined((digits & before) << 8U | (digits & ~before << 8U)) / powers[places];
    return (mark & (mark - 1)) == 0 && text[length - 1 - places] == decimal && length > 1;
  }
  const int whole = std::countr_zero(non_digits(digits_at(text, 8))) / 8;
  const std::int64_t places = length - 1 - whole;
  if (whole == 0 || places < 1 || places > 8 || length > 16 || text[whole] != decimal) return false;
  const std::uint64_t fraction = digits_at(text + whole + 1, places);
  size = (joined(digits_at(text, whole)) * powers[places] + joined(fraction)) / powers[places];
  return non_digits(fraction) == 0;
}

// Whether each cell of the stretch, up to the last of the stops, is 1 to 4 digits.
bool are_counts(const char* text, std::uint64_t stops) {
  const std::uint64_t cells = ~stops & ~0ULL >> std::countl_zero(stops);
  const std::uint64_t pairs = cells & cells >> 1U;
  return (stops & ~(cells << 1U)) == 0 && (pairs & pairs >> 2U & cells >> 4U) == 0 &&
         (cells & places_of(text, [](char c) { return digit_of(c) > 9; })) == 0;
}

// Such cells need no test of their own. Returns how many there are.
std::int64_t parse_counts(const char* text, std::uint64_t stops, double* values) {
  if (stops == each * 0xaa) {  // Single digits, as in a matrix of genotypes.
    std::array<std::uint16_t, stretch / 2> pairs;
    std::memcpy(pairs.data(), text, stretch);
    std::ranges::transform(pairs, values, [](std::uint16_t pair) { return pair & 15; });
    return std::ssize(pairs);
  }
  std::int64_t count = 0;
  for (std::int64_t start = 0; stops != 0; stops &= stops - 1) {
    const std::int64_t stop = std::countr_zero(stops);
    std::uint32_t digits = (word_at(text + start) & 0x0f0f0f0f) << (32 - 8 * (stop - start));
    digits = digits * (1 + (10U << 8U)) >> 8U & 0x00ff00ffU;
    values[count++] = static_cast<int>(digits * (1 + (100U << 16U)) >> 16U);
    start = stop + 1;
  }
  return count;
}

// Moves `next` past the cells that it takes, and returns how many they are.
MM_CLONED std::int64_t parse_run(const char*& next, const char* end, char delimiter, char decimal,
                                 std::span<double> values) {
  const char* at = next;
  std::int64_t count = 0;
  bool counts = true;  // Once they are not, the test is seldom worth its time.
  for (std::uint64_t stops = 0; stops == 0 && at < end;) {
    const char* first = at;
    stops = places_of(first, [delimiter](char c) { return c == delimiter; });
    if (end - first < stretch) {
      const std::uint64_t last = 1ULL << (end - first);
      stops = (stops & (last - 1)) | last;
    }
    if (stops == 0) break;
    counts = counts && are_counts(first, stops);
    if (counts && std::popcount(stops) <= std::ssize(values) - count) {
      count += parse_counts(first, stops, &values[count]);
      at += std::bit_width(std::exchange(stops, 0));
    }
    for (; stops != 0 && count < std::ssize(values); stops &= stops - 1) {
      const char* stop = first + std::countr_zero(stops);
      const char* text = at;
      if (*text == ' ') [[unlikely]] {
        if (delimiter == ' ') {
          ++at;
          continue;
        }
        while (text != stop && *text == ' ') ++text;
      }
      const auto negative = static_cast<std::uint64_t>(*text == '-');
      text += negative;
      double size = 0;
      if (!parse_size(text, stop - text, decimal, size)) break;
      values[count++] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | negative << 63U);
      at = stop + 1;
    }
  }
  next = at;
  return count;
}

}  // namespace

std::int64_t Cells::take_short(std::span<double> values, char decimal) {
  const char* next = at_;
  const std::int64_t count = parse_run(next, end_, delimiter_, decimal, values);
  if (count > 0) leave(next - 1);
  return count;
}

}  // namespace mm
