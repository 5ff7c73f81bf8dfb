// The text that names a matrix: PATH, PATH:type=T, random:RxC[:SEED] or normal:RxC[:SEED].
#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "io/format.hpp"

namespace mm {
namespace {

// Removes and returns what comes before the first separator, or all of the text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

template <class Integer>
Integer parse_count(std::string_view text, std::string_view what, std::string_view operand) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) {
    fail(MATMILL_INVALID_ARGUMENT, "the {} {} in {} overflows 64 bits", what, text, operand);
  }
  if (error != std::errc() || end != text.data() + text.size() || text.starts_with('-')) {
    fail(MATMILL_INVALID_ARGUMENT,
         "the {} '{}' in {} is not a whole number; the form is {}:ROWSxCOLS[:SEED]", what, text,
         operand, operand.substr(0, operand.find(':')));
  }
  return value;
}

SourcePtr open_generated(std::string_view operand, Generator generator) {
  std::string_view rest = operand.substr(operand.find(':') + 1);
  const bool seeded = rest.find(':') != std::string_view::npos;
  std::string_view shape = take_until(rest, ':');
  const auto rows = parse_count<std::int64_t>(take_until(shape, 'x'), "row count", operand);
  const auto cols = parse_count<std::int64_t>(shape, "column count", operand);
  if (seeded) generator.seed = parse_count<std::uint64_t>(rest, "seed", operand);
  return generated_source(generator, rows, cols);
}

FileOptions parse_file_options(std::string_view text, std::string_view operand) {
  FileOptions options;
  do {
    std::string_view value = take_until(text, ',');
    const std::string_view key = take_until(value, '=');
    if (key != "type") {
      fail(MATMILL_INVALID_ARGUMENT, "{} has the unknown option '{}'; the form is PATH:type=TYPE",
           operand, key);
    }
    options.type = parse_type(value);
    if (!options.type) {
      fail(MATMILL_INVALID_ARGUMENT, "'{}' in {} is not a type; try f64, f32, f16 or bf16", value,
           operand);
    }
  } while (!text.empty());
  return options;
}

}  // namespace

SourcePtr open_source(const std::string& operand, std::uint64_t seed) {
  if (operand.empty()) fail(MATMILL_INVALID_ARGUMENT, "an operand is empty");
  const std::size_t colon = operand.rfind(':');
  if (colon == std::string::npos || file_id(operand)) return file_source(operand, {});
  const std::string path = operand.substr(0, colon);
  const std::string_view suffix = std::string_view(operand).substr(colon + 1);
  const bool has_options = suffix.find('=') != std::string_view::npos;
  if (!has_options) {
    if (operand.starts_with("random:")) {
      return open_generated(operand, {Distribution::uniform, seed});
    }
    if (operand.starts_with("normal:")) {
      return open_generated(operand, {Distribution::normal, seed});
    }
    if (!file_id(path)) return file_source(operand, {});  // Reports the missing file.
  }
  return file_source(path, parse_file_options(suffix, operand));
}

}  // namespace mm
