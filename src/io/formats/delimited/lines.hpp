// A UTF-8 text file, a line at a time. Lines end in LF, CRLF or CR.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/file.hpp"

namespace mm {

inline constexpr std::size_t max_line_bytes = std::size_t{64} << 20U;

// This many bytes after a line can be read, though they mean nothing.
inline constexpr std::size_t line_padding = 64;

class Lines {
 public:
  // With `quotes`, a line goes on past a line end that is inside a quoted cell.
  Lines(const File& file, bool quotes);

  // Sets the line, without its end, until the next call. False if there are no more.
  bool next(std::string_view& line);

  // Of the line that was given last, counted from 1 as an editor counts.
  [[nodiscard]] std::int64_t number() const { return number_; }

 private:
  enum Mark { line_feed, carriage_return, quote };

  std::size_t find(Mark mark, std::size_t from);
  std::size_t line_end();
  void refill();

  const File& file_;
  bool quotes_;
  std::int64_t offset_;
  std::int64_t unread_;  // Bytes of the file that are not yet in the buffer.
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::array<std::size_t, 3> after_{};  // One past where each mark was last found; 0 if not sought.
  std::int64_t number_ = 0;
  std::int64_t inner_ends_ = 0;  // Line ends inside the last line.
};

// Without blanks and no-break spaces at either end.
std::string_view trimmed(std::string_view text);

// The start of some text, quoted and escaped for a message.
std::string excerpt(std::string_view text);

bool is_utf8(std::string_view text);

// Throws unless the text, which is on that line of the file, is UTF-8.
void check_utf8(std::string_view text, const File& file, std::int64_t line);

// The same for a label or a remark, which can be in any encoding. But the no-break space of
// Windows-1252 and Latin-1 could make a number pass for one.
void check_words(std::string_view text, const File& file, std::int64_t line);

// Text in an unknown encoding gets \xNN for each byte outside ASCII.
std::string as_utf8(std::string text);

}  // namespace mm
