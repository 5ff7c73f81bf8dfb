// One job on several devices, in one process or on the ranks of a launcher.
//
// The leader, which is rank 0 or the only process, plans the job, deals its blocks and owns the
// sink. It alone has an outcome. docs/how-to/several-gpus.md says what users can count on.
#pragma once

#include <vector>

#include "stream/distribute/ranks.hpp"
#include "stream/execute/executor.hpp"
#include "stream/plan/schedule.hpp"

namespace mm {

struct Team {
  Team(Device& device) : devices{&device} {}  // NOLINT(google-explicit-constructor)
  Team(std::vector<Device*> own, Ranks* others) : devices(std::move(own)), ranks(others) {}

  [[nodiscard]] Device& first() const { return *devices.front(); }
  [[nodiscard]] bool alone() const { return devices.size() == 1 && ranks == nullptr; }
  [[nodiscard]] bool follows() const { return ranks != nullptr && ranks->seat().rank > 0; }

  std::vector<Device*> devices;  // This process's. There is at least one, and all are alike.
  Ranks* ranks = nullptr;
};

// Every rank calls this first. The leader learns who takes part, and throws unless all have been
// given the same job. A follower's result means nothing.
Topology handshake(const Workload& work, const SinkInfo& sink, const Team& team,
                   const Settings& settings, bool dry_run, const Progress& progress);

// As execute(), for the blocks that the schedule has left. `writer` is told of them in the plan's
// order, whoever formed them. `sinks_own` is the sink's writer, which lies behind it.
Execution lead(const Schedule& schedule, const Team& team, const SinkInfo& sink, Writer& writer,
               Writer& sinks_own, const Progress& progress);

// Forms the blocks that the leader gives, until there are no more or it says to stop.
void follow(const Workload& work, const Sink& sink, const Team& team, const Settings& settings,
            const Progress& progress);

// The next message, if any. Throws the failure of a rank that has left with one.
std::optional<Message> next_message(Ranks& ranks);

// Waits for that, and for nothing else.
Message await_message(Ranks& ranks, const Progress& progress);

}  // namespace mm
