// PLINK 1's genotypes. NAME.bed has two bits for each call, variant after variant; NAME.fam has a
// line for each person, and NAME.bim one for each variant.
//
// The matrix has a row for each person and a column for each variant. An entry counts the first
// allele of the .bim, as plink --recode A does with --keep-allele-order, and a missing call is NaN.
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>

#include "core/error.hpp"
#include "io/arrays/records.hpp"

namespace mm {
namespace {

constexpr std::string_view signature = "\x6c\x1b";
constexpr std::int64_t header_bytes = 3;

// The four calls of each byte, from its low bits up.
constexpr auto calls_in_byte = [] {
  constexpr std::array<float, 4> counts{2, NAN, 1, 0};
  std::array<std::array<float, 4>, 256> table{};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    for (unsigned call = 0; call < 4; ++call) table[byte][call] = counts[byte >> (2 * call) & 3U];
  }
  return table;
}();

void decode_calls(const char* record, std::int64_t /*line*/, std::int64_t first, std::int64_t count,
                  void* entries) {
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

// Both lists have the name in their second column.
void list_names(const InputFile& list, const TakeLabel& take) {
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
      take(std::string_view(line).substr(start, line.find_first_of(blanks, start) - start));
    }
  });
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
  const std::int64_t record = ceil_div(array.shape[0], 4);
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
  return records_source(file, std::move(matrix), {header_bytes, record, decode_calls, 4});
}

Match probe_bed(const Probe& probe) {
  return probe.extension == ".bed" && probe.head.starts_with(signature) ? Match::signature
                                                                        : Match::none;
}

}  // namespace

extern const Format plink_format{
    .name = "PLINK", .probe = probe_bed, .open = open_bed, .options = {"labels"}, .outputs = {}};

}  // namespace mm
