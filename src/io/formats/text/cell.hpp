// The cells of a line of text, and the numbers that they spell.
#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>

#include "io/formats/delimited/lines.hpp"

namespace mm {

struct Notation {
  char decimal = '.';
  bool grouped = false;   // Whether the other mark may set thousands apart, as in 1,234.5.
  bool spaced = grouped;  // Whether a plain space may, though 10 100 can as well be two numbers.
};

struct Value {
  enum Kind {
    empty,
    missing,  // Such as NA.
    number,
    complex,
    garbled,  // Meant as a number, but not one that can be read. `fault` says why.
    text,
  };
  Kind kind = text;
  double real = 0;
  double imag = 0;
  const char* fault = "is not a number";

  [[nodiscard]] bool numeric() const { return kind == number || kind == complex; }
  [[nodiscard]] bool figure() const { return numeric() || kind == garbled; }  // Meant as a number.
};

// `text` is a whole cell, with no blanks or quotes around it.
Value parse_value(std::string_view text, Notation notation);

// Whether it is digits alone, after a sign.
bool is_whole(std::string_view text);

// Returns the end of the number that starts the text, or null if it takes parse_value to judge.
[[gnu::always_inline]] inline const char* parse_plain(std::string_view text, double& value,
                                                      char decimal) {
  const char* first = text.data();
  const auto [stop, error] = fast_float::from_chars_advanced(
      first, first + text.size(), value,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  if (error != std::errc() || (std::abs(value) >= 0x1p53 && is_whole({first, stop})))
    return nullptr;
  return stop;
}

struct Cell {
  std::string_view text;  // Quotes inside it are still doubled.
  bool quoted = false;

  [[nodiscard]] std::string label() const;
};

// Whether it is one of these, in either letter case.
bool is_named(std::string_view text, std::initializer_list<std::string_view> names);

// Walks along a line. A delimiter of ' ' is any run of blanks.
class Cells {
 public:
  Cells(std::string_view line, char delimiter)
      : at_(line.data()), end_(at_ + line.size()), delimiter_(delimiter) {
    skip_blanks();
    more_ = at_ != end_ || delimiter != ' ';
  }

  [[nodiscard]] bool more() const { return more_; }

  // The next cell's first character, if that is not empty.
  [[nodiscard]] char first() const { return *at_; }

  Cell take();

  // The quick way, for a plain number. Otherwise it returns false, and takes nothing.
  // Here and below, the decimal mark must not be the delimiter.
  [[gnu::always_inline]] bool take_plain(double& value, char decimal) {
    const char* stop = parse_plain({at_, end_}, value, decimal);
    if (stop == nullptr || (stop != end_ && !is_delimiter(*stop))) return false;
    leave(stop);
    return true;
  }

  // Likewise, for up to 18 digits and nothing else.
  [[gnu::always_inline]] bool take_digits(std::int64_t& value) {
    const char* stop = at_;
    const char* limit = at_ + std::min<std::ptrdiff_t>(end_ - at_, 18);
    for (value = 0; stop != limit && *stop >= '0' && *stop <= '9'; ++stop) {
      value = 10 * value + (*stop - '0');
    }
    if (stop == at_ || (stop != end_ && !is_delimiter(*stop))) return false;
    leave(stop);
    return true;
  }

  // The quickest way, for a run of numbers such as -12.345, with at most 8 digits on either side of
  // the mark. Returns how many it took. The line must be from Lines, and rounding to nearest.
  std::int64_t take_short(std::span<double> values, char decimal);

 private:
  [[nodiscard]] bool is_delimiter(char c) const {
    return c == delimiter_ || (c == '\t' && delimiter_ == ' ');
  }

  void skip_blanks() {
    while (at_ != end_ && (*at_ == ' ' || (*at_ == '\t' && delimiter_ != '\t'))) ++at_;
  }

  // Moves past the delimiter at `stop`, if that is not the end.
  void leave(const char* stop) {
    more_ = stop != end_;
    at_ = more_ ? stop + 1 : stop;
    skip_blanks();
    if (at_ == end_ && delimiter_ == ' ') more_ = false;
  }

  const char* at_;
  const char* end_;
  char delimiter_;
  bool more_;
};

}  // namespace mm
