// An HDF5 result is one contiguous dataset at the end of the file. The library lays out a file of
// that shape whose entries are a hole, and what comes before them is the dense writer's header.
#include <unistd.h>

#include "core/checked.hpp"
#include "core/error.hpp"
#include "io/arrays/array.hpp"
#include "io/formats/hdf5/library.hpp"
#include "io/formats/hdf5/write.hpp"

namespace mm {
namespace {

using hdf5::Id;

// Returns the offset of the entries, if there are any.
haddr_t lay_out(const std::string& path, const std::vector<std::int64_t>& shape, hid_t type,
                std::string_view name) {
  const auto check = [&](std::int64_t result) {
    hdf5::check(result, MATMILL_IO_ERROR, "lay out", name);
  };
  // Without times, a run that resumes writes the same header.
  const Id creation(H5Pcreate(H5P_FILE_CREATE));
  check(H5Pset_obj_track_times(creation, false));
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  // HDF5 2 would choose a newer format, and so another header than an unfinished result has.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST));
  check(H5Pset_alignment(access, 4096, 4096));
  const Id file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access));
  check(file);

  const Id layout(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_obj_track_times(layout, false));
  check(H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY));
  check(H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER));
  const std::vector<hsize_t> sizes(shape.begin(), shape.end());
  const Id space(H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
  const Id set(H5Dcreate2(file, result_member, type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
  check(set);
  check(H5Fflush(file, H5F_SCOPE_LOCAL));
  return H5Dget_offset(set);
}

bool has_notes(hid_t object) {
  return H5Aget_num_attrs(object) != 0 || H5Oget_comment(object, nullptr, 0) > 0;
}

// No other writer asks for both of these unless its user does.
bool has_own_layout(hid_t set) {
  const Id layout(H5Dget_create_plist(set));
  H5D_alloc_time_t allocation{};
  H5D_fill_time_t filling{};
  return H5Pget_layout(layout) == H5D_CONTIGUOUS && H5Pget_alloc_time(layout, &allocation) >= 0 &&
         H5Pget_fill_time(layout, &filling) >= 0 && allocation == H5D_ALLOC_TIME_EARLY &&
         filling == H5D_FILL_TIME_NEVER;
}

}  // namespace

// One that cannot be opened may be damaged, or locked by a program that is adding to it.
bool is_hdf5_result(const File& file) {
  if (file.text(4, 0) != "\x89HDF") return false;  // A user block, too, is the user's.
  const hdf5::Lock lock;
  const Id opened(H5Fopen(file.path().c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  const Id root(H5Gopen2(opened, "/", H5P_DEFAULT));
  H5G_info_t group{};
  if (H5Gget_info(root, &group) < 0 || group.nlinks > 1 || has_notes(root)) return false;
  if (group.nlinks == 0) return true;
  H5L_info_t link{};
  if (H5Lget_info(root, result_member, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD) {
    return false;
  }
  const Id set(H5Dopen2(root, result_member, H5P_DEFAULT));
  return has_own_layout(set) && !has_notes(set);
}

std::unique_ptr<Writer> create_hdf5(const Destination& destination, std::int64_t rows,
                                    std::int64_t cols, Type type) {
  std::string header;
  {
    const hdf5::Lock lock;
    const Id stored = hdf5::type_of(element_encoding(type));
    if (stored < 0) {
      fail(MATMILL_INVALID_ARGUMENT, "{} cannot hold {}, which HDF5 lacks; use .safetensors",
           destination.path, name(type));
    }
    std::string path;
    const File model = named_temporary("header of " + destination.path, path);
    const std::unique_ptr<const char, int (*)(const char*)> removal(path.c_str(), unlink);
    const haddr_t offset =
        lay_out(path, shape_of(destination, rows, cols), stored, destination.path);
    const std::int64_t bytes = checked_product({rows, cols, size_of(type)}).value_or(-1);
    if (bytes != 0 && offset + bytes != static_cast<haddr_t>(model.size())) {
      fail(MATMILL_INTERNAL_ERROR, "HDF5 did not put the entries of {} last", destination.path);
    }
    header = model.text(model.size() - bytes, 0);
  }
  return dense_writer(destination, header, rows, cols, type);
}

}  // namespace mm
