// HDF5, and MATLAB 7.3, which is HDF5 with the axes reversed. A contiguous dataset and plain chunks
// are read where they lie, and compressed chunks are unpacked once.
#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "io/module/formats.hpp"
#include "io/module/hdf5_chunks.hpp"
#include "io/module/hdf5_library.hpp"

namespace mm {
namespace {

using hdf5::Id;
using Pair = std::array<hsize_t, 2>;

constexpr std::int64_t max_links = 100'000;
constexpr int max_depth = 32;
constexpr hsize_t max_chunk_bytes = hsize_t{1} << 30U;
constexpr std::size_t cache_bytes = 8 << 20;

void check(std::int64_t result, std::string_view name) {
  hdf5::check(result, MATMILL_INVALID_ARGUMENT, "read", name);
}

bool has(hid_t object, const char* attribute) { return H5Aexists(object, attribute) > 0; }

// Empty if MATLAB did not write the object.
std::string matlab_class(hid_t object) {
  if (!has(object, "MATLAB_class")) return "";
  const Id attribute(H5Aopen(object, "MATLAB_class", H5P_DEFAULT));
  const Id type(H5Aget_type(attribute));
  std::array<char, 256> text{};
  if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0 ||
      H5Tget_size(type) >= text.size() ||
      H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != 1 ||
      H5Aread(attribute, type, text.data()) < 0) {
    return "";
  }
  return text.data();
}

bool is_numeric(std::string_view matlab_class) {
  return matlab_class == "double" || matlab_class == "single" || matlab_class == "logical" ||
         matlab_class.starts_with("int") || matlab_class.starts_with("uint");
}

Array describe_set(hid_t set, bool reversed) {
  Array array;
  const Id space(H5Dget_space(set));
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = std::max(H5Sget_simple_extent_dims(space, sizes.data(), nullptr), 0);
  for (int axis = 0; axis < rank; ++axis) {
    array.shape.push_back(static_cast<std::int64_t>(std::min<hsize_t>(sizes[axis], INT64_MAX)));
  }
  const std::string matlab = matlab_class(set);
  array.column_major = reversed || !matlab.empty();
  if (array.column_major) std::ranges::reverse(array.shape);

  if (!matlab.empty() && !is_numeric(matlab)) {
    array.shape.clear();
    array.unreadable =
        fmt::format("is a MATLAB {:?}; save a matrix, as double() or table2array() gives", matlab);
  } else if (has(set, "MATLAB_empty") || H5Sget_simple_extent_type(space) == H5S_NULL) {
    array.unreadable = "is an empty variable";
  } else if (array.encoding = hdf5::encoding_of(Id(H5Dget_type(set))); !array.encoding) {
    array.unreadable = "has entries that are not numbers that matmill reads; save them as float64";
  }
  return array;
}

// Finds the datasets. A symbolic link is followed only when it is named.
class Catalogue {
 public:
  explicit Catalogue(const File& file)
      : path_(file.path()), matlab_(file.text(10, 0) == "MATLAB 7.3") {}

  std::vector<Array> arrays;

  // `name` is its path from the root.
  void add(hid_t object, const std::string& name, int depth, bool reversed) {
    reversed |= matlab_ || has(object, "OCTAVE_NEW_FORMAT");
    if (H5Iget_type(object) == H5I_DATASET) {
      arrays.push_back(describe_set(object, reversed));
      arrays.back().member = name;
    } else if (has(object, "MATLAB_sparse")) {
      Array& array = arrays.emplace_back();
      array.member = name;
      array.shape = {0, 0};
      array.unreadable = "is a sparse matrix; save full() of it, or write it as Matrix Market";
    } else if (H5Iget_type(object) == H5I_GROUP) {
      add_group(object, name.empty() ? name : name + "/", depth, reversed);
    }
  }

 private:
  void add_group(hid_t group, const std::string& prefix, int depth, bool reversed) {
    H5G_info_t about{};
    check(H5Gget_info(group, &about), path_);
    links_ += static_cast<std::int64_t>(std::min<hsize_t>(about.nlinks, max_links + 1));
    if (depth > max_depth || links_ > max_links) {
      fail(MATMILL_INVALID_ARGUMENT,
           "{0} has more than {1} objects, or groups more than {2} deep; name the matrix, as in "
           "{0}:GROUP/NAME",
           path_, max_links, max_depth);
    }
    std::vector<std::string> names;
    const auto gather = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
      try {
        if (link->type == H5L_TYPE_HARD) static_cast<decltype(names)*>(list)->emplace_back(name);
        return 0;
      } catch (const std::bad_alloc&) {
        return -1;
      }
    };
    check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, gather, &names), path_);
    for (const std::string& name : names) {
      if (name == "#refs#" || name == "#subsystem#") continue;  // The insides of MATLAB's cells.
      const Id object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      check(object, path_);
      add(object, prefix + name, depth + 1, reversed);
    }
  }

  std::string path_;
  bool matlab_;
  std::int64_t links_ = 0;
};

// A dataset with at most two axes, seen as lines of entries.
class Dataset {
 public:
  Dataset(Id set, std::string name, const DenseLayout& layout, int axes)
      : set_(std::move(set)),
        type_(H5Dget_type(set_)),
        name_(std::move(name)),
        axes_(axes),
        entry_bytes_(layout.encoding.bytes),
        sizes_{static_cast<hsize_t>(layout.column_major ? layout.cols : layout.rows),
               static_cast<hsize_t>(layout.column_major ? layout.rows : layout.cols)} {}

  // Entries as they are stored, into lines that are `pitch` apart.
  void read(void* data, hsize_t pitch, Pair start, Pair count) const {
    const hdf5::Lock lock;
    const Id from(H5Dget_space(set_));
    const Pair whole{count[0], pitch};
    const Id to(H5Screate_simple(2, whole.data(), nullptr));
    select(to, Pair{}.data(), count.data());
    if (axes_ > 0) select(from, start.data() + first_axis(), count.data() + first_axis());
    check(H5Dread(set_, type_, to, from, H5P_DEFAULT, data), name_);
  }

  // Goes by windows of whole chunks, so that each is unpacked once.
  [[nodiscard]] Temporary unpack(Pair chunk, const Room& room, const Poll& poll) const {
    Temporary copy(name_, static_cast<std::int64_t>(sizes_[0] * sizes_[1] * entry_bytes_),
                   room.copy);
    if (sizes_[0] == 0 || sizes_[1] == 0) return copy;
    if (first_axis() == 1) std::swap(chunk[0], chunk[1]);
    const hsize_t window_bytes = std::clamp<std::int64_t>(room.buffers, 64 << 10, 4 << 20);
    Pair window{std::min(chunk[0], sizes_[0]), std::min(chunk[1], sizes_[1])};
    for (const int axis : {1, 0}) {
      const hsize_t more = window_bytes / (window[0] * window[1] * entry_bytes_);
      window[axis] = std::min(window[axis] * std::max<hsize_t>(more, 1), sizes_[axis]);
    }
    std::vector<char> buffer(window[0] * window[1] * entry_bytes_);
    for (hsize_t top = 0; top < sizes_[0]; top += window[0]) {
      for (hsize_t left = 0; left < sizes_[1]; left += window[1], poll()) {
        const Pair count{std::min(window[0], sizes_[0] - top),
                         std::min(window[1], sizes_[1] - left)};
        read(buffer.data(), count[1], {top, left}, count);
        const hsize_t step = count[1] == sizes_[1] ? count[0] : 1;
        for (hsize_t line = 0; line < count[0]; line += step) {
          copy.file().write(&buffer[line * count[1] * entry_bytes_], step * count[1] * entry_bytes_,
                            ((top + line) * sizes_[1] + left) * entry_bytes_);
        }
      }
    }
    return copy;
  }

 private:
  // The first of the two that is the file's. A vector is one line, or lines of one entry.
  [[nodiscard]] int first_axis() const { return axes_ == 1 && sizes_[0] == 1 ? 1 : 0; }

  void select(hid_t space, const hsize_t* start, const hsize_t* count) const {
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, nullptr, count, nullptr), name_);
  }

  Id set_;
  Id type_;
  std::string name_;
  int axes_;
  hsize_t entry_bytes_;
  Pair sizes_;
};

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

// A chunk that the cache cannot take is read a line at a time, which is slow if lines are short.
Id open_set(hid_t root, const Array& array, const std::string& name, std::size_t cached_chunks) {
  const Id access(H5Pcreate(H5P_DATASET_ACCESS));
  H5Pset_chunk_cache(access, cached_chunks, cache_bytes, 1);
  Id set(H5Dopen2(root, array.member.c_str(), access));
  check(set, name);
  return set;
}

SourcePtr source_of(File file, hid_t root, const Array& array, Matrix matrix) {
  DenseLayout& layout = matrix.layout;
  const Id creation(H5Dget_create_plist(open_set(root, array, matrix.name, 1)));
  check_storage(creation, matrix.name);
  const bool plain = H5Pget_nfilters(creation) == 0 &&
                     layout.encoding.kind == Encoding::Kind::element && !layout.encoding.big_endian;
  // Unpacking never comes back to a chunk.
  Id set = open_set(root, array, matrix.name, plain ? 10007 : 1);

  const haddr_t offset = H5Dget_offset(set);
  if (offset <= INT64_MAX && H5Dget_storage_size(set) > 0) {
    layout.offset = static_cast<std::int64_t>(offset);
    return stored_source(std::move(file), std::move(matrix));
  }
  Pair chunk{1, 1};
  if (H5Pget_layout(creation) == H5D_CHUNKED) H5Pget_chunk(creation, 2, chunk.data());
  if (chunk[0] == 0 || chunk[1] == 0 ||
      chunk[0] > max_chunk_bytes / layout.encoding.bytes / chunk[1]) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has chunks of {} x {}, but the limit is {} bytes; save it with smaller ones",
         matrix.name, chunk[0], chunk[1], max_chunk_bytes);
  }
  if (plain && array.shape.size() == 2) {
    if (ReadLines read = hdf5::chunk_reader(file, set, layout, chunk)) {
      return fetched_source(file, std::move(matrix), std::move(read));
    }
  }
  const auto dataset = std::make_shared<Dataset>(std::move(set), matrix.name, layout, matrix.axes);
  if (!plain) {
    return unpacked_source(file, std::move(matrix),
                           [dataset, chunk](const Room& room, const Poll& poll) {
                             return dataset->unpack(chunk, room, poll);
                           });
  }
  return fetched_source(
      file, std::move(matrix), [dataset](const View& dst, hsize_t line, hsize_t position) {
        dataset->read(dst.data, dst.row_stride, {line, position},
                      {static_cast<hsize_t>(dst.rows), static_cast<hsize_t>(dst.cols)});
      });
}

}  // namespace

SourcePtr open_hdf5(File file, const FileOptions& options) {
  const hdf5::Lock lock;
  const Id root(H5Fopen(file.path().c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  check(root, file.path());

  // Offsets would be another file's, if a link were allowed to lead there.
  const Id links(H5Pcreate(H5P_LINK_ACCESS));
  const auto refuse = [](auto...) -> herr_t { return -1; };
  H5Pset_elink_cb(links, refuse, nullptr);
  const auto open = [&](const std::string& name) { return Id(H5Oopen(root, name.c_str(), links)); };

  Catalogue catalogue(file);
  FileOptions wanted = options;
  if (const Id named = open(options.member.value_or("")); named >= 0) {
    const std::string& name = *options.member;
    const Id parent = open(name.substr(0, name.rfind('/') + 1) + ".");
    catalogue.add(named, name, 0, has(parent, "OCTAVE_NEW_FORMAT"));
    if (H5Iget_type(named) == H5I_GROUP) wanted.member.reset();
  } else {
    catalogue.add(open("/"), "", 0, false);
  }
  const Array& array = choose_member(file, catalogue.arrays, wanted);
  Matrix matrix = member_of(file, array, catalogue.arrays.size(), wanted,
                            array.column_major ? "MATLAB 7.3" : "HDF5");
  return source_of(std::move(file), root, array, std::move(matrix));
}

}  // namespace mm
