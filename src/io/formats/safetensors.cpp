// safetensors: the header's length in 8 bytes, a JSON object that gives each tensor's dtype, shape
// and data_offsets, and then the entries, from which those offsets count.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "io/arrays/array.hpp"

namespace mm {
namespace {

constexpr std::uint64_t max_header_bytes = std::uint64_t{16} << 20U;
constexpr std::size_t max_axes = 64;

// The format's name for each encoding that it has, and ours.
constexpr std::array<std::pair<std::string_view, std::string_view>, 16> dtypes{{{"F64", "f64"},
                                                                                {"F32", "f32"},
                                                                                {"F16", "f16"},
                                                                                {"BF16", "bf16"},
                                                                                {"F8_E4M3", "e4m3"},
                                                                                {"F8_E5M2", "e5m2"},
                                                                                {"C64", "c64"},
                                                                                {"I8", "i8"},
                                                                                {"I16", "i16"},
                                                                                {"I32", "i32"},
                                                                                {"I64", "i64"},
                                                                                {"U8", "u8"},
                                                                                {"U16", "u16"},
                                                                                {"U32", "u32"},
                                                                                {"U64", "u64"},
                                                                                {"BOOL", "bool"}}};

[[noreturn]] void damaged(std::string_view path, std::string_view cause) {
  fail(MATMILL_INVALID_ARGUMENT, "{} has a damaged safetensors header: {}; save it again", path,
       cause);
}

// Gathers the tensors as the JSON goes by, so that no tree of it is built.
class Tensors final : public nlohmann::json::json_sax_t {
 public:
  Tensors(std::string_view path, std::int64_t start) : path_(path), start_(start) {}

  std::vector<Array> arrays;
  std::vector<std::int64_t> lengths;  // In bytes.

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ > 2) damaged(path_, "it nests too deeply");
    return true;
  }

  bool end_object() override {
    if (--depth_ == 1 && in_tensor()) add_tensor();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (++depth_ != 3) damaged(path_, "it has a list out of place");
    if (in_tensor() && field_ == "shape") shape_.emplace();
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool key(std::string& text) override {
    (depth_ == 1 ? tensor_ : field_) = text;
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ != 2 || !in_tensor() || field_ != "dtype") return other_value();
    dtype_ = text;
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    if (!in_sizes() || value > INT64_MAX) return other_value();
    std::vector<std::int64_t>& sizes = field_ == "shape" ? shape_.value() : offsets_;
    if (sizes.size() == max_axes) damaged(path_, "a list is too long");
    sizes.push_back(static_cast<std::int64_t>(value));
    return true;
  }

  bool null() override { return other_value(); }
  bool boolean(bool /*value*/) override { return other_value(); }
  bool number_integer(std::int64_t /*value*/) override { return other_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return other_value();
  }
  bool binary(binary_t& /*value*/) override { return other_value(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    damaged(path_, fmt::format("it is not JSON at byte {}", position));
  }

 private:
  [[nodiscard]] bool in_tensor() const { return tensor_ != "__metadata__"; }

  [[nodiscard]] bool in_sizes() const {
    return depth_ == 3 && in_tensor() && (field_ == "shape" || field_ == "data_offsets");
  }

  [[nodiscard]] bool other_value() const {
    if (in_sizes()) damaged(path_, fmt::format("{} holds what is not a size", field_));
    return true;
  }

  void add_tensor() {
    if (dtype_.empty() || !shape_ || offsets_.size() != 2 || offsets_[0] > offsets_[1] ||
        offsets_[1] > INT64_MAX - start_) {
      damaged(path_, fmt::format("{:?} lacks a sound dtype, shape or data_offsets",
                                 tensor_.substr(0, 80)));
    }
    Array& array = arrays.emplace_back();
    array.member = tensor_;
    array.shape = *std::exchange(shape_, std::nullopt);
    array.offset = start_ + offsets_[0];
    for (const auto& [theirs, ours] : dtypes) {
      if (dtype_ == theirs) array.encoding = parse_encoding(ours);
    }
    if (!array.encoding) {
      array.unreadable = fmt::format("has dtype {:?}, which matmill lacks; save it as BF16 or F32",
                                     dtype_.substr(0, 20));
    }
    lengths.push_back(offsets_[1] - offsets_[0]);
    dtype_.clear();
    offsets_.clear();
  }

  std::string_view path_;
  std::int64_t start_;
  int depth_ = 0;
  std::string tensor_;
  std::string field_;
  std::string dtype_;
  std::optional<std::vector<std::int64_t>> shape_;
  std::vector<std::int64_t> offsets_;
};

SourcePtr open_safetensors(File file, const FileOptions& options) {
  std::uint64_t length = 0;
  file.text(sizeof length, 0).copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length > max_header_bytes) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} claims a header of {} bytes, but the limit is {}; save fewer tensors in it",
         file.path(), length, max_header_bytes);
  }
  const auto start = static_cast<std::int64_t>(sizeof length + length);
  if (file.size() < start) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} is cut short: it ends after {} bytes, inside its header; copy or save it again",
         file.path(), file.size());
  }
  Tensors tensors(file.path(), start);
  const std::string header = file.text(static_cast<std::int64_t>(length), sizeof length);
  nlohmann::json::sax_parse(header.begin(), header.end(), &tensors);

  const Array& array = choose_member(file, tensors.arrays, options);
  Matrix matrix = member_of(file, array, tensors.arrays.size(), options, "safetensors");
  const DenseLayout& layout = matrix.layout;
  const std::int64_t stored = tensors.lengths[&array - tensors.arrays.data()];
  if (stored != layout.rows * layout.cols * layout.encoding.bytes) {
    damaged(matrix.name, fmt::format("{} bytes are not {} entries of {}", stored,
                                     shape_text(array.shape), name(layout.encoding)));
  }
  return stored_source(std::move(file), std::move(matrix));
}

std::unique_ptr<Writer> create_safetensors(const Destination& destination, std::int64_t rows,
                                           std::int64_t cols, Type type) {
  const auto* dtype =
      std::ranges::find_if(dtypes, [&](const auto& names) { return names.second == name(type); });
  if (dtype == dtypes.end()) {
    fail(MATMILL_INVALID_ARGUMENT, "{} cannot hold {}, which safetensors lacks; use .npy or .h5",
         destination.path, name(type));
  }
  // The dense writer refuses a size that wraps.
  const std::uint64_t bytes = static_cast<std::uint64_t>(rows) * cols * size_of(type);
  const std::string json =
      fmt::format(R"({{"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[0,{}]}}}})", result_member,
                  dtype->first, fmt::join(shape_of(destination, rows, cols), ","), bytes);
  std::string header(8, '\0');
  const auto length = round_up<std::int64_t>(8 + std::ssize(json), 64) - 8;
  std::memcpy(header.data(), &length, sizeof length);
  header += fmt::format("{:{}}", json, length);
  return dense_writer(destination, header, rows, cols, type);
}

Match probe_safetensors(const Probe& probe) {
  const std::string& head = probe.head;
  return head.size() > 8 && head[8] == '{' && (head[7] == '\0' || probe.extension == ".safetensors")
             ? Match::signature
             : Match::none;
}

// One tensor and no metadata, in a header that is padded to 64 bytes. The format's own library pads
// to 8, and so ends such a header sooner.
bool is_safetensors_result(const File& file) {
  std::uint64_t length = 0;
  file.text(sizeof length, 0).copy(reinterpret_cast<char*>(&length), sizeof length);
  if (length > 256 || (sizeof length + length) % 64 != 0) return false;
  const std::string header = file.text(static_cast<std::int64_t>(length), sizeof length);
  return header.starts_with(fmt::format(R"({{"{}":{{)", result_member)) &&
         std::ranges::count(header, '{') == 2;
}

}  // namespace

extern const Format safetensors_format{.name = "safetensors",
                                       .probe = probe_safetensors,
                                       .open = open_safetensors,
                                       .options = {"type"},
                                       .outputs = {{".safetensors", create_safetensors}},
                                       .is_result = is_safetensors_result};

}  // namespace mm
