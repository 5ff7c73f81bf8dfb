#include "io/arrays/decoding.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

using Kind = Encoding::Kind;

// f64 holds every other stored number exactly, so those are compared with the marks as f64.
bool is_64_bit_integer(const Encoding& encoding) {
  return encoding.bytes == 8 && encoding.kind != Kind::element;
}

template <class Real>
void decode(const View& tile, const Decoding& decoding) {
  const std::span numbers(static_cast<Real*>(tile.data), tile.rows * tile.cols);
  constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();
  for (const long double stored : decoding.marks) {
    const auto mark = static_cast<Real>(stored);
    for (Real& x : numbers) x = x == mark ? nan : x;
  }
  if (decoding.is_bounded()) {
    const auto least = static_cast<Real>(decoding.least);
    const auto most = static_cast<Real>(decoding.most);
    for (Real& x : numbers) x = x < least || x > most ? nan : x;
  }
  if (decoding.ambiguous &&
      std::ranges::count(numbers, static_cast<Real>(*decoding.ambiguous)) > 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{}", decoding.refusal);
  }
  if (decoding.is_packed()) {
    const auto scale = static_cast<Real>(decoding.scale);
    const auto offset = static_cast<Real>(decoding.offset);
    for (Real& x : numbers) x = x * scale + offset;
  }
}

// Turns the tile into f64, unless i64 is wanted and can hold it. Returns it with the type it has.
template <class Integer>
View decode_integers(View tile, const Decoding& decoding, Type wanted) {
  const std::span integers(static_cast<Integer*>(tile.data), tile.rows * tile.cols);
  const auto is_missing = [&](long double x) {
    return x < decoding.least || x > decoding.most || std::ranges::count(decoding.marks, x) > 0;
  };
  if (std::is_signed_v<Integer> && wanted == Type::i64 && !decoding.is_packed() &&
      std::ranges::none_of(integers, is_missing)) {
    return tile;
  }
  for (Integer& x : integers) {
    auto value = static_cast<double>(x);
    if (is_missing(x)) {
      value = std::numeric_limits<double>::quiet_NaN();
    } else if (decoding.is_packed()) {
      value = value * decoding.scale + decoding.offset;
    } else if (static_cast<long double>(x) != value) {
      fail(MATMILL_INVALID_ARGUMENT,
           "an entry is {}, which f64 cannot hold exactly; save the matrix as floating point if "
           "rounding is acceptable",
           x);
    }
    std::memcpy(&x, &value, sizeof value);
  }
  tile.type = Type::f64;
  return tile;
}

}  // namespace

// Only signed integers can be read as their bits.
Encoding undecoded(Encoding stored) {
  if (is_64_bit_integer(stored)) stored.kind = Kind::signed_integer;
  return stored;
}

void read_decoded(const ReadBlock& read, const DenseLayout& layout, const Decoding& decoding,
                  const View& dst, std::int64_t row, std::int64_t col) {
  const Type type = is_64_bit_integer(layout.encoding) ? Type::i64
                    : decoding.type == Type::f32       ? Type::f32
                                                       : Type::f64;
  const View lines = layout.column_major ? dst.transposed() : dst;
  for_each_scratch_tile(lines, type, [&](View tile, std::int64_t top, std::int64_t left) {
    if (layout.column_major) {
      read(tile.transposed(), row + left, col + top);
    } else {
      read(tile, row + top, col + left);
    }
    if (type == Type::f32) {
      decode<float>(tile, decoding);
    } else if (type == Type::f64) {
      decode<double>(tile, decoding);
    } else if (layout.encoding.kind == Kind::signed_integer) {
      tile = decode_integers<std::int64_t>(tile, decoding, dst.type);
    } else {
      tile = decode_integers<std::uint64_t>(tile, decoding, dst.type);
    }
    convert(lines.block(top, left, tile.rows, tile.cols), tile);
  });
}

}  // namespace mm
