// Brings each rank its panels of one operand, which is A or the transpose of B: a matrix with the
// rows of the target, which is C or its transpose, and a column for each step along k.
//
// The ranks that hold the same rows of the target are a team, and need the same panel. It is cut
// along k into a slice for each member. First each member collects its slice from the ranks that
// hold it, however they differ from the target in blocks, offsets or orientation. Then each
// broadcasts its slice to the team. Panels are column-major, so a slice is one piece of memory.
#pragma once

#include <memory>
#include <vector>

#include "summa/axis.hpp"
#include "summa/grid.hpp"

namespace mm::summa {

class Feed {
 public:
  Feed(const Grid& grid, const Spread& operand, const Axis& target);

  // Whether every rank has its panels in its own array.
  [[nodiscard]] bool in_place() const { return in_place_; }

  // The memory that `allocate` takes.
  [[nodiscard]] std::int64_t bytes(std::int64_t depth) const;
  void allocate(std::int64_t depth);

  // Collective, and allocates nothing. The panel stays valid during the next call too.
  View fetch(std::int64_t begin, std::int64_t depth, std::size_t message_bytes);

 private:
  // Consecutive rows of an array.
  struct Run {
    std::int64_t first;
    std::int64_t count;
  };
  // Those rows of this rank that one place holds too, under another axis.
  struct Shared {
    std::vector<Run> runs;
    std::int64_t count = 0;
  };
  struct Range {
    std::int64_t begin;
    std::int64_t end;
  };

  [[nodiscard]] std::vector<Shared> shared(const Axis& own, const Axis& other) const;
  [[nodiscard]] std::array<std::int64_t, 4> buffer_bytes(std::int64_t depth) const;
  [[nodiscard]] Range slice(const Range& step, int member) const;
  [[nodiscard]] bool supplies(const Place& sender, const Place& receiver) const;
  [[nodiscard]] View pack(const Range& step, const Place& receiver) const;
  void collect(const Range& step, const View& panel, std::size_t message_bytes) const;

  const Grid& grid_;
  Spread operand_;
  Axis target_;
  const Communicator& team_;
  bool in_place_;
  std::int64_t height_;           // Of this team's panels.
  std::vector<Shared> outgoing_;  // Rows of the operand's array, by team.
  std::vector<Shared> incoming_;  // Rows of the panel, by the place that holds them.
  std::array<std::unique_ptr<std::byte[]>, 4> buffers_;  // Two panels, an outbox and an inbox.
  int turn_ = 0;
};

}  // namespace mm::summa
