// PLINK 1's genotypes. NAME.bed has two bits for each call, variant after variant; NAME.fam has a
// line for each person, and NAME.bim one for each variant.
//
// The matrix has a row for each person and a column for each variant. An entry counts the first
// allele of the .bim, as plink --recode A does with --keep-allele-order, and a missing call is NaN.
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <fstream>

#include "core/error.hpp"
#include "io/arrays/records.hpp"
#include "io/calls.hpp"

namespace mm {
namespace {

constexpr std::string_view signature = "\x6c\x1b";
constexpr std::int64_t header_bytes = 3;

constexpr auto calls_in_byte = [] {
  std::array<std::array<float, 4>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (unsigned call = 0; call < 4; ++call) table[byte][call] = call_in(byte, call);
  }
  return table;
}();

void decode_calls(const char* record, std::int64_t first, std::int64_t count, void* entries) {
  auto* out = static_cast<float*>(entries);
  const auto calls = [&](std::int64_t at) -> const auto& {
    return calls_in_byte[static_cast<unsigned char>(record[at / 4])];
  };
  const std::int64_t end = first + count;
  std::int64_t at = first;
  for (; at < end && at % 4 != 0; ++at) *out++ = calls(at)[at % 4];
  for (; at + 4 <= end; at += 4, out += 4) std::memcpy(out, calls(at).data(), 4 * sizeof(float));
  for (; at < end; ++at) *out++ = calls(at)[at % 4];
}

// Calls take(first word, second word) for each line. Both lists have the name second.
template <class Take>
void read_list(const InputFile& list, const Take& take) {
  list.while_unchanged([&] {
    const File file = list.open();
    std::ifstream lines(file.proc_path());
    std::int64_t number = 0;
    for (std::string line; std::getline(lines, line);) {
      constexpr const char* blanks = " \t\r";
      ++number;
      const std::size_t first = line.find_first_not_of(blanks);
      if (first == std::string::npos) continue;
      const std::size_t start = line.find_first_not_of(blanks, line.find_first_of(blanks, first));
      if (start == std::string::npos) {
        fail(MATMILL_INVALID_ARGUMENT, "line {} of {} has no name in its second column", number,
             file.path());
      }
      const auto word = [&](std::size_t from) {
        return std::string_view(line).substr(from, line.find_first_of(blanks, from) - from);
      };
      take(word(first), word(start));
    }
  });
}

void list_names(const InputFile& list, const TakeLabel& take) {
  read_list(list, [&](std::string_view, std::string_view name) { take(name); });
}

// PLINK numbers X, Y, their shared region XY and MT after the autosomes.
bool is_autosomal(std::string_view chromosome, std::int64_t autosomes, const std::string& matrix) {
  std::string code = lower_case(std::string(chromosome));
  for (const std::string_view prefix :
       {"\xef\xbb\xbf", "chr"}) {  // The first is a byte order mark.
    if (code.starts_with(prefix)) code.erase(0, prefix.size());
  }
  std::int64_t number = 0;
  const char* end = code.data() + code.size();
  if (std::from_chars(code.data(), end, number).ptr != end) {
    return code != "x" && code != "y" && code != "m" && code != "mt";
  }
  if (number - 4 > autosomes) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has a chromosome {}, so it cannot have just {} autosomes; give their number with the "
         "option autosomes=N",
         matrix, chromosome, autosomes);
  }
  return number <= autosomes || number - 3 == autosomes;
}

struct Genotypes {
  Matrix matrix;
  std::shared_ptr<const InputFile> variants;
  std::int64_t autosomes;
  std::vector<bool> left_out{};  // For each variant, or empty.
};

SourcePtr source_of(const std::shared_ptr<const Genotypes>& genotypes, bool packed);

SourcePtr autosomal_source(Genotypes genotypes) {
  Matrix& matrix = genotypes.matrix;
  genotypes.left_out.clear();
  read_list(*genotypes.variants, [&](std::string_view chromosome, std::string_view) {
    genotypes.left_out.push_back(!is_autosomal(chromosome, genotypes.autosomes, matrix.name));
  });
  const std::int64_t count = std::ranges::count(genotypes.left_out, true);
  if (count == 0) return nullptr;
  matrix.reading = fmt::format("less {} past {} autosomes", count, genotypes.autosomes);
  matrix.notes = fmt::format("{} has {} on X, Y or MT, which kinship leaves out, as PLINK does\n",
                             matrix.name, counted(count, "variant"));
  return source_of(std::make_shared<Genotypes>(std::move(genotypes)), false);
}

SourcePtr source_of(const std::shared_ptr<const Genotypes>& genotypes, bool packed) {
  Matrix matrix = genotypes->matrix;
  const std::int64_t bytes = ceil_div(matrix.layout.rows, calls_per_byte);
  if (packed) {
    matrix.layout.rows = bytes;
    matrix.layout.encoding = element_encoding(Type::i8);
    matrix.labels = nullptr;
  } else {
    matrix.in_form = [genotypes](Form form) {
      return form == Form::packed ? source_of(genotypes, true) : autosomal_source(*genotypes);
    };
  }
  const auto decode = [genotypes, packed](const char* record, std::int64_t variant,
                                          std::int64_t first, std::int64_t count, void* entries) {
    if (genotypes->left_out.empty() || !genotypes->left_out[variant]) {
      if (!packed) return decode_calls(record, first, count, entries);
      std::copy_n(record + first, count, static_cast<char*>(entries));
    } else if (packed) {
      std::fill_n(static_cast<char*>(entries), count, four_missing_calls);
    } else {
      std::fill_n(static_cast<float*>(entries), count, NAN);
    }
  };
  const File file = matrix.input->open();
  return records_source(file, std::move(matrix),
                        {header_bytes, bytes, decode, packed ? 1 : calls_per_byte});
}

SourcePtr open_bed(File file, const FileOptions& options) {
  const std::string& path = file.path();
  if (file.text(1, 2) != "\1") {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has PLINK's old order, person after person; convert it with plink --make-bed", path);
  }
  const std::string stem = path.substr(0, lower_case(path).rfind(".bed"));
  std::array<std::shared_ptr<const InputFile>, 2> lists;
  Array array;
  for (const char* extension : {".fam", ".bim"}) {
    auto& list = lists.at(array.shape.size());
    list = std::make_shared<InputFile>(File::open(stem + extension), !options.store);
    std::int64_t& count = array.shape.emplace_back(0);
    list_names(*list, [&](std::string_view) { ++count; });
  }
  const std::int64_t record = ceil_div(array.shape[0], calls_per_byte);
  if (record == 0 || file.size() != header_bytes + record * array.shape[1]) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has {} bytes, but the {} people of its .fam and {} variants of its .bim need {}", path,
         file.size(), array.shape[0], array.shape[1], header_bytes + record * array.shape[1]);
  }
  array.column_major = true;
  array.encoding = element_encoding(Type::f32);
  Matrix matrix = matrix_of(file, array, options, "PLINK genotypes");
  set_labels(matrix, options, [lists](Axis axis, const TakeLabel& take) {
    list_names(*lists.at(static_cast<std::size_t>(axis)), take);
  });
  return source_of(
      std::make_shared<Genotypes>(Genotypes{std::move(matrix), lists[1], options.autosomes}),
      false);
}

Match probe_bed(const Probe& probe) {
  return probe.extension == ".bed" && probe.head.starts_with(signature) ? Match::signature
                                                                        : Match::none;
}

}  // namespace

extern const Format plink_format{.name = "PLINK",
                                 .probe = probe_bed,
                                 .open = open_bed,
                                 .options = {"labels", "autosomes"},
                                 .outputs = {}};

}  // namespace mm
