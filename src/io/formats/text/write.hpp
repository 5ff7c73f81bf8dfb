// Numbers, labels and matrices as the text that matmill writes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/format.hpp"

namespace mm {

// Appends the fewest digits that give the value back, with a point or an exponent unless an
// integer.
void append_number(std::string& text, double value);
void append_number(std::string& text, float value);
void append_number(std::string& text, std::int64_t value);

// A label as one CSV field that a spreadsheet shows as text, and never runs as a formula.
std::string csv_label(std::string_view label);

struct TextStyle {
  std::string header;
  char delimiter;      // Between the entries of a line.
  bool matrix_market;  // Then lines are columns, and the parts of a complex number stand apart.
  std::vector<std::string> margin{};  // What starts each line after the header, if anything does.
};

std::unique_ptr<Writer> text_writer(const Destination& destination, std::int64_t rows,
                                    std::int64_t cols, Type type, TextStyle style);

}  // namespace mm
