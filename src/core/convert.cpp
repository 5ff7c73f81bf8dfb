#include "core/convert.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/clones.hpp"
#include "core/element.hpp"
#include "core/error.hpp"

namespace mm {
namespace {

// Square tiles keep both sides in cache when one is the other's transpose.
constexpr std::int64_t tile_side = 32;

[[noreturn]] void refuse(std::complex<double> value, Type type) {
  if (value.imag() != 0) {
    fail(MATMILL_INVALID_ARGUMENT, "an entry is {}{:+}i, but {} holds only real numbers",
         value.real(), value.imag(), name(type));
  }
  const std::uint64_t end = is_integer(type) ? std::uint64_t{1} << (8 * size_of(type) - 1) : 0;
  fail(MATMILL_INVALID_ARGUMENT, "an entry is {}, but {} holds only {}; use a wider type",
       value.real(), name(type),
       type == Type::e4m3   ? "-448 to 448"
       : type == Type::e5m2 ? "-57344 to 57344"
                            : fmt::format("-{} to {}", end, end - 1));
}

// An i64 goes to f64 for want of an exact product of its own, so there it must not be rounded.
void check_exact_in_f64(const std::int64_t* from, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    if (static_cast<long double>(from[i]) == static_cast<double>(from[i])) continue;
    fail(MATMILL_INVALID_ARGUMENT,
         "an entry is {}, which f64 cannot hold exactly; convert the matrix to floating point if "
         "rounding is acceptable",
         from[i]);
  }
}

template <class To, class From>
MM_CLONED void cast_line(To* to, const From* from, std::int64_t count) {
  std::transform(from, from + count, to, [](From x) { return round_to<To>(x); });
}

template <class To, class From>
void convert_line(void* dst, const void* src, std::int64_t count, Type type) {
  const auto* from = static_cast<const From*>(src);
  if constexpr (std::is_same_v<From, std::int64_t>) {
    if (real_type(type) == Type::f64) check_exact_in_f64(from, count);
  }
  std::int64_t held = 0;
  for (std::int64_t i = 0; i < count; ++i) held += can_hold<To>(from[i]) ? 1 : 0;
  if (held != count) {
    while (can_hold<To>(*from)) ++from;
    refuse(round_to<std::complex<double>>(*from), type);
  }
  if constexpr (std::is_same_v<To, From>) {
    std::memmove(dst, src, count * sizeof(To));  // Conjugating may be done in place.
  } else if constexpr (std::is_floating_point_v<To> && std::is_arithmetic_v<From>) {
    cast_line(static_cast<To*>(dst), from, count);
  } else {
    std::transform(from, from + count, static_cast<To*>(dst),
                   [](From x) { return round_to<To>(x); });
  }
}

template <class Real>
void conjugate_line(void* data, std::int64_t count) {
  auto* parts = static_cast<Real*>(data);
  for (std::int64_t i = 0; i < count; ++i) parts[2 * i + 1] = -parts[2 * i + 1];
}

// Both views have a col_stride of 1.
void convert_rows(const View& dst, const View& src, bool conjugate) {
  const auto line = with_element(dst.type, [&]<class To>(To) {
    return with_element(src.type, []<class From>(From) { return &convert_line<To, From>; });
  });
  for (std::int64_t i = 0; i < dst.rows; ++i) {
    void* row = dst.address(i, 0);
    line(row, src.address(i, 0), dst.cols, dst.type);
    if (!conjugate) continue;
    (dst.type == Type::c64 ? conjugate_line<float> : conjugate_line<double>)(row, dst.cols);
  }
}

// By value, so that the compiler sees that the copies leave the views alone.
template <std::int64_t bytes>
void move_entries(View dst, View src) {
  for (std::int64_t i = 0; i < dst.rows; ++i) {
    for (std::int64_t j = 0; j < dst.cols; ++j) {
      std::memcpy(static_cast<char*>(dst.data) + dst.offset(i, j) * bytes,
                  static_cast<const char*>(src.data) + src.offset(i, j) * bytes, bytes);
    }
  }
}

// The views have one type. Returns dst.
View moved(const View& dst, const View& src) {
  with_element(dst.type, []<class T>(T) { return &move_entries<sizeof(T)>; })(dst, src);
  return dst;
}

// Strides and types are dealt with in turn, so that neither loop has a copy for each of the other.
void convert_tile(const View& dst, const View& src, bool conjugate) {
  if (dst.type == src.type && !conjugate) {
    moved(dst, src);
    return;
  }
  alignas(64) std::array<std::array<std::byte, tile_side * tile_side * size_of(Type::c128)>, 2>
      room;
  const auto packed = [&](int index, Type type) {
    return View::row_major(room[index].data(), type, dst.rows, dst.cols, tile_side);
  };
  const View from = src.col_stride == 1 ? src : moved(packed(0, src.type), src);
  const View to = dst.col_stride == 1 ? dst : packed(1, dst.type);
  convert_rows(to, from, conjugate);
  if (dst.col_stride != 1) moved(dst, to);
}

}  // namespace

void convert(const View& dst, const View& src) {
  if (dst.empty()) return;
  if (!dst.runs_along_rows()) return convert(dst.transposed(), src.transposed());
  const bool conjugate =
      dst.conjugate != src.conjugate && is_complex(dst.type) && is_complex(src.type);
  if (dst.col_stride == 1 && src.col_stride == 1) return convert_rows(dst, src, conjugate);
  for (std::int64_t top = 0; top < dst.rows; top += tile_side) {
    for (std::int64_t left = 0; left < dst.cols; left += tile_side) {
      const std::int64_t rows = std::min(tile_side, dst.rows - top);
      const std::int64_t cols = std::min(tile_side, dst.cols - left);
      convert_tile(dst.block(top, left, rows, cols), src.block(top, left, rows, cols), conjugate);
    }
  }
}

}  // namespace mm
