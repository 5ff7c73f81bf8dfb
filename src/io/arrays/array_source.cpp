// The sources that array.hpp declares. They differ only in how they come by the entries.
#include <mutex>
#include <utility>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/arrays/array.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

ReadBlock dense_reader(File file, const DenseLayout& layout) {
  return std::bind_front(&Source::read, dense_source(std::move(file), layout));
}

class ArraySource : public Source {
 public:
  ArraySource(const File& file, Matrix matrix) : matrix_(std::move(matrix)) {
    if (!matrix_.input) matrix_.input = std::make_shared<InputFile>(file, !matrix_.store);
    const DenseLayout& layout = matrix_.layout;
    const std::optional<Decoding>& decoding = matrix_.decoding;
    const bool packed = decoding && decoding->is_packed();
    info_.name = matrix_.name;
    info_.description = fmt::format("{}, {} by {}", matrix_.format, describe(layout.encoding),
                                    layout.column_major ? "columns" : "rows");
    if (packed) {
      info_.description += fmt::format(", times {} plus {}", decoding->scale, decoding->offset);
    }
    if (decoding && (!decoding->marks.empty() || decoding->is_bounded())) {
      info_.description += ", with NaN for missing entries";
    }
    info_.rows = layout.rows;
    info_.cols = layout.cols;
    info_.type = decoding ? decoding->type : layout.encoding.type;
    if (const Encoding& stored = layout.encoding;
        !packed && info_.type == Type::f64 &&
        (stored.kind != Encoding::Kind::element || is_integer(stored.type))) {
      const std::int64_t sign = stored.kind == Encoding::Kind::signed_integer ? 0 : 1;
      info_.integers = stored.bytes + sign <= 4 ? Type::i32 : Type::i64;
      info_.integer_bits = static_cast<int>(8 * stored.bytes);
    }
    info_.column_major = layout.column_major != matrix_.copy_is_transposed;
    info_.file = file.id();
    info_.file_bytes = layout.rows * layout.cols * layout.encoding.bytes;
    info_.axes = matrix_.axes;
    info_.notes = matrix_.notes;
    info_.label_digests = matrix_.label_digests;
  }

  [[nodiscard]] const SourceInfo& info() const final { return info_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const final {
    if (dst.empty()) return;
    prepare([] {});
    DenseLayout layout = matrix_.layout;
    layout.column_major = info_.column_major;
    if (!matrix_.decoding) return reader(layout)(dst, row, col);
    DenseLayout bits = layout;
    bits.encoding = undecoded(layout.encoding);
    read_decoded(reader(bits), layout, *matrix_.decoding, dst, row, col);
  }

  [[nodiscard]] std::string identity() const final {
    return fmt::format("{} x {} {} in {}{}{}{}", info_.rows, info_.cols,
                       describe(matrix_.layout.encoding), input().open().identity(),
                       matrix_.reading.empty() ? "" : ", ", matrix_.reading,
                       matrix_.decoding ? ", decoded as its attributes say" : "");
  }

  void check_unchanged() const final { input().check_unchanged(); }

  // One of many shards has its place in their shared copy already.
  [[nodiscard]] SourcePtr cut(const Window& window) const final {
    return matrix_.cut && !matrix_.store ? matrix_.cut(window) : nullptr;
  }

  [[nodiscard]] SourcePtr in_form(Form form) const final {
    return matrix_.in_form ? matrix_.in_form(form) : nullptr;
  }

  [[nodiscard]] std::vector<std::string> labels(Axis axis) const final {
    std::vector<std::string> labels;
    if (matrix_.labels) input().while_unchanged([&] { labels = matrix_.labels(axis); });
    return labels;
  }

 protected:
  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  [[nodiscard]] const InputFile& input() const { return *matrix_.input; }
  void set_file_bytes(std::int64_t all, std::int64_t line = 0) {
    info_.file_bytes = all;
    info_.line_bytes = line;
  }

 private:
  // Of the stored numbers, for the calling thread, once they have been prepared.
  [[nodiscard]] virtual ReadBlock reader(DenseLayout layout) const = 0;

  Matrix matrix_;
  SourceInfo info_;
};

class StoredSource final : public ArraySource {
 public:
  StoredSource(File file, Matrix described, Validate validate)
      : ArraySource(file, std::move(described)), validate_(std::move(validate)) {
    dense_source(std::move(file), matrix().layout);  // Throws if the file is cut short.
  }

  void prepare(const Poll& poll) const override {
    const std::scoped_lock lock(mutex_);
    if (!validate_) return;
    input().while_unchanged([&] { validate_(poll); });
    validate_ = nullptr;
  }

 private:
  [[nodiscard]] ReadBlock reader(DenseLayout layout) const override {
    return dense_reader(input().open(), layout);
  }

  mutable std::mutex mutex_;
  mutable Validate validate_;
};

class UnpackedSource final : public ArraySource {
 public:
  UnpackedSource(const File& file, Matrix described, Unpack unpack)
      : ArraySource(file, std::move(described)),
        bytes_(matrix().layout.offset + info().file_bytes),
        unpack_(std::move(unpack)) {}

  UnpackedSource(const File& file, Matrix described, Temporary copy, const Encoding& stored)
      : ArraySource(file, std::move(described)), bytes_(copy.file().size()), encoding_(stored) {
    check_unchanged();
    keep(std::move(copy));
  }

  void prepare(const Poll& poll) const override {
    const std::scoped_lock lock(mutex_);
    if (!unpack_) return;
    input().while_unchanged([&] { keep(unpack_(room_, poll)); });
    unpack_ = nullptr;
  }

  [[nodiscard]] std::int64_t fit(const Room& room) const override {
    const std::scoped_lock lock(mutex_);
    room_ = room;
    const bool fits = bytes_ <= room.copy;
    if (store_ && !fits) store_->move_to_disk();
    return fits && (!store_ || store_->is_in_ram()) ? bytes_ : 0;
  }

 private:
  [[nodiscard]] ReadBlock reader(DenseLayout layout) const override {
    layout.offset += offset_;
    layout.encoding = encoding_.value_or(layout.encoding);
    return dense_reader(store_->open(info().name), layout);
  }

  void keep(Temporary copy) const {
    if (matrix().store) return store_->put(copy, offset_);
    store_ = std::make_shared<CopyStore>(std::move(copy));
  }

  std::int64_t bytes_;
  std::optional<Encoding> encoding_;  // The copy's, if it is not the layout's.
  mutable std::shared_ptr<CopyStore> store_ = matrix().store;  // The shards', or else its own.
  std::int64_t offset_ = store_ ? store_->reserve(bytes_) : 0;
  mutable std::mutex mutex_;
  mutable Unpack unpack_;  // Until it has been called.
  mutable Room room_;
};

class ComputedSource final : public ArraySource {
 public:
  ComputedSource(const File& file, Matrix matrix, SourcePtr entries)
      : ArraySource(file, std::move(matrix)), entries_(std::move(entries)) {
    set_file_bytes(entries_->info().file_bytes, entries_->info().line_bytes);
  }

  void prepare(const Poll& poll) const override { entries_->prepare(poll); }
  [[nodiscard]] std::int64_t fit(const Room& room) const override { return entries_->fit(room); }

 private:
  [[nodiscard]] ReadBlock reader(DenseLayout /*layout*/) const override {
    return std::bind_front(&Source::read, entries_.get());
  }

  SourcePtr entries_;
};

class FetchedSource final : public ArraySource {
 public:
  FetchedSource(const File& file, Matrix matrix, OpenLines open)
      : ArraySource(file, std::move(matrix)), open_(std::move(open)) {}

 private:
  [[nodiscard]] ReadBlock reader(DenseLayout layout) const override {
    return [layout, read = open_(input().open())](const View& dst, std::int64_t row,
                                                  std::int64_t col) {
      const View lines = layout.column_major ? dst.transposed() : dst;
      if (layout.column_major) std::swap(row, col);
      const Type type = layout.encoding.type;
      if (has_plain_rows(lines, type) && lines.row_stride >= lines.cols) {
        return read(lines, row, col);
      }
      for_each_scratch_tile(lines, type,
                            [&](const View& tile, std::int64_t top, std::int64_t left) {
                              read(tile, row + top, col + left);
                              convert(lines.block(top, left, tile.rows, tile.cols), tile);
                            });
    };
  }

  OpenLines open_;
};

}  // namespace

SourcePtr stored_source(File file, Matrix matrix, Validate validate) {
  return std::make_shared<StoredSource>(std::move(file), std::move(matrix), std::move(validate));
}

SourcePtr unpacked_source(const File& file, Matrix matrix, Unpack unpack) {
  return std::make_shared<UnpackedSource>(file, std::move(matrix), std::move(unpack));
}

SourcePtr unpacked_source(const File& file, Matrix matrix, Temporary copy, const Encoding& stored) {
  return std::make_shared<UnpackedSource>(file, std::move(matrix), std::move(copy), stored);
}

SourcePtr computed_source(const File& file, Matrix matrix, SourcePtr entries) {
  matrix.cut = std::bind_front(&Source::cut, entries);
  return std::make_shared<ComputedSource>(file, std::move(matrix), std::move(entries));
}

SourcePtr fetched_source(const File& file, Matrix matrix, OpenLines open) {
  return std::make_shared<FetchedSource>(file, std::move(matrix), std::move(open));
}

}  // namespace mm
