// The processes that a launcher such as mpirun has started for one job, and the messages between
// them. Rank 0 leads: every message is from it or to it. libmatmill_launch implements this on MPI.
#pragma once

#include <matmill/c/base.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

namespace mm {

struct Seat {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;  // Among those on the same machine.
  int local_ranks = 1;
  int machine = 0;  // The lowest rank there.
};

struct Message {
  int from = 0;
  std::string bytes;
  // Set in a rank's last message, whose bytes then say what went wrong, if anything did.
  std::optional<matmill_status> exit{};
};

// One thread uses it, and no call waits for another rank's work.
class Ranks {
 public:
  virtual ~Ranks() = default;

  [[nodiscard]] virtual const Seat& seat() const = 0;

  // Messages between two ranks arrive in order.
  virtual void send(int to, std::string bytes) = 0;
  virtual std::optional<Message> receive() = 0;

  // Whether all that this rank has sent has been received.
  virtual bool delivered() = 0;
};

// How long to sleep before looking for messages again. A blocking call of MPI would spin instead,
// on a core that the job needs.
class Backoff {
 public:
  std::chrono::microseconds next() { return std::exchange(pause_, std::min(2 * pause_, longest)); }
  void reset() { pause_ = shortest; }

 private:
  static constexpr std::chrono::microseconds shortest{20};
  static constexpr std::chrono::microseconds longest{1000};

  std::chrono::microseconds pause_ = shortest;
};

// A function of libmatmill_launch, without arguments, that returns the process's Ranks*. Only the
// command loads that library, so a program's own calls stay its own under any launcher.
inline constexpr const char* ranks_symbol = "matmill_launch_ranks";

}  // namespace mm
