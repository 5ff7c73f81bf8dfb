// HDF5, and the formats that are made of it: MATLAB 7.3, netCDF-4, JLD and AnnData. A contiguous
// dataset and plain chunks are read where they lie, and compressed chunks are unpacked once.
#include <array>

#include "core/error.hpp"
#include "io/arrays/sparse.hpp"
#include "io/formats/hdf5/anndata.hpp"
#include "io/formats/hdf5/catalogue.hpp"
#include "io/formats/hdf5/chunks.hpp"
#include "io/formats/hdf5/dataset.hpp"
#include "io/formats/hdf5/decoding.hpp"
#include "io/formats/hdf5/lzf.hpp"
#include "io/formats/hdf5/write.hpp"
#include "io/formats/module.hpp"

namespace mm {
namespace {

using hdf5::Dataset;
using hdf5::Id;
using hdf5::Storage;

constexpr hsize_t max_chunk_bytes = hsize_t{1} << 30U;

void check_storage(hid_t creation, const std::string& name) {
  // The library reads zeros for a part whose file has gone.
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} keeps its entries in other files; name those, with rows:GLOB if there are several",
         name);
  }
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    std::array<char, 32> filter_name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, index, nullptr, nullptr, nullptr,
                                               filter_name.size(), filter_name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    fail(MATMILL_INVALID_ARGUMENT,
         "{} needs the HDF5 filter {} ({:?}); set HDF5_PLUGIN_PATH to its plug-in, or save the "
         "matrix with gzip or no compression",
         name, filter, std::string_view(filter_name.data()));
  }
}

Storage storage_of(hid_t creation, const std::string& member, const Matrix& matrix) {
  const DenseLayout& layout = matrix.layout;
  Storage storage{member,
                  matrix.name,
                  matrix.axes,
                  static_cast<hsize_t>(layout.encoding.bytes),
                  {static_cast<hsize_t>(layout.column_major ? layout.cols : layout.rows),
                   static_cast<hsize_t>(layout.column_major ? layout.rows : layout.cols)},
                  {1, 1},
                  H5Pget_layout(creation) == H5D_CHUNKED};
  hdf5::Pair& chunk = storage.chunk;
  if (storage.is_chunked) H5Pget_chunk(creation, 2, chunk.data());
  if (chunk[0] == 0 || chunk[1] == 0 ||
      chunk[0] > max_chunk_bytes / storage.entry_bytes / chunk[1]) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has chunks of {} x {}, but the limit is {} bytes; save it with smaller ones",
         matrix.name, chunk[0], chunk[1], max_chunk_bytes);
  }
  if (storage.first_axis == 1) std::swap(chunk[0], chunk[1]);
  return storage;
}

SourcePtr unpacked_chunks(const File& file, Matrix matrix, const Storage& storage) {
  matrix.copy_is_transposed = storage.unpacks_transposed();
  const Unpack unpack = [input = matrix.input, storage](const Room& room, const Poll& poll) {
    return Dataset(input->open(), storage).unpack(room, poll);
  };
  return unpacked_source(file, std::move(matrix), unpack);
}

// Its copy starts where a chunk does, so that each is still unpacked once.
SourcePtr unpacked_window(Matrix matrix, Storage storage, const Window& window) {
  DenseLayout& layout = matrix.layout;
  const auto in_file_order = [by_columns = layout.column_major](const Window& any) {
    return by_columns ? any.transposed() : any;
  };
  const Window lines = in_file_order(window);
  const Window within{lines.row % static_cast<std::int64_t>(storage.chunk[0]),
                      lines.col % static_cast<std::int64_t>(storage.chunk[1]), lines.rows,
                      lines.cols};
  const auto pair = [](hsize_t line, hsize_t position) { return hdf5::Pair{line, position}; };
  storage.origin = pair(lines.row - within.row, lines.col - within.col);
  storage.sizes = pair(within.row + within.rows, within.col + within.cols);
  const Window wanted = in_file_order(within);
  layout.rows = wanted.row + wanted.rows;
  layout.cols = wanted.col + wanted.cols;
  matrix.labels = nullptr;
  const File file = matrix.input->open();
  return window_source(unpacked_chunks(file, std::move(matrix), storage), wanted);
}

SourcePtr source_of(File file, hid_t set, const std::string& member, Matrix matrix) {
  DenseLayout& layout = matrix.layout;
  const Id creation(H5Dget_create_plist(set));
  check_storage(creation, matrix.name);
  const haddr_t offset = H5Dget_offset(set);
  if (offset <= INT64_MAX && H5Dget_storage_size(set) > 0) {
    layout.offset = static_cast<std::int64_t>(offset);
    return stored_source(std::move(file), std::move(matrix));
  }
  const Storage storage = storage_of(creation, member, matrix);
  if (H5Pget_nfilters(creation) != 0 || layout.encoding.kind != Encoding::Kind::element ||
      layout.encoding.big_endian) {
    matrix.cut = std::bind_front(unpacked_window, matrix, storage);
    return unpacked_chunks(file, std::move(matrix), storage);
  }
  if (OpenLines open = hdf5::chunk_reader(file, set, storage)) {
    return fetched_source(file, std::move(matrix), std::move(open));
  }
  return fetched_source(file, std::move(matrix), [storage](const File& opened) -> ReadLines {
    return std::bind_front(&Dataset::read, std::make_shared<Dataset>(opened, storage));
  });
}

SourcePtr open_hdf5(File file, const FileOptions& options) {
  const hdf5::Lock lock;
  hdf5::register_lzf();
  const Id root = hdf5::open_file(file);
  auto [array, matrix] = hdf5::find_member(file, root, options);
  hdf5::label_anndata(root, array.member, options, matrix);
  if (H5Iget_type(hdf5::open_object(root, array.member + "/.")) == H5I_GROUP) {
    const auto part = [&, group = array.member](const char* name) {
      FileOptions own;
      own.member = fmt::format("{}/{}", group, name);
      own.store = options.store;
      return open_hdf5(file.duplicate(file.path()), own);
    };
    return compressed_source(file, std::move(matrix),
                             {part("indptr"), part("indices"), part("data")});
  }
  const Id set(H5Dopen2(root, array.member.c_str(), H5P_DEFAULT));
  hdf5::check_read(set, matrix.name);
  // The attributes speak of integers, not of the floats whose bits the operand says those are.
  if (matrix.layout.encoding.type == array.encoding.value().type) {
    hdf5::apply_attributes(root, set, options, matrix);
  }
  return source_of(std::move(file), set, array.member, std::move(matrix));
}

const ModulePart part{"HDF5", {open_hdf5, create_hdf5, is_hdf5_result}};

}  // namespace
}  // namespace mm
