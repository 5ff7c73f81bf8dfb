// The command as one rank among several that a launcher has started.
#pragma once

#include <matmill/c/base.h>

#include <string>
#include <string_view>

namespace mm::cli {

// Starts MPI if there are several ranks, and `command` is one that they can share. The library then
// finds the ranks by itself. From here on, only rank 0 has a standard output.
void join_launch(std::string_view command);

// Whether another rank speaks for this one.
bool is_follower();

// Ends the command on every rank together. A failure of any is printed once. Returns the process's
// exit status.
int conclude(matmill_status status, const std::string& message);

}  // namespace mm::cli
