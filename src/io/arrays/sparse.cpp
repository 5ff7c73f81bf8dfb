#include "io/arrays/sparse.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <numeric>

#include "core/convert.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

constexpr std::int64_t batch_entries = 1 << 13;

[[noreturn]] void damaged(const std::string& name, std::string_view cause) {
  fail(MATMILL_INVALID_ARGUMENT, "{} is not a sound sparse matrix: {}; copy or save it again", name,
       cause);
}

// Some entries of a vector, in a buffer that grows as needed.
template <class T>
void read_run(const Source& vector, Type type, std::int64_t first, std::int64_t count,
              std::vector<T>& buffer) {
  if (std::ssize(buffer) < count) buffer.resize(count);
  vector.read(View::row_major(buffer.data(), type, count, 1, 1), first, 0);
}

void check_vectors(const std::string& name, std::initializer_list<const Source*> indices,
                   const Source& values) {
  for (const Source* part : indices) {
    if (part->info().axes != 1 || !part->info().holds_integers() || values.info().axes != 1) {
      damaged(name, "its parts are not vectors of indices and of values");
    }
  }
}

template <class T>
void add_to(T& sum, T value) {
  using Wide = std::conditional_t<Complex<T>, std::complex<double>, double>;
  const Wide before = round_to<Wide>(sum);
  sum = before == Wide{} ? value : round_to<T>(before + round_to<Wide>(value));  // Keeps a -0.
}

// Its rows are the stored lines. A block is cleared, and then add() puts its entries in.
class SparseSource : public Source {
 public:
  [[nodiscard]] const SourceInfo& info() const final { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const final {
    const auto fill = [&](const View& block, std::int64_t top, std::int64_t left) {
      for (std::int64_t i = 0; i < block.rows; ++i) {
        std::memset(block.address(i, 0), 0, block.cols * size_of(block.type));
      }
      add(block, row + top, col + left);
    };
    if (has_plain_rows(dst, info_.type)) return fill(dst, 0, 0);
    for_each_scratch_tile(dst, info_.type,
                          [&](const View& tile, std::int64_t top, std::int64_t left) {
                            fill(tile, top, left);
                            convert(dst.block(top, left, tile.rows, tile.cols), tile);
                          });
  }

 protected:
  explicit SparseSource(const Matrix& matrix) {
    const DenseLayout& layout = matrix.layout;
    info_.name = matrix.name;
    info_.rows = layout.column_major ? layout.cols : layout.rows;
    info_.cols = layout.column_major ? layout.rows : layout.cols;
    info_.type = layout.encoding.type;
  }

  void add_file_bytes(std::int64_t bytes) {
    info_.file_bytes += bytes;
    info_.line_bytes = info_.file_bytes / std::max<std::int64_t>(info_.rows, 1);
  }

  SourceInfo info_;

 private:
  virtual void add(const View& block, std::int64_t row, std::int64_t col) const = 0;
};

class CompressedSource final : public SparseSource {
 public:
  CompressedSource(const Matrix& matrix, const Compressed& parts)
      : SparseSource(matrix), parts_(parts) {
    check_vectors(info_.name, {parts.starts.get(), parts.indices.get()}, *parts.values);
    if (parts.starts->info().rows - 1 != info_.rows ||
        parts.indices->info().rows != parts.values->info().rows) {
      damaged(info_.name, "the lengths of its parts do not fit its shape");
    }
    for (const SourcePtr& part : all()) add_file_bytes(part->info().file_bytes);
  }

  void prepare(const Poll& poll) const override {
    for (const SourcePtr& part : all()) part->prepare(poll);
  }

  [[nodiscard]] std::int64_t fit(const Room& room) const override {
    std::int64_t held = 0;
    for (const SourcePtr& part : all()) held += part->fit({room.copy - held, room.buffers});
    return held;
  }

  // Any line can have entries in any place, so only whole lines can be left out.
  [[nodiscard]] SourcePtr cut(const Window& window) const override {
    if (window.rows == info_.rows) return nullptr;
    const auto part = std::make_shared<CompressedSource>(*this);
    part->info_.rows = window.rows;
    part->parts_.starts = window_source(parts_.starts, {window.row, 0, window.rows + 1, 1});
    std::vector<std::int64_t> end;
    read_run(*part->parts_.starts, Type::i64, 0, 1, end);
    part->skipped_ = end[0];
    read_run(*part->parts_.starts, Type::i64, window.rows, 1, end);
    check_starts(std::array{part->skipped_, end[0]});
    const Window entries{part->skipped_ - skipped_, 0, end[0] - part->skipped_, 1};
    part->parts_.indices = window_source(parts_.indices, entries);
    part->parts_.values = window_source(parts_.values, entries);
    return window_source(part, {0, window.col, window.rows, window.cols});
  }

 private:
  [[nodiscard]] std::array<SourcePtr, 3> all() const {
    return {parts_.starts, parts_.indices, parts_.values};
  }

  void check_starts(std::span<const std::int64_t> starts) const {
    if (starts.front() < skipped_ || !std::ranges::is_sorted(starts) ||
        starts.back() - skipped_ > parts_.values->info().rows) {
      damaged(info_.name, "its index pointers are out of order, or out of range");
    }
  }

  void add(const View& block, std::int64_t row, std::int64_t col) const override {
    with_element(info_.type, [&]<class T>(T) {
      for (std::int64_t top = 0; top < block.rows; top += batch_entries) {
        const View part =
            block.block(top, 0, std::min(batch_entries, block.rows - top), block.cols);
        parts_.indices->info().integers == Type::i32
            ? add_lines<T, std::int32_t>(part, row + top, col, Type::i32)
            : add_lines<T, std::int64_t>(part, row + top, col, Type::i64);
      }
    });
  }

  template <class T, class Index>
  void add_lines(const View& block, std::int64_t row, std::int64_t col, Type index_type) const {
    std::vector<std::int64_t> starts;
    read_run(*parts_.starts, Type::i64, row, block.rows + 1, starts);
    check_starts(starts);
    std::vector<Index> indices;
    std::vector<T> values;
    std::int64_t line = 0;
    for (std::int64_t first = starts.front(); first < starts.back(); first += batch_entries) {
      const std::int64_t count = std::min(batch_entries, starts.back() - first);
      read_run(*parts_.indices, index_type, first - skipped_, count, indices);
      read_run(*parts_.values, info_.type, first - skipped_, count, values);
      for (std::int64_t i = 0; i < count;) {
        while (starts[line + 1] <= first + i) ++line;
        T* entries = static_cast<T*>(block.address(line, 0));
        for (const std::int64_t end = std::min(starts[line + 1] - first, count); i < end; ++i) {
          const std::int64_t at = indices[i];
          if (at < 0 || at >= info_.cols) damaged(info_.name, "an index is outside its shape");
          if (at >= col && at < col + block.cols) add_to(entries[at - col], values[i]);
        }
      }
    }
  }

  Compressed parts_;
  std::int64_t skipped_ = 0;  // The entries before the first that the indices and values have.
};

// Within a band of rows, the copy's entries are in no order. More bands would mean shorter writes
// to put them there, and fewer would mean longer reads.
class CoordinateSource final : public SparseSource {
 public:
  CoordinateSource(const Matrix& matrix, std::int64_t most, ListCoordinates list)
      : SparseSource(matrix),
        input_(matrix.input),
        band_bits_(std::bit_width(static_cast<std::uint64_t>(info_.rows / most_bands))),
        by_columns_(matrix.layout.column_major),
        parts_(is_complex(info_.type) ? 2 : 1),
        place_bits_(std::bit_width(static_cast<std::uint64_t>(info_.cols * parts_))),
        list_(std::move(list)) {
    add_file_bytes(std::min(most, INT64_MAX / 8 / entry_bytes) * parts_ * entry_bytes);
  }

  void prepare(const Poll& poll) const override {
    const std::scoped_lock lock(mutex_);
    if (!list_) return;
    input_->while_unchanged([&] { store_.emplace(in_bands(poll)); });
    list_ = nullptr;
  }

  // While they are put in order, there are two copies.
  [[nodiscard]] std::int64_t fit(const Room& room) const override {
    const std::scoped_lock lock(mutex_);
    const bool fits = 2 * info_.file_bytes <= room.copy;
    ram_ = fits ? info_.file_bytes : 0;
    if (store_ && !fits) store_->move_to_disk();
    return fits && (!store_ || store_->is_in_ram()) ? 2 * info_.file_bytes : 0;
  }

 private:
  // A real entry, or one part of a complex one. Its key has the line above its place in the line.
  struct Stored {
    std::uint64_t key;
    double value;
  };

  static constexpr std::int64_t most_bands = 4096;
  static constexpr std::int64_t entry_bytes = sizeof(Stored);
  static constexpr std::int64_t sorted_entries = 1 << 16;

  [[nodiscard]] std::size_t band_of(const Stored& entry) const {
    return entry.key >> place_bits_ >> band_bits_;
  }

  Temporary in_bands(const Poll& poll) const {
    Temporary listed(info_.name, 0, ram_);
    starts_.assign((info_.rows >> band_bits_) + 2, 0);
    std::vector<Stored> batch;
    std::int64_t count = 0;
    bool in_order = true;
    std::size_t last = 0;
    const auto flush = [&] {
      for (const Stored& entry : batch) {
        in_order &= band_of(entry) >= std::exchange(last, band_of(entry));
        ++starts_[last + 1];
      }
      listed.write(batch.data(), std::ssize(batch) * entry_bytes, count * entry_bytes);
      count += std::ssize(batch);
      batch.clear();
    };
    list_(
        [&](const Coordinate& entry) {
          const auto line = static_cast<std::uint64_t>(by_columns_ ? entry.col : entry.row);
          const std::uint64_t key =
              (line << place_bits_) + (by_columns_ ? entry.row : entry.col) * parts_;
          batch.push_back({key, entry.value.real()});
          if (parts_ == 2) batch.push_back({key + 1, entry.value.imag()});
          if (std::ssize(batch) >= batch_entries) flush();
        },
        poll);
    flush();
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    if (in_order) return listed;

    Temporary ordered(info_.name, count * entry_bytes, ram_);
    std::vector<std::int64_t> next = starts_;
    std::vector<Stored> sorted;
    for (std::int64_t first = 0; first < count; first += sorted_entries, poll()) {
      batch.resize(std::min(sorted_entries, count - first));
      sorted.resize(batch.size());
      listed.file().read(batch.data(), std::ssize(batch) * entry_bytes, first * entry_bytes);
      std::vector<std::int64_t> ends(starts_.size());
      for (const Stored& entry : batch) ++ends[band_of(entry) + 1];
      std::partial_sum(ends.begin(), ends.end(), ends.begin());
      for (const Stored& entry : batch) sorted[ends[band_of(entry)]++] = entry;
      std::int64_t begin = 0;
      for (std::size_t band = 0; band + 1 < ends.size(); begin = ends[band++]) {
        const std::int64_t some = ends[band] - begin;
        ordered.write(sorted.data() + begin, some * entry_bytes, next[band] * entry_bytes);
        next[band] += some;
      }
    }
    return ordered;
  }

  void add(const View& block, std::int64_t row, std::int64_t col) const override {
    const File copy = store_.value().open(info_.name);
    const std::int64_t end = starts_[((row + block.rows - 1) >> band_bits_) + 1];
    const std::uint64_t place_mask = (std::uint64_t{1} << place_bits_) - 1;
    std::vector<Stored> batch;
    for (std::int64_t first = starts_[row >> band_bits_]; first < end; first += std::ssize(batch)) {
      batch.resize(std::min(batch_entries, end - first));
      copy.read(batch.data(), std::ssize(batch) * entry_bytes, first * entry_bytes);
      with_element(real_type(info_.type), [&]<class T>(T) {
        for (const auto& [key, value] : batch) {
          const std::int64_t i = static_cast<std::int64_t>(key >> place_bits_) - row;
          const std::int64_t j = static_cast<std::int64_t>(key & place_mask) - col * parts_;
          if (i < 0 || i >= block.rows || j < 0 || j >= block.cols * parts_) continue;
          add_to(static_cast<T*>(block.data)[i * block.row_stride * parts_ + j],
                 round_to<T>(value));
        }
      });
    }
  }

  std::shared_ptr<const InputFile> input_;
  unsigned band_bits_;  // A band has 2 to this power of lines.
  bool by_columns_;
  std::int64_t parts_;
  unsigned place_bits_;
  mutable std::mutex mutex_;
  mutable ListCoordinates list_;  // Until it has been called.
  mutable std::int64_t ram_ = 0;
  mutable std::vector<std::int64_t> starts_;  // Of each band, and then their end.
  mutable std::optional<CopyStore> store_;
};

}  // namespace

Matrix sparse_matrix(const File& file, const Array& array, const FileOptions& options,
                     std::string_view format, std::string_view layout) {
  if (array.shape.size() != 2 || std::ranges::min(array.shape) < 0) {
    damaged(file.path(), "its shape is " + shape_text(array.shape));
  }
  if (options.type) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is sparse, and takes no type=; --type converts its values",
         file.path());
  }
  Matrix matrix = matrix_of(file, array, options, format);
  matrix.format += fmt::format(", sparse as {}", layout);
  return matrix;
}

SourcePtr compressed_source(const File& file, Matrix matrix, const Compressed& parts) {
  SourcePtr lines = std::make_shared<CompressedSource>(matrix, parts);
  if (matrix.layout.column_major) lines = transposed_source(lines);
  return computed_source(file, std::move(matrix), lines);
}

SourcePtr coordinate_source(const File& file, Matrix matrix, std::int64_t most,
                            ListCoordinates list) {
  SourcePtr entries = std::make_shared<CoordinateSource>(matrix, most, std::move(list));
  if (matrix.layout.column_major) entries = transposed_source(entries);
  return computed_source(file, std::move(matrix), entries);
}

SourcePtr coordinate_source(const File& file, Matrix matrix, const SourcePtr& rows,
                            const SourcePtr& cols, const SourcePtr& values) {
  check_vectors(matrix.name, {rows.get(), cols.get()}, *values);
  const std::int64_t count = values->info().rows;
  if (rows->info().rows != count || cols->info().rows != count) {
    damaged(matrix.name, "its parts have different lengths");
  }
  const auto list = [=, name = matrix.name, layout = matrix.layout](const AddCoordinate& add,
                                                                    const Poll& poll) {
    std::vector<std::int64_t> down;
    std::vector<std::int64_t> across;
    std::vector<std::complex<double>> numbers;
    for (const SourcePtr& part : {rows, cols, values}) part->prepare(poll);
    for (std::int64_t first = 0; first < count; first += batch_entries, poll()) {
      const std::int64_t some = std::min(batch_entries, count - first);
      read_run(*rows, Type::i64, first, some, down);
      read_run(*cols, Type::i64, first, some, across);
      read_run(*values, Type::c128, first, some, numbers);
      for (std::int64_t i = 0; i < some; ++i) {
        if (std::min(down[i], across[i]) < 0 || down[i] >= layout.rows ||
            across[i] >= layout.cols) {
          damaged(name, "an index is outside its shape");
        }
        add({down[i], across[i], numbers[i]});
      }
    }
  };
  return coordinate_source(file, std::move(matrix), count, list);
}

}  // namespace mm
