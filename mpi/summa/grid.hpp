// The ranks as rows and columns: their messages, and how they come to one verdict.
//
// No rank may leave a collective call alone. So whatever can fail on just one runs inside
// `together`, and between two of those a rank only copies and communicates.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "api/boundary.hpp"

namespace mm::summa {

// Throws unless an MPI call succeeded. By default MPI ends the job first.
void check_mpi(int code, std::string_view action);

class Communicator {
 public:
  // Those ranks of `parent` that pass the same group, in the order of their keys.
  Communicator(MPI_Comm parent, int group, int key);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  [[nodiscard]] MPI_Comm get() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  // If `body` throws on any rank, all of them throw the error of the lowest such rank.
  template <class Body>
  void together(Body&& body) const {
    agree(guarded(body));
  }

  // Replaces each value by its least on any rank.
  void minimize(std::span<std::int64_t> values) const;

  // These two cut their bytes into messages of at most `limit`.
  void broadcast(std::span<std::byte> bytes, int root, std::size_t limit) const;
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from,
                std::size_t limit) const;

 private:
  void agree(matmill_status status) const;

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
};

using Place = std::array<int, 2>;  // A row and a column.

// The ranks that share a machine, and the caller's number among them.
struct Neighbours {
  int rank = 0;
  int count = 1;
};

class Grid {
 public:
  // Collective. Ranks fill the rows in turn. A count of 0 is chosen.
  Grid(MPI_Comm comm, int rows, int cols);

  [[nodiscard]] const Communicator& all() const { return all_; }
  [[nodiscard]] const Place& shape() const { return shape_; }
  [[nodiscard]] Place place_of(int rank) const { return {rank / shape_[1], rank % shape_[1]}; }
  [[nodiscard]] Place place() const { return place_of(all_.rank()); }
  [[nodiscard]] const Neighbours& neighbours() const { return neighbours_; }

  // The ranks whose place differs from the caller's in this dimension alone, numbered by it.
  [[nodiscard]] const Communicator& along(int dimension) const {
    return dimension == 0 ? column_ : row_;
  }

 private:
  Communicator all_;
  Place shape_;
  Communicator row_;
  Communicator column_;
  Neighbours neighbours_;
};

}  // namespace mm::summa
