#include "ops/overflow/narrowing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/convert.hpp"
#include "core/nonfinite.hpp"

namespace mm {
namespace {

constexpr std::int64_t run_length = 1024;

bool is_finite(std::complex<double> x) {
  return std::isfinite(x.real()) && std::isfinite(x.imag());
}

double largest_stored(const SourceInfo& source) {
  return largest_entry(source.integers.value_or(source.type));
}

}  // namespace

double largest_entry(Type type) {
  switch (real_type(type)) {
    case Type::f64: return std::numeric_limits<double>::max();
    case Type::f32: return std::numeric_limits<float>::max();
    case Type::bf16: return 0x1.fep127;
    case Type::f16: return 65504;
    case Type::e5m2: return 57344;
    case Type::e4m3: return 448;
    default: return std::exp2(8 * size_of(type) - 1);
  }
}

// The 8-bit and integer types refuse an entry that is too large.
bool narrows(const SourceInfo& source, Type type) {
  return !source.generator && !is_8_bit(type) && !is_integer(type) &&
         largest_stored(source) > largest_entry(type);
}

void for_each_nonfinite(const Source& source, const View& piece, const Window& window,
                        const std::function<void(const NonFiniteEntry&)>& visit) {
  if (count_nonfinite(piece).entries == 0) return;
  const bool rereads = narrows(source.info(), piece.type);
  const bool by_rows = piece.runs_along_rows();
  const View lines = by_rows ? piece : piece.transposed();
  std::array<std::complex<double>, run_length> read;
  std::array<std::complex<double>, run_length> stored;
  for (std::int64_t line = 0; line < lines.rows; ++line) {
    for (std::int64_t start = 0; start < lines.cols; start += run_length) {
      const View run = lines.block(line, start, 1, std::min(run_length, lines.cols - start));
      if (count_nonfinite(run).entries == 0) continue;
      const std::int64_t row = window.row + (by_rows ? line : start);
      const std::int64_t col = window.col + (by_rows ? start : line);
      convert(View::row_major(read.data(), Type::c128, 1, run.cols, run.cols), run);
      const View wide = View::row_major(stored.data(), Type::c128, 1, run.cols, run.cols);
      if (rereads) source.read(by_rows ? wide : wide.transposed(), row, col);
      for (std::int64_t i = 0; i < run.cols; ++i) {
        if (is_finite(read[i])) continue;
        visit({by_rows ? row : row + i, by_rows ? col + i : col, read[i],
               rereads && is_finite(stored[i])});
      }
    }
  }
}

std::string narrowing_warning(std::int64_t count, std::string_view matrix, const SourceInfo& source,
                              Type type) {
  if (count == 0) return {};
  const bool wide = largest_stored(source) > largest_entry(Type::f32);
  const Type wider = is_complex(type) ? Type::c128 : wide ? Type::f64 : Type::f32;
  return fmt::format("{} {} of {} {} too large for {}, and became infinite; use --type {}\n", count,
                     count == 1 ? "entry" : "entries", matrix, count == 1 ? "is" : "are",
                     name(type), name(wider));
}

void NarrowingCounter::read(const View& dst, std::int64_t row, std::int64_t col) const {
  source_.read(dst, row, col);
  if (!narrows(info(), dst.type)) return;
  std::int64_t found = 0;
  for_each_nonfinite(source_, dst, {row, col, dst.rows, dst.cols},
                     [&](const NonFiniteEntry& entry) { found += entry.narrowed ? 1 : 0; });
  count_ += found;
}

}  // namespace mm
