#include "io/files/journal.hpp"

#include <charconv>

#include "core/error.hpp"
#include "io/files/file.hpp"

namespace mm {
namespace {

constexpr std::string_view version = "1";
constexpr std::size_t digest_length = 16;

std::string line_of(const Fact& fact) {
  const std::string text = fmt::format("{}: {}", fact.name, fact.value);
  return fmt::format("{} {}\n", digest(text), text);
}

// The first line of the text, if it is sound.
std::optional<Fact> first_fact(std::string_view text) {
  const std::size_t end = text.find('\n');
  const std::size_t colon = text.substr(0, end).find(": ");
  if (end == std::string_view::npos || colon == std::string_view::npos || colon <= digest_length) {
    return std::nullopt;
  }
  const Fact fact{std::string(text.substr(digest_length + 1, colon - digest_length - 1)),
                  std::string(text.substr(colon + 2, end - colon - 2))};
  return text.starts_with(line_of(fact)) ? std::optional(fact) : std::nullopt;
}

}  // namespace

std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string journal_entry(const Journal& journal, std::int64_t blocks) {
  std::string text;
  if (journal.length == 0) {
    text = line_of({"matmill journal", std::string(version)});
    for (const Fact& fact : journal.facts) text += line_of(fact);
    text += line_of({"plan", journal.plan});
  }
  if (journal.mixed) text += line_of({"mixed", "yes"});
  return text + line_of({"done", std::to_string(blocks)});
}

std::optional<Journal> read_journal(const std::string& path) {
  if (!file_id(path)) return std::nullopt;
  const File file = File::open(path);
  const std::string text = file.text(file.size(), 0);
  Journal journal;
  while (const auto fact = first_fact(std::string_view(text).substr(journal.length))) {
    const std::string& value = fact->value;
    if (journal.length == 0) {
      if (value != version) {
        fail(MATMILL_INVALID_ARGUMENT,
             "{} has format version {}, but this release reads version {}; use the release that "
             "wrote it, or start afresh with --from-scratch",
             path, value, version);
      }
    } else if (fact->name == "plan") {
      journal.plan = value;
    } else if (fact->name == "mixed") {
      journal.mixed = true;
    } else if (fact->name == "done") {
      std::from_chars(value.data(), value.data() + value.size(), journal.blocks);
    } else {
      journal.facts.push_back(*fact);
    }
    journal.length += std::ssize(line_of(*fact));
  }
  return journal.blocks > 0 ? std::optional(journal) : std::nullopt;
}

}  // namespace mm
