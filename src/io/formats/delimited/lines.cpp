#include "io/formats/delimited/lines.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "core/error.hpp"

namespace mm {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::int64_t first_buffer_bytes = 128 << 10;

}  // namespace

Lines::Lines(const File& file, bool quotes)
    : file_(file),
      quotes_(quotes),
      offset_(file.text(3, 0) == byte_order_mark ? 3 : 0),
      unread_(file.size() - offset_),
      buffer_(std::clamp<std::int64_t>(unread_, 1, first_buffer_bytes) + line_padding) {}

// Remembering the answer keeps the search for a mark that the file lacks from being quadratic.
std::size_t Lines::find(Mark mark, std::size_t from) {
  if (after_[mark] <= from) {
    const void* found = std::memchr(buffer_.data() + from, "\n\r\""[mark], end_ - from);
    after_[mark] = 1 + (found != nullptr ? static_cast<const char*>(found) - buffer_.data() : end_);
  }
  return after_[mark] - 1;
}

// end_ if the line does not end in the buffer.
std::size_t Lines::line_end() {
  inner_ends_ = 0;
  const std::string_view text(buffer_.data(), end_);
  const bool quotes = quotes_ && !text.substr(begin_).starts_with("# ");
  for (std::size_t from = begin_;;) {
    const std::size_t end = std::min(find(line_feed, from), find(carriage_return, from));
    const std::size_t open = quotes ? find(quote, from) : end_;
    if (open >= end) return end;
    from = open + 1;
    if (open > begin_ && std::string_view(",;|\t \"").find(text[open - 1]) == std::string::npos) {
      continue;
    }
    // A doubled quote closes the cell and opens it again.
    const std::size_t close = find(quote, from);
    if (close == end_ && unread_ > 0) return end_;
    if (close == end_) {
      fail(MATMILL_INVALID_ARGUMENT, "{} has a quote on line {} that is never closed", file_.path(),
           number_);
    }
    if (close > end) inner_ends_ += std::ranges::count(text.substr(from, close - from), '\n');
    from = close + 1;
  }
}

void Lines::refill() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (end_ + line_padding == buffer_.size()) {
    if (end_ >= max_line_bytes) {
      fail(MATMILL_INVALID_ARGUMENT,
           "line {} of {} passes the limit of {} bytes; look for an open quote, or save the "
           "matrix transposed or in a binary format",
           number_, file_.path(), max_line_bytes);
    }
    buffer_.resize(std::min(2 * end_, max_line_bytes) + line_padding);
  }
  const std::int64_t bytes =
      std::min(unread_, static_cast<std::int64_t>(buffer_.size() - line_padding - end_));
  file_.read(buffer_.data() + end_, bytes, offset_);
  offset_ += bytes;
  unread_ -= bytes;
  end_ += bytes;
  after_ = {};
}

bool Lines::next(std::string_view& line) {
  if (begin_ == end_ && unread_ == 0) return false;
  number_ += 1 + inner_ends_;
  std::size_t end = line_end();
  for (; end + 1 >= end_ && unread_ > 0; end = line_end()) refill();  // A CR may have an LF next.
  line = {buffer_.data() + begin_, end - begin_};
  const bool pair = end + 1 < end_ && buffer_[end] == '\r' && buffer_[end + 1] == '\n';
  begin_ = std::min(end + (pair ? 2 : 1), end_);
  return true;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break = "\xc2\xa0";
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && (is_blank(text.front()) || text.starts_with(no_break))) {
    text.remove_prefix(is_blank(text.front()) ? 1 : 2);
  }
  while (!text.empty() && (is_blank(text.back()) || text.ends_with(no_break))) {
    text.remove_suffix(is_blank(text.back()) ? 1 : 2);
  }
  return text;
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return fmt::format("{:?}{}", text.substr(0, length), length < text.size() ? "..." : "");
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return true;
  const std::unique_ptr<void, int (*)(iconv_t)> decoder(iconv_open("UTF-8", "UTF-8"), iconv_close);
  std::string copy(text);
  char* from = const_cast<char*>(text.data());
  char* to = copy.data();
  std::size_t left = text.size();
  std::size_t room = left;
  return iconv(decoder.get(), &from, &left, &to, &room) == 0;
}

void check_utf8(std::string_view text, const File& file, std::int64_t line) {
  if (is_utf8(text) && text.find('\0') == text.npos) return;
  fail(MATMILL_INVALID_ARGUMENT,
       "{0} is not UTF-8 text: line {1} has {2}; name its encoding, as in {0}:encoding=cp1252",
       file.path(), line, excerpt(text));
}

void check_words(std::string_view text, const File& file, std::int64_t line) {
  if (text.find('\xa0') != text.npos || text.find('\0') != text.npos) check_utf8(text, file, line);
}

std::string as_utf8(std::string text) {
  if (is_utf8(text)) return text;
  std::string escaped;
  for (const unsigned char c : text) {
    escaped += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return escaped;
}

}  // namespace mm
