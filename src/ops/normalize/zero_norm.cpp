#include "ops/normalize/zero_norm.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "stream/execute/pass.hpp"

namespace mm {
namespace {

constexpr const char* topic = "zero norm";

}  // namespace

std::string named_vectors(const Job& job, Axis axis, std::span<const std::int64_t> indices,
                          bool more) {
  const Source& source = axis == Axis::rows ? *job.a : *job.b;
  const Axis role = job.swapped ? other(axis) : axis;
  const SourceInfo& info = source.info();
  std::string matrix = info.file ? info.name : role == Axis::rows ? "A" : "B";
  if (info.axes == 1) return matrix;
  const std::vector<std::string> labels = source.labels(axis);
  std::vector<std::string> names;
  for (const std::int64_t index : indices) {
    const bool labelled = !labels.empty() && !labels.at(index).empty();
    names.push_back(labelled ? fmt::format("{:?}", labels[index]) : std::to_string(index));
  }
  const char* noun = info.file ? info.noun(axis) : role == Axis::rows ? "row" : "column";
  return fmt::format("{}{} {}{} of {}", noun, names.size() == 1 ? "" : "s", fmt::join(names, ", "),
                     more ? " and more" : "", matrix);
}

void ZeroNorms::add(Axis axis, std::int64_t index) {
  auto& [indices, count] = axes_.at(static_cast<std::size_t>(axis));
  for (std::int64_t& kept : std::span(indices).first(count)) {
    if (kept == index) return;
    if (kept > index) std::swap(kept, index);
  }
  if (count < std::ssize(indices)) indices.at(count++) = index;
}

ZeroNorms::ZeroNorms(const Findings& findings) {
  for (const Finding& found : findings) {
    if (found.topic == topic) add(static_cast<Axis>(found.first), found.second);
  }
}

ZeroNorms::ZeroNorms(Queue& queue, const View& marks, std::int64_t rows) {
  std::vector<std::int8_t> some(std::min<std::int64_t>(marks.cols, source_scratch_bytes));
  for (std::int64_t first = 0; first < marks.cols; first += std::ssize(some)) {
    const std::int64_t count = std::min(std::ssize(some), marks.cols - first);
    queue.read_back(bytes_of(some.data(), count), marks.block(0, first, 1, count));
    for (std::int64_t at = first; at < first + count; ++at) {
      if (some[at - first] == 0) continue;
      at < rows ? add(Axis::rows, at) : add(Axis::cols, at - rows);
    }
  }
}

void ZeroNorms::report(Findings& findings) const {
  for (std::int64_t axis = 0; axis < std::ssize(axes_); ++axis) {
    const auto& [indices, count] = axes_.at(axis);
    for (const std::int64_t index : std::span(indices).first(count)) {
      findings.push_back({topic, axis, index});
    }
  }
}

std::string ZeroNorms::warnings(const Job& job) const {
  const auto warning = [&](Axis axis) {
    const auto& [indices, count] = axes_.at(static_cast<std::size_t>(axis));
    if (count == 0) return std::string();
    return fmt::format(
        "{} {} {}, so {} {}s are NaN\n",
        named_vectors(job, axis, std::span(indices).first(std::min(count, most_named)),
                      count > most_named),
        count == 1 ? "is" : "are", job.normalize == Normalize::cosine ? "zero" : "constant",
        count == 1 ? "its" : "their", name(job.normalize));
  };
  return warning(Axis::rows) + warning(Axis::cols);
}

}  // namespace mm
