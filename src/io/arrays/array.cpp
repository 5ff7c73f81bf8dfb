#include "io/arrays/array.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/checked.hpp"
#include "core/error.hpp"

namespace mm {
namespace {

using Kind = Encoding::Kind;

constexpr std::size_t most_listed = 20;

std::string listing(const std::vector<const Array*>& members) {
  std::vector<std::string> items;
  for (const Array* array : std::span(members).first(std::min(members.size(), most_listed))) {
    items.push_back(
        fmt::format("{:?} {}", array->member.substr(0, 80),
                    array->hidden_axes > 0 ? "(unreadable)" : shape_text(array->shape)));
  }
  if (members.size() > most_listed) {
    items.push_back(fmt::format("and {} more", members.size() - most_listed));
  }
  return fmt::to_string(fmt::join(items, ", "));
}

// If a sparse matrix is stored as several members, what their names start with.
std::optional<std::string> sparse_prefix(std::span<const Array> members) {
  // How those names end, in the files of SciPy, AnnData, 10x Genomics, pydata/sparse and
  // TensorFlow.
  static const std::vector<std::vector<std::string>> layouts{{"indptr", "indices"},
                                                             {"row", "col", "data", "shape"},
                                                             {"coords", "data", "shape"},
                                                             {"dense_shape", "indices", "values"}};
  std::set<std::string_view> names;
  for (const Array& array : members) names.insert(array.member);
  for (const std::string_view name : names) {
    for (const std::vector<std::string>& endings : layouts) {
      if (!name.ends_with(endings[0])) continue;
      std::string prefix(name.substr(0, name.size() - endings[0].size()));
      const auto is_there = [&](const std::string& ending) {
        return names.contains(prefix + ending);
      };
      if (std::ranges::all_of(endings, is_there)) return prefix;
    }
  }
  return std::nullopt;
}

void refuse_sparse(const File& file, std::span<const Array> members) {
  if (const std::optional<std::string> prefix = sparse_prefix(members)) {
    const std::string whole = prefix->substr(0, prefix->find_last_not_of("/_.") + 1);
    fail(MATMILL_INVALID_ARGUMENT,
         "{0} holds a sparse matrix{1}, in a layout that matmill does not read; save it with "
         "scipy.sparse.save_npz, or if a dense member is wanted, name it as in {0}:NAME",
         file.path(), whole.empty() ? "" : fmt::format(", {:?}", whole.substr(0, 80)));
  }
}

Encoding checked_encoding(const Array& array, const std::optional<Encoding>& said,
                          const std::string& operand) {
  if (said && said->bytes == array.opaque_bytes) return *said;
  if (array.opaque_bytes == 2) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{0} has 2-byte entries of no stated type; if they are bf16, write {0}:type=bf16",
         operand);
  }
  if (array.opaque_bytes == 1) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{0} has 8-bit entries of no stated type; write {0}:type=e4m3 or {0}:type=e5m2", operand);
  }
  if (!array.encoding) fail(MATMILL_INVALID_ARGUMENT, "{} {}", operand, array.unreadable);
  const Encoding& stored = *array.encoding;
  if (!said || name(*said) == name(stored)) return stored;

  // Types that NumPy lacks are commonly saved as the integers with the same bits.
  const bool integers = stored.kind != Kind::element || is_integer(stored.type);
  if (integers && said->bytes == stored.bytes && (said->type == Type::bf16 || is_fp8(said->type))) {
    return {Kind::element, stored.bytes, said->type, stored.big_endian};
  }
  fail(MATMILL_INVALID_ARGUMENT,
       "{} holds {}, but its operand says type={}; that describes the stored bytes, and --type "
       "converts them",
       operand, name(stored), name(*said));
}

}  // namespace

Encoding element_encoding(Type type) { return {Kind::element, size_of(type), type}; }

std::optional<Encoding> parse_encoding(std::string_view text) {
  if (text == "bool") return Encoding{Kind::boolean, 1, Type::f64};
  for (const int bytes : {1, 2, 4, 8}) {
    for (const Kind kind : {Kind::signed_integer, Kind::unsigned_integer}) {
      const Encoding integer{kind, bytes, Type::f64};
      if (text == name(integer) && text != "i8") return integer;
    }
  }
  const std::optional<Type> type = parse_type(text);
  return type ? std::optional(element_encoding(*type)) : std::nullopt;
}

std::string name(const Encoding& encoding) {
  if (encoding.kind == Kind::element) return name(encoding.type);
  if (encoding.kind == Kind::boolean) return "bool";
  return fmt::format("{}{}", encoding.kind == Kind::signed_integer ? 'i' : 'u', 8 * encoding.bytes);
}

std::string describe(const Encoding& encoding) {
  const char* order = encoding.big_endian ? "big-endian " : "";
  if (encoding.kind == Kind::element && encoding.type != Type::i8) {
    return fmt::format("{}{}", order, name(encoding.type));
  }
  if (encoding.kind == Kind::boolean) return "bool";
  return fmt::format("{}{}int{}", order, encoding.kind == Kind::unsigned_integer ? "u" : "",
                     8 * encoding.bytes);
}

std::string shape_text(std::span<const std::int64_t> shape) {
  constexpr std::size_t most = 8;
  const char* end = shape.size() == 1 ? "," : shape.size() > most ? ", ..." : "";
  return fmt::format("({}{})", fmt::join(shape.first(std::min(shape.size(), most)), ", "), end);
}

std::vector<std::int64_t> shape_of(const Destination& destination, std::int64_t rows,
                                   std::int64_t cols) {
  if (destination.axes == 2) return {rows, cols};
  return std::vector<std::int64_t>(destination.axes, rows * cols);
}

Matrix matrix_of(const File& file, const Array& array, const FileOptions& options,
                 std::string_view format) {
  Matrix matrix;
  matrix.name = file.path();
  matrix.format = format;
  if (!array.member.empty()) {
    matrix.reading = fmt::format("member {:?}", array.member);
    matrix.format += " " + matrix.reading;
    const std::string escaped = fmt::format("{:?}", array.member);
    matrix.name += ":" + escaped.substr(1, escaped.size() - 2);
  }
  const Encoding encoding = checked_encoding(array, options.type, matrix.name);
  const std::vector<std::int64_t>& shape = array.shape;
  if (shape.size() > 2) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has shape {}, but a matrix has two axes; reshape it, or save one slice", matrix.name,
         shape_text(shape));
  }
  matrix.axes = static_cast<int>(shape.size());
  const std::int64_t rows = shape.empty() ? 1 : shape[0];
  const std::int64_t cols = shape.size() < 2 ? 1 : shape[1];
  if (!checked_sum(array.offset, checked_product({rows, cols, size_of(Type::c128)}))) {
    fail(MATMILL_INVALID_ARGUMENT, "{} claims {} x {} entries, which overflow a file's size",
         matrix.name, rows, cols);
  }
  matrix.layout = {array.offset, rows, cols, array.column_major, encoding};
  matrix.input = std::make_shared<InputFile>(file, !options.store);
  matrix.store = options.store;
  return matrix;
}

const Array& choose_member(const File& file, std::span<const Array> members,
                           const FileOptions& options) {
  std::vector<const Array*> all;
  for (const Array& array : members) {
    if (array.member == options.member) return array;
    all.push_back(&array);
  }
  if (all.empty()) fail(MATMILL_INVALID_ARGUMENT, "{} holds no array", file.path());
  if (options.member) {
    fail(MATMILL_INVALID_ARGUMENT, "{} has no member {:?}; it has {}", file.path(), *options.member,
         listing(all));
  }
  refuse_sparse(file, members);
  // A matrix is preferred to the vectors beside it, and a vector to single numbers.
  const auto rank = [](const Array* array) {
    return std::clamp<std::size_t>(array->shape.size(), array->hidden_axes, 2);
  };
  const std::size_t highest = rank(std::ranges::max(all, {}, rank));
  std::erase_if(all, [&](const Array* array) { return rank(array) < highest; });
  if (all.size() == 1) return *all.front();
  fail(MATMILL_INVALID_ARGUMENT, "{0} holds several arrays, so write {0}:NAME with one of {1}",
       file.path(), listing(all));
}

Matrix member_of(const File& file, const Array& array, std::size_t members,
                 const FileOptions& options, std::string_view format) {
  Matrix matrix = matrix_of(file, array, options, format);
  if (members > 1 && !options.member) {
    matrix.notes =
        fmt::format("{0}: took {1:?}, and skipped {2}; {0}:NAME chooses one\n", file.path(),
                    array.member, counted(static_cast<std::int64_t>(members) - 1, "array"));
  }
  return matrix;
}

void set_labels(Matrix& matrix, const FileOptions& options,
                const std::function<void(Axis, const TakeLabel& take)>& list) {
  for (const Axis axis : {Axis::rows, Axis::cols}) {
    const auto index = static_cast<std::size_t>(axis);
    if (!options.labels.at(index)) continue;
    std::uint64_t digest = 0;
    std::int64_t count = 0;
    list(axis, [&](std::string_view label) {
      digest = with_label(digest, label);
      ++count;
    });
    if (count == (axis == Axis::rows ? matrix.layout.rows : matrix.layout.cols)) {
      matrix.label_digests.at(index) = digest;
    }
  }
  matrix.labels = [list, digests = matrix.label_digests](Axis axis) {
    std::vector<std::string> labels;
    if (digests.at(static_cast<std::size_t>(axis)) == 0) return labels;
    list(axis, [&](std::string_view label) { labels.emplace_back(label); });
    return labels;
  };
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace mm
