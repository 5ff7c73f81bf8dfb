#include "stream/flats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace mm {

void Flats::add(Axis axis, std::int64_t index) {
  auto& [indices, count] = axes_.at(static_cast<std::size_t>(axis));
  for (std::int64_t& kept : std::span(indices).first(count)) {
    if (kept == index) return;
    if (kept > index) std::swap(kept, index);
  }
  if (count < std::ssize(indices)) indices.at(count++) = index;
}

void Flats::add(const Flats& others) {
  for (const Axis axis : {Axis::rows, Axis::cols}) {
    const auto& [indices, count] = others.axes_.at(static_cast<std::size_t>(axis));
    for (const std::int64_t index : std::span(indices).first(count)) add(axis, index);
  }
}

std::string Flats::warnings(Normalize normalize) const {
  const auto warning = [&](const First& first, std::string_view line, char matrix) {
    if (first.count == 0) return std::string();
    const bool one = first.count == 1;
    return fmt::format(
        "{}{} {}{} of {} {} {}, so {} {}s are NaN\n", line, one ? "" : "s",
        fmt::join(std::span(first.indices).first(std::min(first.count, most_named)), ", "),
        first.count > most_named ? " and more" : "", matrix, one ? "is" : "are",
        normalize == Normalize::cosine ? "zero" : "constant", one ? "its" : "their",
        name(normalize));
  };
  return warning(axes_[0], "row", 'A') + warning(axes_[1], "column", 'B');
}

}  // namespace mm
