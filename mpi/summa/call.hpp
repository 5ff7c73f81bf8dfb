// Checks the arguments of a distributed product, on each rank and between ranks.
#pragma once

#include <matmill/mpi.h>

#include <string>

#include "core/scalar.hpp"
#include "summa/axis.hpp"
#include "summa/grid.hpp"

namespace mm::summa {

struct Call {
  Spread a;  // With transposes and windows applied. If alpha is 0, k is too.
  Spread b;
  Spread c;
  Scalar alpha;
  Scalar beta;
  Precision precision = Precision::automatic;
  std::string device;
  std::uint64_t gpu_memory = 0;
  std::uint64_t host_memory = 0;
  std::int64_t panel_depth = 0;
  std::int64_t message_bytes = 0;

  // The arguments that all ranks must share.
  struct Fact {
    const char* owner;  // Null for a part of a scalar, whose value is its bits.
    const char* name;
    std::int64_t value;
  };
  std::array<Fact, 3 * 13 + 5> facts{};  // For each matrix, and for the options.

  [[nodiscard]] std::int64_t k() const { return a.cols.size; }
};

// The rows and the columns of a whole matrix. `name` is "A" or the like.
std::array<Axis, 2> checked_axes(const Grid& grid, const matmill_mpi_layout* given,
                                 std::string_view name);

// Throws on this rank alone.
Call checked_call(const Grid& grid, const matmill_mpi_matrix* a, const matmill_mpi_matrix* b,
                  const matmill_mpi_matrix* c, const matmill_mpi_gemm_options* options);

// Collective. Throws on every rank if any two were given different products.
void check_same_everywhere(const Grid& grid, const Call& call);

}  // namespace mm::summa
