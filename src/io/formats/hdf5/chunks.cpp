#include "io/formats/hdf5/chunks.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace mm::hdf5 {
namespace {

constexpr std::int64_t most_chunks = 1 << 20;
constexpr std::int64_t page_bytes = 4096;
constexpr std::int64_t scratch_bytes = 128 << 10;

class Chunks {
 public:
  Chunks(std::int64_t file_bytes, const Storage& storage)
      : file_bytes_(file_bytes),
        axes_(storage.axes),
        first_axis_(storage.first_axis),
        entry_bytes_(static_cast<std::int64_t>(storage.entry_bytes)),
        height_(static_cast<std::int64_t>(storage.chunk[0])),
        width_(static_cast<std::int64_t>(storage.chunk[1])) {}

  // Whether each chunk of a dataset with these sizes was found, whole.
  bool list([[maybe_unused]] hid_t set, std::int64_t lines, std::int64_t length) {
    if (lines == 0 || length == 0 || bytes() < page_bytes) return false;
    down_ = (lines - 1) / height_ + 1;
    across_ = (length - 1) / width_ + 1;
    if (down_ > std::min(most_chunks, file_bytes_ / bytes()) / across_) return false;
    offsets_.assign(down_ * across_, -1);
#if H5_VERSION_GE(1, 14, 6)  // Some earlier versions leave a user block out of the addresses.
    const auto visit = [](const hsize_t* start, unsigned, haddr_t address, hsize_t size,
                          void* self) {
      return static_cast<Chunks*>(self)->place(start, address, size) ? H5_ITER_CONT : H5_ITER_ERROR;
    };
    if (H5Dchunk_iter(set, H5P_DEFAULT, visit, this) < 0) return false;
#endif
    return std::ranges::min(offsets_) >= 0;
  }

  bool place(const hsize_t* coordinates, haddr_t address, hsize_t size) {
    Pair start{};
    std::copy_n(coordinates, axes_, start.begin() + first_axis_);
    const hsize_t row = start[0] / height_;
    const hsize_t col = start[1] / width_;
    if (std::cmp_greater_equal(row, down_) || std::cmp_greater_equal(col, across_) ||
        std::cmp_not_equal(size, bytes()) || std::cmp_greater(address, file_bytes_ - bytes())) {
      return false;
    }
    offsets_[row * across_ + col] = static_cast<std::int64_t>(address);
    return true;
  }

  void read(const File& file, const View& dst, std::int64_t line, std::int64_t position) const {
    for (std::int64_t top = 0, rows = 0; top < dst.rows; top += rows) {
      const auto [row, first_line] = std::div(line + top, height_);
      rows = std::min(height_ - first_line, dst.rows - top);
      for (std::int64_t left = 0, cols = 0; left < dst.cols; left += cols) {
        const auto [col, first] = std::div(position + left, width_);
        cols = std::min(width_ - first, dst.cols - left);
        read_part(file, dst.block(top, left, rows, cols),
                  offsets_[row * across_ + col] + (first_line * width_ + first) * entry_bytes_);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t bytes() const { return height_ * width_ * entry_bytes_; }

  // From one chunk. Long lines are read into place, and short ones many at a time.
  void read_part(const File& file, const View& dst, std::int64_t offset) const {
    const std::int64_t pitch = width_ * entry_bytes_;
    const std::int64_t wanted = dst.cols * entry_bytes_;
    const auto target = [&](std::int64_t i) {
      return static_cast<char*>(dst.data) + i * dst.row_stride * entry_bytes_;
    };
    if (dst.cols == width_ && dst.row_stride == width_)
      return file.read(dst.data, dst.rows * pitch, offset);
    if (pitch >= 4 * page_bytes) {
      for (std::int64_t i = 0; i < dst.rows; ++i) file.read(target(i), wanted, offset + i * pitch);
      return;
    }
    alignas(64) std::array<char, scratch_bytes> scratch;
    const std::int64_t step = std::ssize(scratch) / pitch;
    for (std::int64_t top = 0; top < dst.rows; top += step) {
      const std::int64_t rows = std::min(step, dst.rows - top);
      file.read(scratch.data(), (rows - 1) * pitch + wanted, offset + top * pitch);
      for (std::int64_t i = 0; i < rows; ++i)
        std::memcpy(target(top + i), &scratch[i * pitch], wanted);
    }
  }

  std::int64_t file_bytes_;
  int axes_;
  int first_axis_;
  std::int64_t entry_bytes_;
  std::int64_t height_;  // Lines in a chunk.
  std::int64_t width_;   // Entries in each.
  std::int64_t down_ = 0;
  std::int64_t across_ = 0;
  std::vector<std::int64_t> offsets_;  // Of down_ x across_ chunks, by rows.
};

}  // namespace

OpenLines chunk_reader(const File& file, hid_t set, const Storage& storage) {
  const auto chunks = std::make_shared<Chunks>(file.size(), storage);
  if (!chunks->list(set, static_cast<std::int64_t>(storage.sizes[0]),
                    static_cast<std::int64_t>(storage.sizes[1]))) {
    return nullptr;
  }
  return [chunks](File opened) -> ReadLines {
    return [chunks, file = std::make_shared<File>(std::move(opened))](
               const View& dst, auto... start) { chunks->read(*file, dst, start...); };
  };
}

}  // namespace mm::hdf5
