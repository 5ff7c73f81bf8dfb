// Finite entries that become infinite as they are read in a narrower type.
#pragma once

#include <atomic>
#include <complex>
#include <functional>
#include <string>

#include "io/sink.hpp"

namespace mm {

// The largest size of a finite entry, or of one part of it.
double largest_entry(Type type);

// Whether a source can have such entries.
bool narrows(const SourceInfo& source, Type type);

// An entry that is not finite as it was read.
struct NonFiniteEntry {
  std::int64_t row;
  std::int64_t col;
  std::complex<double> value;
  bool narrowed;  // It is finite in the source.
};

// Visits those of a piece that was read from this window of the source.
void for_each_nonfinite(const Source& source, const View& piece, const Window& window,
                        const std::function<void(const NonFiniteEntry&)>& visit);

// A line for a report, or nothing if the count is 0. `matrix` is what to call the source.
std::string narrowing_warning(std::int64_t count, std::string_view matrix, const SourceInfo& source,
                              Type type);

// Another source, which counts the entries that are narrowed as it is read.
class NarrowingCounter final : public Source {
 public:
  explicit NarrowingCounter(const Source& source) : source_(source) {}

  [[nodiscard]] const SourceInfo& info() const override { return source_.info(); }
  void read(const View& dst, std::int64_t row, std::int64_t col) const override;
  void check_unchanged() const override { source_.check_unchanged(); }

  [[nodiscard]] std::int64_t count() const { return count_; }

 private:
  const Source& source_;
  mutable std::atomic<std::int64_t> count_ = 0;
};

}  // namespace mm
