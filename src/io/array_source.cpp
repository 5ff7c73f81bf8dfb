// The sources that array.hpp declares. They differ only in how they come by the entries.
#include <mutex>
#include <utility>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/array.hpp"
#include "io/tiles.hpp"

namespace mm {
namespace {

class ArraySource : public Source {
 public:
  ArraySource(const File& file, Matrix matrix) : matrix_(std::move(matrix)) {
    const DenseLayout& layout = matrix_.layout;
    info_.name = matrix_.name;
    info_.description = fmt::format("{}, {} by {}", matrix_.format, describe(layout.encoding),
                                    layout.column_major ? "columns" : "rows");
    info_.rows = layout.rows;
    info_.cols = layout.cols;
    info_.type = layout.encoding.type;
    if (const Encoding& stored = layout.encoding; stored.kind != Encoding::Kind::element) {
      const std::int64_t sign = stored.kind == Encoding::Kind::signed_integer ? 0 : 1;
      info_.integers = stored.bytes + sign <= 4 ? Type::i32 : Type::i64;
    }
    info_.column_major = layout.column_major;
    info_.file = file.id();
    info_.file_bytes = layout.rows * layout.cols * layout.encoding.bytes;
    info_.axes = matrix_.axes;
    info_.notes = matrix_.notes;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  [[nodiscard]] std::string identity() const override {
    return fmt::format("{} x {} {} in {}{}{}", info_.rows, info_.cols,
                       describe(matrix_.layout.encoding), file_identity(),
                       matrix_.reading.empty() ? "" : ", ", matrix_.reading);
  }

  [[nodiscard]] std::vector<std::string> labels(Axis axis) const override {
    return matrix_.labels ? matrix_.labels(axis) : std::vector<std::string>();
  }

 protected:
  [[nodiscard]] const DenseLayout& layout() const { return matrix_.layout; }

 private:
  // Of the file in the state whose entries read() gives.
  [[nodiscard]] virtual std::string file_identity() const = 0;

  Matrix matrix_;
  SourceInfo info_;
};

class StoredSource final : public ArraySource {
 public:
  StoredSource(File file, Matrix matrix)
      : ArraySource(file, std::move(matrix)), entries_(dense_source(std::move(file), layout())) {}

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    entries_->read(dst, row, col);
  }

 private:
  [[nodiscard]] std::string file_identity() const override { return entries_->identity(); }

  SourcePtr entries_;
};

class UnpackedSource final : public ArraySource {
 public:
  UnpackedSource(const File& file, Matrix matrix, Unpack unpack)
      : ArraySource(file, std::move(matrix)),
        packed_(std::make_unique<File>(duplicate(file, file.path()))),
        unpack_(std::move(unpack)) {}

  UnpackedSource(const File& file, Matrix matrix, Temporary copy, const Encoding& stored)
      : ArraySource(file, std::move(matrix)), unpacked_identity_(file.identity()) {
    stored_.encoding = stored;
    keep(std::move(copy));
  }

  void prepare(const Poll& poll) const override {
    const std::scoped_lock lock(mutex_);
    if (entries_) return;
    unpacked_identity_ = packed_->identity();
    keep(unpack_(room_, poll));
    packed_.reset();
    unpack_ = nullptr;
  }

  [[nodiscard]] std::int64_t fit(const Room& room) const override {
    const std::scoped_lock lock(mutex_);
    room_ = room;
    if (!entries_) {
      const std::int64_t bytes = stored_.offset + info().file_bytes;
      return bytes <= room.copy ? bytes : 0;
    }
    if (in_ram_ && in_ram_->bytes_in_ram() > room.copy) {
      in_ram_->move_to_disk();
      keep(*std::exchange(in_ram_, std::nullopt));
    }
    return in_ram_ ? in_ram_->bytes_in_ram() : 0;
  }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    prepare([] {});
    entries()->read(dst, row, col);
  }

 private:
  // Once there is a copy, a change to the file changes no entry.
  [[nodiscard]] std::string file_identity() const override {
    const std::scoped_lock lock(mutex_);
    return packed_ ? packed_->identity() : unpacked_identity_;
  }

  void keep(Temporary copy) const {
    entries_ = dense_source(duplicate(copy.file(), info().name), stored_);
    if (copy.bytes_in_ram() > 0) in_ram_ = std::move(copy);
  }

  // Another job may move the copy meanwhile.
  [[nodiscard]] SourcePtr entries() const {
    const std::scoped_lock lock(mutex_);
    return entries_;
  }

  DenseLayout stored_ = layout();
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const File> packed_;
  mutable std::string unpacked_identity_;
  mutable Unpack unpack_;
  mutable Room room_;
  mutable std::optional<Temporary> in_ram_;
  mutable SourcePtr entries_;
};

class FetchedSource final : public ArraySource {
 public:
  FetchedSource(const File& file, Matrix matrix, ReadLines read)
      : ArraySource(file, std::move(matrix)),
        file_(duplicate(file, file.path())),
        read_(std::move(read)) {}

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    if (dst.empty()) return;
    const View lines = info().column_major ? dst.transposed() : dst;
    if (info().column_major) std::swap(row, col);
    const Type type = info().type;
    if (has_plain_rows(lines, type) && lines.row_stride >= lines.cols) {
      return read_(lines, row, col);
    }
    for_each_scratch_tile(lines, type, [&](const View& tile, std::int64_t top, std::int64_t left) {
      read_(tile, row + top, col + left);
      convert(lines.block(top, left, tile.rows, tile.cols), tile);
    });
  }

 private:
  [[nodiscard]] std::string file_identity() const override { return file_.identity(); }

  File file_;
  ReadLines read_;
};

}  // namespace

SourcePtr stored_source(File file, Matrix matrix) {
  return std::make_shared<StoredSource>(std::move(file), std::move(matrix));
}

SourcePtr unpacked_source(const File& file, Matrix matrix, Unpack unpack) {
  return std::make_shared<UnpackedSource>(file, std::move(matrix), std::move(unpack));
}

SourcePtr unpacked_source(const File& file, Matrix matrix, Temporary copy, const Encoding& stored) {
  return std::make_shared<UnpackedSource>(file, std::move(matrix), std::move(copy), stored);
}

SourcePtr fetched_source(const File& file, Matrix matrix, ReadLines read) {
  return std::make_shared<FetchedSource>(file, std::move(matrix), std::move(read));
}

}  // namespace mm
