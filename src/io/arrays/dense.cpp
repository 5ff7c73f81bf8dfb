#include "io/arrays/dense.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/checked.hpp"
#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/arrays/fixed_point.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

static_assert(std::endian::native == std::endian::little);

using Kind = Encoding::Kind;

// Calls move(address, bytes, position) for each run of a view with plain rows that is also a run in
// a file whose rows have `line` entries. The position is in entries from the view's first.
template <class Move>
void for_each_run(const View& view, std::int64_t line, std::int64_t entry_bytes, Move move) {
  const bool joined = view.cols == line && view.row_stride == line;
  const std::int64_t step = joined ? view.rows : 1;
  for (std::int64_t i = 0; i < view.rows; i += step) {
    move(static_cast<char*>(view.data) + i * view.row_stride * entry_bytes,
         step * view.cols * entry_bytes, i * line);
  }
}

template <std::size_t bytes>
void reverse_each(char* data, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) std::reverse(data + i * bytes, data + (i + 1) * bytes);
}

class DenseSource final : public Source {
 public:
  DenseSource(File file, const DenseLayout& layout) : file_(std::move(file)), layout_(layout) {
    info_.name = file_.path();
    info_.rows = layout.rows;
    info_.cols = layout.cols;
    info_.type = layout.encoding.type;
    info_.column_major = layout.column_major;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] std::string identity() const override { return file_.identity(); }
  void check_unchanged() const override { file_.check_unchanged(); }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    if (dst.empty()) return;
    if (layout_.column_major) {
      read_lines(dst.transposed(), col * line() + row);
    } else {
      read_lines(dst, row * line() + col);
    }
  }

 private:
  // Entries in one stored row or column.
  [[nodiscard]] std::int64_t line() const {
    return layout_.column_major ? layout_.rows : layout_.cols;
  }

  // Each row of dst is part of a stored line. `first` counts entries from the start of the matrix.
  void read_lines(const View& dst, std::int64_t first) const {
    const Encoding& encoding = layout_.encoding;
    // Integers that are wanted as they are stored need not pass through f64.
    const bool integers = encoding.kind == Kind::signed_integer && is_integer(dst.type) &&
                          size_of(dst.type) == encoding.bytes;
    const bool elements =
        integers || encoding.kind == Kind::element || encoding.kind == Kind::fixed_point;
    const Type stored = integers ? dst.type : encoding.type;
    if (elements && has_plain_rows(dst, stored)) return read_stored(dst, first);
    for_each_scratch_tile(dst, elements ? stored : Type::f64,
                          [&](const View& tile, std::int64_t top, std::int64_t left) {
                            const std::int64_t start = first + top * line() + left;
                            read_stored(tile, start);
                            if (!elements) widen_integers(tile, start);
                            convert(dst.block(top, left, tile.rows, tile.cols), tile);
                          });
  }

  // Each run is read into its own end, and spread out from there.
  void read_fixed_point(const View& dst, std::int64_t first) const {
    const std::int64_t size = layout_.encoding.bytes;
    const std::int64_t wide = size_of(Type::f64);
    for_each_run(dst, line(), wide, [&](char* data, std::int64_t bytes, std::int64_t position) {
      const std::span numbers(reinterpret_cast<double*>(data), bytes / wide);
      char* packed = data + bytes - std::ssize(numbers) * size;
      file_.read(packed, std::ssize(numbers) * size, layout_.offset + (first + position) * size);
      unpack_fixed(packed, numbers, size, layout_.encoding.scale);
    });
  }

  // Reads entries as they are stored, but in the host's byte order, and fixed point as f64.
  void read_stored(const View& dst, std::int64_t first) const {
    if (layout_.encoding.kind == Kind::fixed_point) return read_fixed_point(dst, first);
    const std::int64_t size = layout_.encoding.bytes;
    for_each_run(dst, line(), size, [&](char* data, std::int64_t bytes, std::int64_t position) {
      file_.read(data, bytes, layout_.offset + (first + position) * size);
      if (!layout_.encoding.big_endian) return;
      const std::int64_t part = is_complex(layout_.encoding.type) ? size / 2 : size;
      if (part == 2) reverse_each<2>(data, bytes / part);
      if (part == 4) reverse_each<4>(data, bytes / part);
      if (part == 8) reverse_each<8>(data, bytes / part);
    });
  }

  void widen_integers(const View& tile, std::int64_t first) const {
    switch (layout_.encoding.bytes) {
      case 1: return widen_either<std::int8_t>(tile, first);
      case 2: return widen_either<std::int16_t>(tile, first);
      case 4: return widen_either<std::int32_t>(tile, first);
      default: return widen_either<std::int64_t>(tile, first);
    }
  }

  template <class Signed>
  void widen_either(const View& tile, std::int64_t first) const {
    if (layout_.encoding.kind == Kind::signed_integer) return widen<Signed>(tile, first);
    widen<std::make_unsigned_t<Signed>>(tile, first);
  }

  // Turns the integers packed at the start of an f64 tile into its entries. Going backwards, no
  // integer is overwritten before it is read.
  template <class Integer>
  void widen(const View& tile, std::int64_t first) const {
    auto* data = static_cast<char*>(tile.data);
    const bool boolean = layout_.encoding.kind == Kind::boolean;
    for (std::int64_t i = tile.rows * tile.cols - 1; i >= 0; --i) {
      Integer stored = 0;
      std::memcpy(&stored, data + i * sizeof stored, sizeof stored);
      const auto value = static_cast<double>(boolean ? stored != 0 : stored);
      if constexpr (sizeof stored == sizeof value) {
        // The largest integer rounds up, to a value that cannot be converted back.
        constexpr auto beyond = static_cast<double>(std::numeric_limits<Integer>::max());
        if (value >= beyond || static_cast<Integer>(value) != stored) {
          refuse(std::to_string(stored), first + i / tile.cols * line() + i % tile.cols);
        }
      }
      std::memcpy(data + i * sizeof value, &value, sizeof value);
    }
  }

  [[noreturn]] void refuse(const std::string& value, std::int64_t position) const {
    std::int64_t row = position / line();
    std::int64_t col = position % line();
    if (layout_.column_major) std::swap(row, col);
    fail(MATMILL_INVALID_ARGUMENT,
         "{} holds {} at ({}, {}), which f64 cannot hold exactly; save the matrix as floating "
         "point if rounding is acceptable",
         info_.name, value, row, col);
  }

  File file_;
  DenseLayout layout_;
  SourceInfo info_;
};

class DenseWriter final : public Writer {
 public:
  DenseWriter(const Destination& destination, std::string_view header, std::int64_t bytes,
              std::int64_t cols, Type type)
      : file_(destination, bytes), offset_(std::ssize(header)), cols_(cols), type_(type) {
    file_.write(header.data(), offset_, 0);
  }

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    if (piece.empty()) return;
    if (has_plain_rows(piece, type_)) return write_rows(piece, row, col);
    for_each_scratch_tile(piece, type_, [&](const View& tile, std::int64_t top, std::int64_t left) {
      convert(tile, piece.block(top, left, tile.rows, tile.cols));
      write_rows(tile, row + top, col + left);
    });
  }

  void finish_block(const Window& /*block*/) override {}

  void commit() override { file_.commit(); }

  OutputFile* file() override { return &file_; }

 private:
  void write_rows(const View& piece, std::int64_t row, std::int64_t col) {
    const std::int64_t size = size_of(type_);
    for_each_run(piece, cols_, size, [&](char* data, std::int64_t bytes, std::int64_t position) {
      file_.write(data, bytes, offset_ + (row * cols_ + col + position) * size);
    });
    // A row's last entries are the last of it to come, in either order of blocks.
    if (col + piece.cols == cols_) {
      file_.write_back(offset_ + row * cols_ * size, offset_ + (row + piece.rows) * cols_ * size);
    }
  }

  OutputFile file_;
  std::int64_t offset_;
  std::int64_t cols_;
  Type type_;
};

std::int64_t file_bytes(const std::string& path, std::int64_t offset, std::int64_t rows,
                        std::int64_t cols, std::int64_t entry_bytes) {
  const auto bytes = checked_sum(offset, checked_product({rows, cols, entry_bytes}));
  if (!bytes) {
    fail(MATMILL_INVALID_ARGUMENT, "{}: {} x {} entries of {} bytes overflow a file's size", path,
         rows, cols, entry_bytes);
  }
  return *bytes;
}

}  // namespace

SourcePtr dense_source(File file, const DenseLayout& layout) {
  const std::int64_t needed =
      file_bytes(file.path(), layout.offset, layout.rows, layout.cols, layout.encoding.bytes);
  if (file.size() < needed) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is cut short: it has {} bytes, but {} x {} entries of {} need {}; copy or save it "
         "again",
         file.path(), file.size(), layout.rows, layout.cols, describe(layout.encoding), needed);
  }
  return std::make_shared<DenseSource>(std::move(file), layout);
}

std::unique_ptr<Writer> dense_writer(const Destination& destination, std::string_view header,
                                     std::int64_t rows, std::int64_t cols, Type type) {
  const std::int64_t bytes =
      file_bytes(destination.path, std::ssize(header), rows, cols, size_of(type));
  return std::make_unique<DenseWriter>(destination, header, bytes, cols, type);
}

}  // namespace mm
