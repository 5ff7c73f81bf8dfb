// Where the numbers are in a delimited file, judged from its first lines.
// docs/reference/text-files.md gives the rules. What they cannot settle is refused, never guessed.
#pragma once

#include "io/formats/delimited/sample.hpp"

namespace mm {

struct Table {
  enum Role : char { unused, label, number };

  FileOptions options;
  char delimiter = ',';
  Notation notation{};
  std::int64_t skipped_lines = 0;  // Those up to the last title or header.
  bool header = false;             // Whether the last of them is one.
  std::int64_t first_line = 0;     // Of the numbers.
  std::vector<Role> roles{};       // For each cell of a row. The last is a number.
  std::int64_t last_run = 0;       // From this role on, all are numbers.
  std::int64_t empty_columns = 0;  // In the first lines. Some may lie past the last role.
  std::int64_t cols = 0;
  bool index = false;
  std::vector<std::string> column_labels{};
};

Table survey(const File& file, const FileOptions& options, bool keep_empty_columns);

// Throws "line LINE of FILE has WHAT, which could be DOUBT", with the two options that settle it.
[[noreturn]] void refuse_doubt(const File& file, std::int64_t line, std::string_view what,
                               std::string_view doubt, std::array<std::string_view, 2> options);

}  // namespace mm
