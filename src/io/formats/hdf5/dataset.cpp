#include "io/formats/hdf5/dataset.hpp"

#include <algorithm>
#include <vector>

#include "core/convert.hpp"
#include "io/tiles.hpp"

namespace mm::hdf5 {
namespace {

// The library takes several kilobytes for each chunk that one call touches.
constexpr hsize_t most_chunks_at_once = 64;
// It counts the chunk index by its size in the file, which is a tenth of that in memory.
constexpr std::size_t index_cache_bytes = 32 << 10;
constexpr std::size_t chunk_cache_bytes = 1 << 20;

Id open_set(const File& file, const Storage& storage) {
  const Lock lock;
  const Id root = open_file(file, index_cache_bytes);
  // A chunk that the cache cannot take is read a line at a time, which is slow if lines are short.
  // No read comes back to a chunk, so one slot is enough.
  const Id access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access, 1, chunk_cache_bytes, 1);
  Id set(H5Dopen2(root, storage.member.c_str(), access));
  check_read(set, storage.name);
  return set;
}

// A type whose copies keep every bit.
Type carrier_of(hsize_t bytes) {
  switch (bytes) {
    case 1: return Type::i8;
    case 2: return Type::f16;
    case 4: return Type::i32;
    case 8: return Type::i64;
    default: return Type::c128;
  }
}

// Into a matrix with rows of `length` entries, from its entry number `first` on.
void write_block(const File& file, const View& block, std::int64_t first, std::int64_t length) {
  if (!has_plain_rows(block, block.type)) {
    for_each_scratch_tile(block, block.type,
                          [&](const View& tile, std::int64_t top, std::int64_t left) {
                            convert(tile, block.block(top, left, tile.rows, tile.cols));
                            write_block(file, tile, first + top * length + left, length);
                          });
    return;
  }
  const std::int64_t bytes = size_of(block.type);
  const std::int64_t step = block.cols == length && block.row_stride == length ? block.rows : 1;
  for (std::int64_t i = 0; i < block.rows; i += step) {
    file.write(block.address(i, 0), step * block.cols * bytes, (first + i * length) * bytes);
  }
}

// As many whole chunks as take up `bytes`, and at least one. It grows along `axis` first.
Pair window_of(const Storage& storage, hsize_t bytes, int axis) {
  const Pair& sizes = storage.sizes;
  Pair window{std::min(storage.chunk[0], sizes[0]), std::min(storage.chunk[1], sizes[1])};
  for (const int along : {axis, 1 - axis}) {
    const hsize_t more = bytes / (window[0] * window[1] * storage.entry_bytes);
    window[along] = std::min(window[along] * std::max<hsize_t>(more, 1), sizes[along]);
  }
  return window;
}

// Calls visit(part, start) for the parts into which a grid of `cell` cuts a view that lies at
// `origin`.
template <class Visit>
void for_each_part(const View& view, Pair origin, Pair cell, Visit visit) {
  const auto extent = [&](int axis, std::int64_t done, std::int64_t all) {
    const hsize_t to_edge = cell[axis] - (origin[axis] + done) % cell[axis];
    return static_cast<std::int64_t>(std::min<hsize_t>(to_edge, all - done));
  };
  for (std::int64_t top = 0; top < view.rows; top += extent(0, top, view.rows)) {
    for (std::int64_t left = 0; left < view.cols; left += extent(1, left, view.cols)) {
      visit(view.block(top, left, extent(0, top, view.rows), extent(1, left, view.cols)),
            Pair{origin[0] + top, origin[1] + left});
    }
  }
}

}  // namespace

bool Storage::unpacks_transposed() const {
  if (sizes[0] == 0 || sizes[1] == 0) return false;
  const Pair window = window_of(*this, 1 << 20, 1);
  return window[1] < sizes[1] && window[1] < window[0] && window[1] * entry_bytes < 4096;
}

Dataset::Dataset(const File& file, Storage storage)
    : storage_(std::move(storage)), set_(open_set(file, storage_)) {}

void Dataset::read(const View& dst, hsize_t line, hsize_t position) const {
  if (!storage_.is_chunked) return read_at_once(dst, {line, position});
  const Pair& chunk = storage_.chunk;
  const hsize_t across = std::min((storage_.sizes[1] - 1) / chunk[1] + 1, most_chunks_at_once);
  for_each_part(dst, {line, position}, {most_chunks_at_once / across * chunk[0], across * chunk[1]},
                std::bind_front(&Dataset::read_at_once, this));
}

void Dataset::read_at_once(const View& dst, Pair start) const {
  const Lock lock;
  const Pair count{static_cast<hsize_t>(dst.rows), static_cast<hsize_t>(dst.cols)};
  const auto select = [&](hid_t space, const Pair& from, int axis) {
    check_read(
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &from[axis], nullptr, &count[axis], nullptr),
        storage_.name);
  };
  const Id from(H5Dget_space(set_));
  const Pair whole{count[0], static_cast<hsize_t>(dst.row_stride)};
  // Between spaces with different numbers of axes, HDF5 maps chunks an entry at a time.
  const bool flat = storage_.axes == 1 && (storage_.first_axis == 1 || dst.row_stride == 1);
  const Id to(flat ? H5Screate_simple(1, &count[storage_.first_axis], nullptr)
                   : H5Screate_simple(2, whole.data(), nullptr));
  if (!flat) select(to, {}, 0);
  if (storage_.axes > 0) select(from, start, storage_.first_axis);
  check_read(H5Dread(set_, Id(H5Dget_type(set_)), to, from, H5P_DEFAULT, dst.data), storage_.name);
}

Temporary Dataset::unpack(const Room& room, const Poll& poll) const {
  const Type type = carrier_of(storage_.entry_bytes);
  const auto lines = static_cast<std::int64_t>(storage_.sizes[0]);
  const auto length = static_cast<std::int64_t>(storage_.sizes[1]);
  Temporary copy(storage_.name, lines * length * size_of(type), room.copy);
  if (lines == 0 || length == 0) return copy;

  const bool transposed = storage_.unpacks_transposed();
  const Pair window = window_of(storage_, std::clamp<std::int64_t>(room.buffers, 64 << 10, 4 << 20),
                                transposed ? 0 : 1);
  std::vector<char> buffer(window[0] * window[1] * storage_.entry_bytes);
  const auto height = static_cast<std::int64_t>(window[0]);
  const auto width = static_cast<std::int64_t>(window[1]);
  for (std::int64_t top = 0; top < lines; top += height) {
    for (std::int64_t left = 0; left < length; left += width, poll()) {
      const std::int64_t cols = std::min(width, length - left);
      const View part =
          View::row_major(buffer.data(), type, std::min(height, lines - top), cols, cols);
      read(part, storage_.origin[0] + top, storage_.origin[1] + left);
      if (transposed) {
        write_block(copy.file(), part.transposed(), left * lines + top, lines);
      } else {
        write_block(copy.file(), part, top * length + left, length);
      }
    }
  }
  return copy;
}

}  // namespace mm::hdf5
