// The threads of a check, and the way each reads a matrix.
#pragma once

#include <functional>
#include <vector>

#include "runtime/thread_pool.hpp"
#include "verify/sums.hpp"
#include "verify/verify.hpp"

namespace mm::verify {

class Reader {
 public:
  Reader(const Grid& grid, const Indices& loop);

  // Visits strips that cover a window of the source, with its entries rounded to `type`. Within
  // any row they come from left to right. It throws once the readers have been told to stop.
  void scan(const Source& source, Type type, const Window& window,
            const std::function<void(const Strip&)>& visit);

 private:
  const Grid& grid_;
  const Indices& loop_;
  std::vector<double> tile_;
  std::vector<double> strip_;
};

// Visits strips that cover a piece of C, whose first entry is (row, col).
void for_each_strip(const Grid& grid, const View& piece, std::int64_t row, std::int64_t col,
                    const std::function<void(const Strip&)>& visit);

// A part of the whole check, as fractions of it.
struct Stage {
  double begin = 0;
  double end = 1;

  [[nodiscard]] double at(std::int64_t done, std::int64_t count) const {
    return begin + (end - begin) * static_cast<double>(done) / static_cast<double>(count);
  }
};

// The part that reading a stored result takes.
inline constexpr double stored_share = 0.25;

class Readers {
 public:
  Readers(const Grid& grid, const VerifyProgress& progress) : grid_(grid), progress_(progress) {}

  void report(double fraction) const {
    if (progress_) progress_(fraction);
  }

  // Runs task(index, reader) for each index below `count`, while this thread reports progress. The
  // first exception from either side stops all the threads, and is thrown from here.
  void run(std::int64_t count, Stage stage,
           const std::function<void(std::int64_t, Reader&)>& task) const;

  // Scans a window in bands of rows. No two threads see rows of the same run of `group` rows.
  void scan(const Source& source, Type type, const Window& window, std::int64_t group, Stage stage,
            const std::function<void(const Strip&)>& visit) const;

 private:
  const Grid& grid_;
  const VerifyProgress& progress_;
};

}  // namespace mm::verify
