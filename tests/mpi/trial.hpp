// Distributed products of small integers, whose results are exact in every type. Each rank can work
// out any entry of any matrix, so it checks its own part of C alone.
//
// A test must make the same collective calls on every rank, so it never returns early on a failure.
#pragma once

#include <gtest/gtest.h>
#include <matmill/mpi.hpp>

#include <random>

namespace matmill::test {

using Index = std::int64_t;
using Value = std::complex<double>;

int world_rank();
int world_size();

// Every pair of rows and columns that has a place for each rank.
std::vector<std::array<int, 2>> grid_shapes();

// One rank's array of a matrix. Outside the window, and in the gaps, it is NaN or else 77.
class Dealt {
 public:
  // `shape` has all but data and ld. `seed` picks the entries, and 0 makes them all poison.
  Dealt(const mpi::Grid& grid, const mpi::Matrix& shape, int seed, Index gap);

  [[nodiscard]] mpi::Matrix matrix();
  [[nodiscard]] const std::vector<std::byte>& bytes() const { return bytes_; }

  [[nodiscard]] Index cols() const { return shape_.transpose ? shape_.rows : shape_.cols; }

  // Entry (i, j) of the operand, as it was at first.
  [[nodiscard]] Value at(Index i, Index j) const;

  // Whether the operand now holds these values, and nothing else has changed. Of its entries, one
  // in `stride` is looked at.
  [[nodiscard]] testing::AssertionResult holds(const std::function<Value(Index, Index)>& expected,
                                               Index stride) const;

 private:
  template <class Visit>
  void for_each_element(Visit visit) const;
  [[nodiscard]] Value poison() const;

  mpi::Matrix shape_;
  int seed_;
  mpi::Share share_;
  std::vector<std::byte> bytes_;
};

struct Trial {
  Dealt a;
  Dealt b;
  Dealt c;
  mpi::GemmOptions options;
  std::string description;

  mpi::Report run(const mpi::Grid& grid);
  [[nodiscard]] testing::AssertionResult is_right(Index stride = 1) const;
};

// Whole matrices in square blocks.
Trial plain_trial(const mpi::Grid& grid, Type type, Index m, Index n, Index k, Index block);

// Draws everything that PBLAS lets a caller vary, and unless `pblas` is set, the rest too.
Trial random_trial(const mpi::Grid& grid, Type type, std::mt19937& random, bool pblas);

}  // namespace matmill::test
