// What libmatmill itself knows of NumPy's .npz. The rest of this folder is in libmatmill_io.
#include "core/error.hpp"
#include "io/formats/module.hpp"

namespace mm {
namespace {

void check_npz(const EntriesShape& shape, const std::string& path) {
  module_part(".npz", path);  // Its absence must show before the work.
  if (shape.top_k > 0 || !is_16_bit(shape.type)) return;
  fail(MATMILL_INVALID_ARGUMENT,
       "{} would be a sparse matrix of {}, which SciPy cannot open; ask for f32 values", path,
       name(shape.type));
}

void print_npz(const StoredEntries& stored, const File& out) {
  module_part(".npz", out.path()).print(stored, out);
}

bool is_npz_result(const File& file) { return module_part(".npz", file.path()).is_result(file); }

constexpr EntryFormat npz_entries{check_npz, print_npz};

Match probe_npz(const Probe& probe) {
  return probe.head.starts_with("PK\x03\x04") || probe.head.starts_with("PK\x05\x06")
             ? Match::signature
             : Match::none;
}

}  // namespace

extern const Format npz_format{.name = ".npz",
                               .probe = probe_npz,
                               .open = open_in_module<npz_format>,
                               .options = {"type"},
                               .outputs = {{.extension = ".npz", .entries = &npz_entries}},
                               .is_result = is_npz_result};

}  // namespace mm
