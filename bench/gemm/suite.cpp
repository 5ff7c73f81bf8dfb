#include "bench/gemm/suite.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/error.hpp"

namespace mm::bench {
namespace {

constexpr std::size_t longest_file = 1 << 20;
constexpr std::array<std::string_view, 7> columns{"group", "type", "op", "m", "n", "k", "batch"};
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// Splits at any of the separators that is outside double quotes.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size() && text[i] == '"') quoted = !quoted;
    if (i == text.size() || (!quoted && separators.find(text[i]) != std::string_view::npos)) {
      parts.push_back(text.substr(start, i - start));
      start = i + 1;
    }
  }
  return parts;
}

// Without quotes or padding, and in lower case.
std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells;
  for (const std::string_view part : split(line, {&separator, 1})) {
    std::string& cell = cells.emplace_back(part);
    cell.erase(cell.find_last_not_of(" \t\r\"") + 1);
    cell.erase(0, cell.find_first_not_of(" \t\""));
    for (char& letter : cell)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return cells;
}

struct Header {
  char separator;
  std::size_t width;
  std::array<std::size_t, columns.size()> places;
};

std::optional<Header> as_header(std::string_view line) {
  for (const char separator : {',', ';', '\t'}) {
    const std::vector<std::string> cells = cells_of(line, separator);
    Header header{separator, cells.size(), {}};
    std::ranges::transform(columns, header.places.begin(), [&](std::string_view column) {
      return static_cast<std::size_t>(std::ranges::find(cells, column) - cells.begin());
    });
    if (std::ranges::max(header.places) < cells.size()) return header;
  }
  return std::nullopt;
}

Case as_case(const std::vector<std::string>& cells, const Header& header) {
  if (cells.size() <= std::ranges::max(header.places)) {
    fail(MATMILL_INVALID_ARGUMENT, "it has {} cells, but the header has {}", cells.size(),
         header.width);
  }
  const auto cell = [&](std::size_t column) { return cells[header.places.at(column)]; };
  const auto size = [&](std::size_t column) {
    return parse_size(cell(column), columns.at(column));
  };
  Case shape{cell(0), cell(1), cell(2), size(3), size(4), size(5), size(6)};
  describe(shape);
  return shape;
}

}  // namespace

std::vector<Case> read_suite(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(longest_file + 1, '\0');
  if (!file || file.read(text.data(), std::ssize(text)).bad()) {
    fail(MATMILL_INVALID_ARGUMENT, "cannot read {}: {}", path,
         std::generic_category().message(errno));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > longest_file) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is longer than a suite may be, {} bytes", path,
         longest_file);
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());

  std::vector<Case> cases;
  std::optional<Header> header;
  int number = 0;
  for (const std::string_view line :
       split(text, text.find('\n') != std::string::npos ? "\n" : "\r")) {
    ++number;
    if (!header) {
      header = as_header(line);
      continue;
    }
    const std::vector<std::string> cells = cells_of(line, header->separator);
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    try {
      cases.push_back(as_case(cells, *header));
    } catch (const Error& error) {
      fail(error.status(), "{}, line {}: {}", path, number, error.what());
    }
  }
  if (!header) {
    fail(MATMILL_INVALID_ARGUMENT,
         "{} has no header with the columns group, type, op, m, n, k and batch; a suite is CSV in "
         "UTF-8",
         path);
  }
  return cases;
}

}  // namespace mm::bench
