#include "io/formats/hdf5/anndata.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/formats/hdf5/attributes.hpp"
#include "io/formats/hdf5/catalogue.hpp"

namespace mm::hdf5 {
namespace {

// The index of a DataFrame, if it is strings of any length.
void list_index(hid_t root, const std::string& frame, const std::string& name,
                const TakeLabel& take) {
  constexpr hsize_t batch = 4096;
  std::string path = frame + "/" + text_attribute(open_object(root, frame), "_index");
  if (H5Iget_type(open_object(root, path)) == H5I_GROUP) path += "/values";  // It is nullable.
  const Id set = open_object(root, path);
  const Id type(H5Dget_type(set));
  const Id space(H5Dget_space(set));
  hsize_t count = 0;
  if (H5Tis_variable_str(type) <= 0 || H5Sget_simple_extent_ndims(space) != 1 ||
      H5Dget_storage_size(set) == 0) {
    return;
  }
  H5Sget_simple_extent_dims(space, &count, nullptr);
  for (hsize_t first = 0; first < count; first += batch) {
    const hsize_t some = std::min(batch, count - first);
    std::vector<char*> texts(some);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, nullptr, &some, nullptr);
    check_read(H5Dread(set, type, Id(H5Screate_simple(1, &some, nullptr)), space, H5P_DEFAULT,
                       static_cast<void*>(texts.data())),
               name);
    for (char* text : texts) {
      const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
      take(text != nullptr ? text : "");
    }
  }
}

// The DataFrames whose indices name the member's rows and its columns.
std::array<const char*, 2> frames_of(std::string_view member) {
  if (member.starts_with('/')) member.remove_prefix(1);
  if (member == "X" || member.starts_with("layers/")) return {"obs", "var"};
  if (member == "raw/X") return {"obs", "raw/var"};
  if (member.starts_with("obsm/")) return {"obs", nullptr};
  if (member.starts_with("varm/")) return {"var", nullptr};
  if (member.starts_with("obsp/")) return {"obs", "obs"};
  if (member.starts_with("varp/")) return {"var", "var"};
  return {};
}

}  // namespace

std::string sparse_layout(hid_t object) {
  if (H5Iget_type(object) != H5I_GROUP) return "";
  const std::string type = text_attribute(object, "encoding-type");
  const std::string layout =
      type.ends_with("_matrix") ? type.substr(0, 3) : text_attribute(object, "h5sparse_format");
  return layout == "csr" || layout == "csc" ? layout : "";
}

std::vector<std::int64_t> sparse_shape(hid_t group) {
  std::vector<std::int64_t> shape;
  const auto sides =
      numeric_attribute(group, has_attribute(group, "shape") ? "shape" : "h5sparse_shape");
  for (const long double side : sides.value_or(Numbers{}).values) {
    shape.push_back(side >= 0 && side < 0x1p63L ? static_cast<std::int64_t>(side) : -1);
  }
  return shape;
}

void label_anndata(hid_t root, const std::string& member, const FileOptions& options,
                   Matrix& matrix) {
  if (text_attribute(root, "encoding-type") != "anndata") return;
  set_labels(matrix, options,
             [input = matrix.input, name = matrix.name, frames = frames_of(member)](
                 Axis axis, const TakeLabel& take) {
               const char* frame = frames.at(static_cast<std::size_t>(axis));
               if (frame == nullptr) return;
               const Lock lock;
               list_index(open_file(input->open()), frame, name, take);
             });
}

}  // namespace mm::hdf5
