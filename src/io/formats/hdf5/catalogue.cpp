#include "io/formats/hdf5/catalogue.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "io/arrays/sparse.hpp"
#include "io/formats/hdf5/anndata.hpp"
#include "io/formats/hdf5/attributes.hpp"

namespace mm::hdf5 {
namespace {

constexpr std::int64_t max_links = 100'000;
constexpr int max_depth = 32;

// Where MATLAB and Julia keep the insides of cells, objects and types.
bool is_private(std::string_view name, bool reversed) {
  return name == "#refs#" || name == "#subsystem#" ||
         (reversed && (name == "_creator" || name == "_refs" || name == "_types"));
}

bool has_link(hid_t group, const char* name) { return H5Lexists(group, name, H5P_DEFAULT) > 0; }

bool is_numeric(std::string_view matlab_class) {
  return matlab_class == "double" || matlab_class == "single" || matlab_class == "logical" ||
         matlab_class.starts_with("int") || matlab_class.starts_with("uint");
}

// netCDF stores a dimension that has no variable as a dataset with nothing in it.
bool is_bare_dimension(hid_t set) {
  return text_attribute(set, "NAME").starts_with("This is a netCDF dimension but not a netCDF");
}

// The fields that give away Julia's SparseMatrixCSC, DataFrame, Adjoint and BitMatrix.
bool wraps_a_matrix(hid_t record) {
  return std::ranges::any_of(
      std::array{"colptr", "columns", "parent", "chunks"},
      [&](const char* field) { return H5Tget_member_index(record, field) >= 0; });
}

Array describe_set(hid_t set, bool reversed) {
  Array array;
  const Id space(H5Dget_space(set));
  const Id type(H5Dget_type(set));
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = std::max(H5Sget_simple_extent_dims(space, sizes.data(), nullptr), 0);
  for (int axis = 0; axis < rank; ++axis) {
    array.shape.push_back(static_cast<std::int64_t>(std::min<hsize_t>(sizes[axis], INT64_MAX)));
  }
  const std::string matlab = text_attribute(set, "MATLAB_class");
  array.column_major = reversed || !matlab.empty();
  if (array.column_major) std::ranges::reverse(array.shape);

  if (!matlab.empty() && !is_numeric(matlab)) {
    array.shape.clear();
    if (matlab.ends_with("table") || matlab == "gpuArray") array.hidden_axes = 2;
    array.unreadable =
        fmt::format("is a MATLAB {:?}; save a matrix, as double() or table2array() gives", matlab);
  } else if (has_attribute(set, "MATLAB_empty") || H5Sget_simple_extent_type(space) == H5S_NULL) {
    array.unreadable = "is an empty variable";
  } else if (array.encoding = encoding_of(type); !array.encoding) {
    if (H5Tget_class(type) == H5T_COMPOUND) array.hidden_axes = wraps_a_matrix(type) ? 2 : 1;
    array.unreadable =
        "has entries that are not numbers that matmill reads; save them as a plain array of "
        "float64";
  }
  return array;
}

Array unreadable(std::string member, int hidden_axes, std::string_view why) {
  Array array;
  array.member = std::move(member);
  array.hidden_axes = hidden_axes;
  array.unreadable = why;
  return array;
}

// For a group whose datasets are the parts of one array, and mean something else on their own.
std::optional<Array> describe_compound(hid_t group, const std::string& name) {
  if (const std::string layout = sparse_layout(group); !layout.empty()) {
    Array array = describe_set(open_object(group, "data"), false);
    array.member = name;
    array.shape = sparse_shape(group);
    array.column_major = layout == "csc";
    return array;
  }
  const std::string anndata = text_attribute(group, "encoding-type");
  if (has_attribute(group, "MATLAB_sparse") ||
      (has_link(group, "cidx") && has_link(group, "ridx"))) {
    return unreadable(name, 2,
                      "is a sparse matrix; save full() of it, or write it as Matrix Market");
  }
  if (text_attribute(group, "pandas_type") == "frame_table") {
    return unreadable(name, 2, "is a pandas table; save its to_numpy() with numpy.save");
  }
  if (anndata.starts_with("nullable-")) {
    return unreadable(name, 1,
                      "is a nullable array, with a mask beside its values; save it as float64, "
                      "with NaN for what is missing");
  }
  if (anndata == "categorical") {
    return unreadable(name, 1, "is categorical; save the numbers that it stands for");
  }
  return std::nullopt;
}

// Finds the datasets. A symbolic link is followed only when it is named.
class Catalogue {
 public:
  explicit Catalogue(std::string path) : path_(std::move(path)) {}

  std::vector<Array> arrays;

  // `name` is its path from the root.
  void add(hid_t object, const std::string& name, int depth, bool reversed) {
    reversed |= has_attribute(object, "OCTAVE_NEW_FORMAT");
    if (H5Iget_type(object) == H5I_DATASET) {
      if (is_bare_dimension(object)) return;
      arrays.push_back(describe_set(object, reversed));
      arrays.back().member = name;
    } else if (H5Iget_type(object) != H5I_GROUP) {
      return;
    } else if (std::optional<Array> whole = describe_compound(object, name)) {
      arrays.push_back(std::move(*whole));
    } else {
      add_group(object, name.empty() || name.ends_with('/') ? name : name + "/", depth, reversed);
    }
  }

 private:
  void add_group(hid_t group, const std::string& prefix, int depth, bool reversed) {
    H5G_info_t about{};
    check_read(H5Gget_info(group, &about), path_);
    links_ += static_cast<std::int64_t>(std::min<hsize_t>(about.nlinks, max_links + 1));
    if (depth > max_depth || links_ > max_links) {
      fail(MATMILL_INVALID_ARGUMENT,
           "{0} has more than {1} objects, or groups more than {2} deep; name the matrix, as in "
           "{0}:GROUP/NAME",
           path_, max_links, max_depth);
    }
    std::vector<std::pair<std::string, H5L_type_t>> links;
    const auto gather = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
      try {
        static_cast<decltype(links)*>(list)->emplace_back(name, link->type);
        return 0;
      } catch (const std::bad_alloc&) {
        return -1;
      }
    };
    check_read(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, gather, &links), path_);
    for (const auto& [name, type] : links) {
      if (type == H5L_TYPE_EXTERNAL) {
        arrays.push_back(unreadable(prefix + name, 2, "is a link to another file; name that file"));
      }
      if (type != H5L_TYPE_HARD || is_private(name, reversed)) continue;
      const Id object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
      check_read(object, path_);
      add(object, prefix + name, depth + 1, reversed);
    }
  }

  std::string path_;
  std::int64_t links_ = 0;
};

// Only the newer files say what they are.
bool is_anndata(hid_t group) {
  const std::string type = text_attribute(group, "encoding-type");
  return type == "anndata" || type == "raw" ||
         (has_link(group, "X") && has_link(group, "obs") && has_link(group, "var"));
}

// Leaves what makes up the X of the AnnData group `name`. Its other arrays only annotate that.
void keep_x(std::vector<Array>& arrays, const std::string& name, const std::string& path) {
  const std::string x = name.empty() || name.ends_with('/') ? name + "X" : name + "/X";
  const auto is_other = [&](const Array& array) {
    return array.member != x && !array.member.starts_with(x + "/");
  };
  if (std::ranges::all_of(arrays, is_other)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{0} is AnnData with no {1:?}; name another member, as in {0}:layers/NAME or "
         "{0}:obsm/NAME",
         path, x);
  }
  std::erase_if(arrays, is_other);
}

// The object that the operand names, as its path from the root. Nothing, if there is none.
std::optional<std::string> named_object(hid_t root, const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const std::size_t leaf = name->rfind('/') + 1;
  std::string parent = name->substr(0, leaf);
  if (text_attribute(open_object(root, parent + "."), "encoding-type").starts_with("nullable-") &&
      name->substr(leaf) == "values") {
    return parent;
  }
  // The first is what netCDF calls a variable that shares only its name with a dimension.
  for (const std::string& path : {parent + "_nc4_non_coord_" + name->substr(leaf), *name}) {
    const Id object = open_object(root, path);
    if (object >= 0 && !is_bare_dimension(object)) return path;
  }
  return std::nullopt;
}

}  // namespace

Id open_object(hid_t root, const std::string& name) {
  const Id links(H5Pcreate(H5P_LINK_ACCESS));
  const auto refuse = [](auto...) -> herr_t { return -1; };
  H5Pset_elink_cb(links, refuse, nullptr);
  return Id(H5Oopen(root, name.c_str(), links));
}

Member find_member(const File& file, hid_t root, const FileOptions& options) {
  const std::string head = file.text(32, 0);
  const bool julia = head.starts_with("HDF5-based Julia Data Format") ||
                     head.starts_with("Julia data file (HDF5)");
  const bool matlab = head.starts_with("MATLAB 7.3");

  const std::optional<std::string> named = named_object(root, options.member);
  const std::string name = named.value_or("");
  const Id object = open_object(root, named.value_or("/"));
  const Id parent = open_object(root, name.substr(0, name.rfind('/') + 1) + ".");
  Catalogue catalogue(file.path());
  catalogue.add(object, name, 0, julia || matlab || has_attribute(parent, "OCTAVE_NEW_FORMAT"));
  const std::size_t members = catalogue.arrays.size();

  FileOptions wanted = options;
  const bool is_group = H5Iget_type(object) == H5I_GROUP;
  if (named) wanted.member = is_group ? std::nullopt : named;
  if (!wanted.member && (is_anndata(object) || (!named && file.path().ends_with(".h5ad")))) {
    keep_x(catalogue.arrays, name, file.path());
  }
  const Array& array = choose_member(file, catalogue.arrays, wanted);
  const Id set = open_object(root, array.member.empty() ? "/" : array.member);
  if (const std::string layout = sparse_layout(set); !layout.empty()) {
    Matrix matrix = sparse_matrix(file, array, wanted, "HDF5", layout);
    matrix.notes = member_of(file, array, members, wanted, "").notes;
    return {array, std::move(matrix)};
  }
  const char* format = julia ? "JLD" : array.column_major ? "MATLAB 7.3" : "HDF5";
  Matrix matrix = member_of(file, array, members, wanted, format);
  if (julia) matrix.reading += ", with Julia's axes";

  // Nothing tells a matrix that it wrote with native=TRUE from one that it reversed.
  if (matrix.axes == 2 && has_attribute(set, "rhdf5-NA.OK") &&
      !has_attribute(set, "encoding-type")) {
    matrix.notes += fmt::format(
        "{}: took the axes as they are stored, which is the transpose of R's matrix unless rhdf5 "
        "wrote it with native=TRUE\n",
        matrix.name);
  }
  return {array, std::move(matrix)};
}

}  // namespace mm::hdf5
