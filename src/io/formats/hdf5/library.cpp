#include "io/formats/hdf5/library.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace mm::hdf5 {
namespace {

std::recursive_mutex mutex;

Id short_float(std::size_t exponent_bits, std::size_t mantissa_bits) {
  const std::size_t bits = 1 + exponent_bits + mantissa_bits;
  Id type(H5Tcopy(H5T_IEEE_F32LE));
  H5Tset_fields(type, bits - 1, mantissa_bits, exponent_bits, 0, mantissa_bits);
  H5Tset_size(type, bits / 8);
  H5Tset_ebias(type, (std::size_t{1} << (exponent_bits - 1)) - 1);
  return type;
}

Id little_endian(const Encoding& encoding) {
  if (encoding.kind == Encoding::Kind::boolean) return Id(-1);
  if (encoding.kind != Encoding::Kind::element || is_integer(encoding.type)) {
    Id type(H5Tcopy(H5T_STD_I64LE));
    H5Tset_size(type, encoding.bytes);
    if (encoding.kind == Encoding::Kind::unsigned_integer) H5Tset_sign(type, H5T_SGN_NONE);
    return type;
  }
  switch (encoding.type) {
    case Type::f64: return Id(H5Tcopy(H5T_IEEE_F64LE));
    case Type::f32: return Id(H5Tcopy(H5T_IEEE_F32LE));
    case Type::f16: return short_float(5, 10);
    case Type::bf16: return short_float(8, 7);
    case Type::e5m2: return short_float(5, 2);
    default: return Id(-1);
  }
}

std::string member_name(hid_t type, unsigned index) {
  const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, index),
                                                      H5free_memory);
  return name ? name.get() : "";
}

std::optional<Encoding> complex_of(hid_t real) {
  const std::optional<Encoding> part = encoding_of(real);
  if (!part || part->bytes < 4) return std::nullopt;
  Encoding whole = element_encoding(part->type == Type::f32 ? Type::c64 : Type::c128);
  whole.big_endian = part->big_endian;
  return whole;
}

// A record of two floats, whose names differ from one program to the next.
std::optional<Encoding> complex_encoding(hid_t type) {
  if (H5Tget_nmembers(type) != 2) return std::nullopt;
  const std::string names = member_name(type, 0) + " " + member_name(type, 1);
  const Id real(H5Tget_member_type(type, 0));
  const Id imag(H5Tget_member_type(type, 1));
  const std::size_t bytes = H5Tget_size(real);
  if ((names != "r i" && names != "real imag" && names != "re im") ||
      H5Tget_class(real) != H5T_FLOAT || H5Tequal(real, imag) <= 0 ||
      H5Tget_member_offset(type, 0) != 0 || H5Tget_member_offset(type, 1) != bytes ||
      H5Tget_size(type) != 2 * bytes) {
    return std::nullopt;
  }
  return complex_of(real);
}

}  // namespace

Lock::Lock() : lock_(mutex) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

Id::~Id() {
  if (id_ < 0) return;
  const Lock lock;
  H5Idec_ref(id_);
}

void check(std::int64_t result, matmill_status status, std::string_view action,
           std::string_view path) {
  if (result >= 0) return;
  // The innermost error is the one that names the cause.
  std::array<char, 256> reason{};
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) {
      std::string_view(error->desc).copy(static_cast<char*>(text), 255);
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, reason.data());
  std::ranges::replace(reason, '\n', ' ');
  fail(status, "cannot {} {} as HDF5: {}", action, path, reason.data());
}

Id open_file(const File& file, std::size_t cache_bytes) {
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  // The default driver resolves the link to a name, which a removed file does not have.
  H5Pset_fapl_stdio(access);
  if (cache_bytes > 0) {
    H5AC_cache_config_t cache{};
    cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
    H5Pget_mdc_config(access, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = cache_bytes;
    check_read(H5Pset_mdc_config(access, &cache), file.path());
  }
  Id root(H5Fopen(file.proc_path().c_str(), H5F_ACC_RDONLY, access));
  check_read(root, file.path());
  return root;
}

Id type_of(const Encoding& encoding) {
  if (is_complex(encoding.type)) {
    const Id part = type_of(element_encoding(encoding.type == Type::c64 ? Type::f32 : Type::f64));
    Id record(H5Tcreate(H5T_COMPOUND, encoding.bytes));
    H5Tinsert(record, "r", 0, part);
    H5Tinsert(record, "i", encoding.bytes / 2, part);
    return record;
  }
  Id type = little_endian(encoding);
  if (encoding.big_endian) H5Tset_order(type, H5T_ORDER_BE);
  return type;
}

std::optional<Encoding> encoding_of(hid_t type) {
  if (H5Tget_class(type) == H5T_COMPOUND) return complex_encoding(type);
#if H5_VERS_MAJOR >= 2
  if (H5Tget_class(type) == H5T_COMPLEX) return complex_of(Id(H5Tget_super(type)));
#endif
  if (H5Tget_class(type) == H5T_ENUM) {
    const bool boolean = H5Tget_size(type) == 1 && H5Tget_nmembers(type) == 2 &&
                         H5Tget_member_index(type, "TRUE") >= 0;
    return boolean ? parse_encoding("bool") : std::nullopt;
  }
  for (const char* name : {"f64", "f32", "f16", "bf16", "e5m2", "i8", "i16", "i32", "i64", "u8",
                           "u16", "u32", "u64"}) {
    Encoding encoding = parse_encoding(name).value();
    encoding.big_endian = H5Tget_order(type) == H5T_ORDER_BE;
    if (H5Tequal(type, type_of(encoding)) > 0) return encoding;
  }
  return std::nullopt;
}

}  // namespace mm::hdf5
