// Where the numbers are in a delimited file, judged from its first lines. docs/text-files.md gives
// the rules. What they cannot settle is refused, never guessed.
#pragma once

#include <string>
#include <vector>

#include "io/module/sample.hpp"

namespace mm {

struct Table {
  enum Role : char { unused, label, number };

  char delimiter = ',';
  Notation notation;
  std::int64_t skipped_lines = 0;  // Those up to the last title or header.
  std::int64_t first_line = 0;     // Of the numbers.
  std::vector<Role> roles;         // For each cell of a row. The last is a number.
  std::int64_t last_unused = 0;    // The last column that is empty in the first lines, from 1.
  std::int64_t cols = 0;
  bool index = false;
  std::vector<std::string> column_labels;
  std::vector<std::string> notes;
};

Table survey(const File& file, const FileOptions& options, bool keep_empty_columns);

}  // namespace mm
