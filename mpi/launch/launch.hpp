// libmatmill_launch: all that `matmill multiply` and `gram` use of MPI. The command loads it only
// under a launcher, and so starts where MPI is not installed. It is C++, for one release alone.
#pragma once

#include <string>

#include "stream/distribute/ranks.hpp"

namespace mm {

class Launch : public Ranks {
 public:
  // Sends this rank's last message, waits for those of the others, and ends MPI. Returns rank 0's
  // status. A rank that has failed waits only so long, and then returns nothing.
  virtual std::optional<matmill_status> leave(matmill_status status,
                                              const std::string& message) = 0;

  // Has the launcher end every rank.
  virtual void abort(int exit_status) = 0;
};

// Starts MPI. Null if the library is of another release.
using Join = Launch*(const char* release);
inline constexpr const char* join_symbol = "matmill_launch_join";

}  // namespace mm
