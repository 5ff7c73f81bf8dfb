// The record of how much of an unfinished result is safe on disk. docs/internals/journal.md gives
// its format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mm {

// One thing that the result's bytes depend on. The name has no colon, and neither has a line end.
struct Fact {
  std::string name;
  std::string value;
  bool operator==(const Fact&) const = default;
};

struct Journal {
  std::vector<Fact> facts;
  std::string plan;
  std::int64_t blocks = 0;  // This many are whole, counted in the plan's order.
  std::int64_t length = 0;  // Of its sound lines, in bytes. The next one is written here.
  bool mixed = false;       // Whether another device or release than the facts name has taken part.
  bool operator==(const Journal&) const = default;
};

// What to write at journal.length to say that `blocks` are whole.
std::string journal_entry(const Journal& journal, std::int64_t blocks);

// Reads up to the first line that is torn or damaged. Nothing, if that vouches for no block. Throws
// if the format is another version's.
std::optional<Journal> read_journal(const std::string& path);

// 64-bit FNV-1a, as 16 hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace mm
