#include "io/formats/text/cell.hpp"

#include <cctype>
#include <charconv>

namespace mm {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view digits = "0123456789";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// Removes the first of these that the text starts with, and returns it.
std::string_view take_any(std::string_view& text, std::initializer_list<std::string_view> starts) {
  for (const std::string_view start : starts) {
    if (!text.starts_with(start)) continue;
    text.remove_prefix(start.size());
    return start;
  }
  return {};
}

// Moves the leading digits from `text` to `plain`, leaving out marks between groups of three.
void take_groups(std::string_view& text, std::string& plain, Notation notation) {
  const std::size_t first = std::min(text.find_first_not_of(digits), text.size());
  if (first == 0 || first > 3 || text[0] == '0') return;
  plain += text.substr(0, first);
  text.remove_prefix(first);
  std::string_view rest = text;
  const char* other = notation.decimal == '.' ? "," : ".";
  std::string_view mark = take_any(rest, {"\u00a0", "\u202f", "'", "\u2019"});
  if (mark.empty() && notation.grouped) mark = take_any(rest, {other});
  if (mark.empty() && notation.spaced) mark = take_any(rest, {" "});
  while (!mark.empty() && text.starts_with(mark)) {
    rest = text.substr(mark.size());
    if (std::min(rest.find_first_not_of(digits), rest.size()) != 3) return;
    plain += rest.substr(0, 3);
    text = rest.substr(3);
  }
}

Value parse_real(std::string_view text, Notation notation) {
  const std::string_view sign = take_any(text, {"+", "-", "\u2212"});
  const bool inf_or_nan = !text.empty() && std::string_view("iInN").find(text[0]) != npos;
  if (text.empty() || !(is_digit(text[0]) || text[0] == notation.decimal || inf_or_nan) ||
      text.back() == ',') {
    return {};
  }
  const bool negative = !sign.empty() && sign != "+";
  double value = 0;
  if (parse_plain(text, value, notation.decimal) == text.data() + text.size()) {
    return {Value::number, negative ? -value : value};
  }

  std::string plain;
  take_groups(text, plain, notation);
  plain += text;
  // Fortran writes the exponent of a double with a D.
  std::ranges::replace_if(
      plain, [](char c) { return c == 'D' || c == 'd'; }, 'e');

  const char* end = plain.data() + plain.size();
  const fast_float::parse_options options(fast_float::chars_format::general, notation.decimal);
  if (fast_float::from_chars_advanced(static_cast<const char*>(plain.data()), end, value, options)
          .ptr != end) {
    return {};
  }
  if (std::isinf(value) && !inf_or_nan) return {Value::garbled, 0, 0, "is too large for f64"};
  std::uint64_t whole = 0;
  if (const auto [stop, error] = std::from_chars(plain.data(), end, whole);
      stop == end && error == std::errc() &&
      (value >= 0x1p64 || static_cast<std::uint64_t>(value) != whole)) {
    return {Value::garbled, 0, 0,
            "is an integer that f64 cannot hold exactly; write it with a decimal mark if rounding "
            "is acceptable"};
  }
  return {Value::number, negative ? -value : value};
}

// As Python, MATLAB, R and Julia write them: (1+2j), 2j, 1-2i, 1 + 2im.
Value parse_complex(std::string_view text, Notation notation) {
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j') && !text.ends_with('i') && !text.ends_with("im")) return {};
  text.remove_suffix(text.ends_with('m') ? 2 : 1);
  std::size_t sign = 1;
  while ((sign = text.find_first_of("+-", sign)) != npos && (text[sign - 1] | 0x20) == 'e') ++sign;
  const bool both = sign != npos;
  const Value real = parse_real(both ? trimmed(text.substr(0, sign)) : "0", notation);
  const Value imag = parse_real(both ? trimmed(text.substr(sign + 1)) : text, notation);
  if (real.kind != Value::number || imag.kind != Value::number) return {};
  return {Value::complex, real.real, both && text[sign] == '-' ? -imag.real : imag.real};
}

// Null if it is just text.
const char* fault_of(std::string_view text) {
  if (text.starts_with('#') && (text.ends_with('!') || text.ends_with('?') || text == "###")) {
    return "is a spreadsheet's error, not a number";
  }
  if (text.find_first_of(digits) == npos) return nullptr;
  std::string bare(text);
  bool adorned = false;
  for (const std::string_view sign : {"%", "$", "\u20ac", "\u00a3", "\u00a5", "(", ")"}) {
    const std::size_t at = bare.find(sign);
    if (at == npos) continue;
    bare.erase(at, sign.size());
    adorned = true;
  }
  if (bare.find_first_not_of("0123456789+-.,; \t\u00a0") != npos) return nullptr;
  if (adorned) return "is not a plain number; save it without currency, percent signs or brackets";
  return bare.find_first_of(",; \t") != npos ? "is not a number" : nullptr;
}

}  // namespace

bool is_whole(std::string_view text) {
  take_any(text, {"+", "-"});
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

Value parse_value(std::string_view text, Notation notation) {
  if (text.empty()) return {Value::empty, NAN};
  if (const Value real = parse_real(text, notation); real.kind != Value::text) return real;
  if (is_among(text, {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"})) {
    return {Value::missing, NAN};
  }
  if (is_among(text, {"True", "TRUE", "true"})) return {Value::number, 1};
  if (is_among(text, {"False", "FALSE", "false"})) return {Value::number, 0};
  if (const Value complex = parse_complex(text, notation); complex.numeric()) return complex;
  const char* fault = fault_of(text);
  return fault != nullptr ? Value{Value::garbled, 0, 0, fault} : Value{};
}

bool is_named(std::string_view text, std::initializer_list<std::string_view> names) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
  return std::ranges::any_of(names,
                             [&](auto name) { return std::ranges::equal(text, name, same); });
}

std::string Cell::label() const {
  std::string label;
  for (std::size_t i = 0; i < text.size(); i += quoted && text[i] == '"' ? 2 : 1) label += text[i];
  return as_utf8(std::move(label));
}

Cell Cells::take() {
  const char* from = at_;
  const char* close = nullptr;
  if (at_ != end_ && *at_ == '"') {
    close = std::find(at_ + 1, end_, '"');
    while (end_ - close > 1 && close[1] == '"') close = std::find(close + 2, end_, '"');
    if (close != end_) from = close;
  }
  const char* stop = std::find_if(from, end_, [this](char c) { return is_delimiter(c); });
  const std::string_view text = trimmed({at_, stop});
  leave(stop);
  const bool quoted = close != nullptr && close - text.data() + 1 == std::ssize(text);
  return {quoted ? trimmed(text.substr(1, text.size() - 2)) : text, quoted};
}

}  // namespace mm
