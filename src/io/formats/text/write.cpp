// Writes delimited text and Matrix Market. A result's pieces come in any order and their digits
// have no fixed width, so they gather in binary, which can be resumed, and become text at the end.
#include "io/formats/text/write.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "io/arrays/array.hpp"

namespace mm {
namespace {

constexpr std::int64_t entries_at_a_time = 4096;

template <class Number>
std::string_view append_digits(std::string& text, Number value) {
  std::array<char, 32> digits;
  const std::size_t start = text.size();
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  return std::string_view(text).substr(start);
}

// The point keeps a row of whole numbers from being taken for a header.
template <class Real>
void append_real(std::string& text, Real value) {
  const std::string_view digits = append_digits(text, std::isnan(value) ? std::abs(value) : value);
  if (std::ranges::all_of(digits, [](char c) { return c != '.' && c <= '9'; })) text += ".0";
}

class TextWriter final : public Writer {
 public:
  TextWriter(const Destination& destination, std::int64_t rows, std::int64_t cols, Type type,
             TextStyle style)
      : style_(std::move(style)),
        line_(style_.matrix_market ? rows : cols),
        type_(type),
        entries_(dense_writer(destination, "", style_.matrix_market ? cols : rows, line_, type)),
        count_(rows * cols),
        poll_(destination.poll) {}

  void write(const View& piece, std::int64_t row, std::int64_t col) override {
    if (style_.matrix_market) std::swap(row, col);
    entries_->write(style_.matrix_market ? piece.transposed() : piece, row, col);
  }

  void finish_block(const Window& /*block*/) override {}

  void commit() override {
    file()->commit_text([this](const File& entries, const File& text) {
      if (is_integer(type_)) return print<std::int64_t>(entries, text, Type::i64);
      if (type_ == Type::f64 || type_ == Type::c128) return print<double>(entries, text, type_);
      print<float>(entries, text, is_complex(type_) ? type_ : Type::f32);
    });
  }

  OutputFile* file() override { return entries_->file(); }

 private:
  // Integers that go 0, 1 along the first row or column could be pandas' header or index. A sign on
  // the 0 tells them apart, and changes the number for no reader.
  [[nodiscard]] bool starts_a_count(const File& entries) const {
    if (!style_.header.empty() || !is_integer(type_)) return false;
    const auto is = [&](std::int64_t place, char value) {
      const std::int64_t size = size_of(type_);
      return place < count_ &&
             entries.text(size, place * size) == value + std::string(size - 1, '\0');
    };
    return is(0, 0) && (is(1, 1) || is(line_, 1));
  }

  // `printed` is a type that holds every entry, in one Number or two.
  template <class Number>
  void print(const File& entries, const File& out, Type printed) const {
    const std::int64_t parts = is_complex(type_) ? 2 : 1;
    std::vector<char> stored(entries_at_a_time * size_of(type_));
    std::vector<Number> numbers(entries_at_a_time * parts);
    std::string text = style_.header + (starts_a_count(entries) ? "+" : "");
    std::int64_t written = 0;
    std::int64_t position = 0;
    auto margin = style_.margin.begin();
    for (std::int64_t first = 0; first < count_; first += entries_at_a_time) {
      const std::int64_t count = std::min(entries_at_a_time, count_ - first);
      entries.read(stored.data(), count * size_of(type_), first * size_of(type_));
      convert(View::row_major(numbers.data(), printed, 1, count, count),
              View::row_major(stored.data(), type_, 1, count, count));
      for (std::int64_t i = 0; i < count; ++i) {
        if (margin != style_.margin.end() && (position == 0 || style_.delimiter == '\n')) {
          text += *margin++;
        }
        append_number(text, numbers[i * parts]);
        if (parts == 2) append_imaginary(text, numbers[i * parts + 1]);
        if (++position == line_) position = 0;
        text += position == 0 ? '\n' : style_.delimiter;
      }
      out.write(text.data(), std::ssize(text), written);
      written += std::ssize(text);
      text.clear();
      poll_();
    }
    out.write(text.data(), std::ssize(text), written);
  }

  template <class Number>
  void append_imaginary(std::string& text, Number value) const {
    if (style_.matrix_market) text += ' ';
    const std::size_t start = text.size();
    append_number(text, value);
    if (style_.matrix_market) return;
    if (text[start] != '-') text.insert(start, "+");
    text += 'j';
  }

  TextStyle style_;
  std::int64_t line_;
  Type type_;
  std::unique_ptr<Writer> entries_;
  std::int64_t count_;
  Poll poll_;
};

}  // namespace

void append_number(std::string& text, std::int64_t value) { append_digits(text, value); }

void append_number(std::string& text, double value) { append_real(text, value); }

// Most readers round text to f64 and that to f32. This value's shortest digits do not survive it.
void append_number(std::string& text, float value) {
  if (std::abs(value) == 7.038531e-26F) return append_real<double>(text, value);
  append_real(text, value);
}

// A leading apostrophe marks a cell as text. Quotes alone do not, but they keep a spreadsheet that
// splits at another delimiter from starting a cell inside the label.
std::string csv_label(std::string_view label) {
  std::string field;
  const std::string_view start = label.substr(std::min(label.find_first_not_of(' '), label.size()));
  for (const std::string_view sign :
       {"=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠"}) {
    if (start.starts_with(sign)) field = "'";
  }
  if (field.empty() && label.find_first_of(",;\"\t\r\n ") == std::string_view::npos) {
    return std::string(label);
  }
  for (const char c : label) field.append(c == '"' ? 2 : 1, c);
  return '"' + field + '"';
}

std::unique_ptr<Writer> text_writer(const Destination& destination, std::int64_t rows,
                                    std::int64_t cols, Type type, TextStyle style) {
  return std::make_unique<TextWriter>(destination, rows, cols, type, std::move(style));
}

}  // namespace mm
