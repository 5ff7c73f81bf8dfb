// NumPy's .npz: a ZIP archive of .npy files. A stored member is read where it lies, once its
// checksum has been tested, and a compressed one is inflated once.
#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "io/arrays/array.hpp"
#include "io/formats/module.hpp"
#include "io/formats/npy.hpp"
#include "io/formats/npz/archive.hpp"
#include "io/formats/npz/write.hpp"

namespace mm {
namespace {

constexpr std::int64_t max_members = 100'000;
constexpr std::int64_t inflate_bytes = 128 << 10;

// Other ZIP archives that hold matrices, and the members that give them away.
void refuse_foreign(const std::string& path, std::string_view member) {
  if (member.ends_with("/data.pkl")) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is from torch.save, which needs Python to read; use safetensors.torch.save_file",
         path);
  }
  if (member.starts_with("xl/workbook") || member == "content.xml") {
    fail(MATMILL_INVALID_ARGUMENT, "{} is a spreadsheet's workbook; save the sheet as CSV UTF-8",
         path);
  }
}

// Gives take(part, offset) all of a member, whose checksum is tested at the end.
template <class Take>
void read_member(const InputFile& input, std::int64_t index, std::int64_t size, const Poll& poll,
                 Take take) {
  const Archive archive(input.open());
  const Archive::Member member = archive.open(index);
  std::int64_t done = 0;
  for (std::string part; !(part = archive.read(member, inflate_bytes)).empty(); poll()) {
    if (std::ssize(part) > size - done) archive.damaged("a member is longer than it says");
    take(part, done);
    done += std::ssize(part);
  }
  if (done != size) archive.damaged("a member is shorter than it says");
}

// numpy.savez pickles a SciPy matrix, and the pickle names its class near the start.
Array describe_member(const Archive& archive, std::int64_t index, const std::string& name) {
  const Archive::Member member = archive.open(index);
  Array array =
      read_npy_header(name, [&](std::int64_t bytes) { return archive.read(member, bytes); });
  if (array.hidden_axes > 0 &&
      archive.read(member, 512).find("scipy.sparse") != std::string::npos) {
    array.hidden_axes = 2;
    array.unreadable =
        "is a pickled sparse matrix; save its toarray(), or write it with scipy.io.mmwrite";
  }
  return array;
}

SourcePtr open_npz(File file, const FileOptions& options) {
  const std::string path = file.path();
  const Archive archive(file.duplicate(path));
  if (archive.members() > max_members) {
    fail(MATMILL_INVALID_ARGUMENT, "{} has {} members, but the limit is {}; save fewer in it", path,
         archive.members(), max_members);
  }
  std::vector<Array> arrays;
  std::vector<std::int64_t> indices;
  std::set<std::string_view> names;
  // Of two members with one name, NumPy reads the later.
  for (std::int64_t index = archive.members() - 1; index >= 0; --index) {
    const std::string_view name = archive.about(index).name;
    refuse_foreign(path, name);
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/") || !names.insert(name).second)
      continue;
    arrays.push_back(describe_member(archive, index, fmt::format("{:?} in {}", name, path)));
    arrays.back().member = name.substr(0, name.size() - 4);
    indices.push_back(index);
  }
  std::ranges::reverse(arrays);
  std::ranges::reverse(indices);
  if (arrays.empty()) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is a ZIP archive with no .npy file in it; unpack it", path);
  }
  if (!options.member && names.contains("format.npy") && names.contains("shape.npy") &&
      names.contains("data.npy")) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is a sparse matrix from scipy.sparse.save_npz; save it with scipy.io.mmwrite", path);
  }

  const Array& array = choose_member(file, arrays, options);
  const std::int64_t index = indices[&array - arrays.data()];
  Matrix matrix = member_of(file, array, arrays.size(), options, ".npz");
  DenseLayout& layout = matrix.layout;
  const zip_stat_t about = archive.about(index);
  const std::int64_t size = layout.offset + layout.rows * layout.cols * layout.encoding.bytes;
  if (about.size != static_cast<zip_uint64_t>(size)) {
    archive.damaged(fmt::format("{:?} has {} bytes, but its shape {} needs {}", array.member,
                                about.size, shape_text(array.shape), size));
  }
  const std::shared_ptr<const InputFile> input = matrix.input;
  if (about.comp_method == ZIP_CM_STORE) {
    layout.offset += archive.offset(index);
    return stored_source(std::move(file), std::move(matrix), [=](const Poll& poll) {
      read_member(*input, index, size, poll, [](const std::string&, std::int64_t) {});
    });
  }
  matrix.format = "compressed " + matrix.format;
  return unpacked_source(file, matrix, [=, name = matrix.name](const Room& room, const Poll& poll) {
    Temporary copy(name, size, room.copy);
    read_member(*input, index, size, poll, [&](const std::string& part, std::int64_t offset) {
      copy.file().write(part.data(), std::ssize(part), offset);
    });
    return copy;
  });
}

const ModulePart part{".npz", open_npz, nullptr, is_npz_result, print_npz};

}  // namespace
}  // namespace mm
