#include "stream/distribute/team.hpp"

#include <map>
#include <random>
#include <thread>

#include "cpu/host.hpp"
#include "stream/checkpoint/resume.hpp"
#include "stream/distribute/wire.hpp"

namespace mm {
namespace {

std::vector<Fact> terms_of(const Workload& work, const SinkInfo& sink, const DeviceInfo& device,
                           const Settings& settings, bool dry_run) {
  std::vector<Fact> terms = facts_of(work, device);
  const auto on_or_off = [](bool flag) { return flag ? "on" : "off"; };
  terms.insert(terms.end(), {{"the output", sink.name},
                             {"the GPU budget", std::to_string(settings.gpu_memory)},
                             {"the host budget", std::to_string(settings.host_memory)},
                             {"verification", on_or_off(settings.verify)},
                             {"a dry run", on_or_off(dry_run)}});
  return terms;
}

// A process's terms, and the memory that it finds free.
std::string hello_of(const std::vector<Fact>& terms, const Team& team) {
  std::string hello;
  put(hello, terms.size());
  for (const Fact& term : terms) {
    put_text(hello, term.name);
    put_text(hello, term.value);
  }
  put(hello, team.ranks != nullptr ? team.ranks->seat() : Seat{});
  put(hello, host_memory().free_bytes);
  for (const Device* device : team.devices) {
    put_text(hello, device->info().id);
    put(hello, device->free_bytes());
  }
  return hello;
}

void check_terms(Unpacker& hello, const std::vector<Fact>& own, int rank) {
  std::vector<Fact> theirs(hello.get<std::size_t>());
  for (Fact& term : theirs) {
    term.name = hello.text();
    term.value = hello.text();
  }
  if (theirs == own) return;
  const auto [here, there] = std::ranges::mismatch(own, theirs);
  fail(MATMILL_INVALID_ARGUMENT,
       "ranks 0 and {} have different jobs{}; give all the same command, files and kind of device, "
       "or set MATMILL_MPI=0 to run separate jobs",
       rank,
       here == own.end() || there == theirs.end() || here->name != there->name
           ? ""
           : fmt::format(": {} is {} on one and {} on the other", here->name, here->value,
                         there->value));
}

}  // namespace

Topology handshake(const Workload& work, const SinkInfo& sink, const Team& team,
                   const Settings& settings, bool dry_run, const Progress& progress) {
  if (team.alone()) return {};
  const std::vector<Fact> terms = terms_of(work, sink, team.first().info(), settings, dry_run);
  std::vector<std::string> hellos{hello_of(terms, team)};
  if (team.follows()) {
    team.ranks->send(0, hellos.front());
    return {};
  }
  if (team.ranks != nullptr) hellos.resize(team.ranks->seat().ranks);
  for (std::size_t heard = 1; heard < hellos.size(); ++heard) {
    Message message = await_message(*team.ranks, progress);
    hellos.at(message.from) = std::move(message.bytes);
  }

  struct Memory {
    std::uint64_t free = UINT64_MAX;
    std::uint64_t users = 0;
    int process = 0;  // The last user's.
  };
  std::map<std::pair<int, std::string_view>, Memory> memories;  // By machine and device.
  Topology topology{.devices = {}};
  std::uint64_t host_free = UINT64_MAX;
  for (const std::string& bytes : hellos) {
    Unpacker hello(bytes);
    check_terms(hello, terms, topology.processes());
    const auto seat = hello.get<Seat>();
    host_free = std::min(host_free, hello.get<std::uint64_t>() / seat.local_ranks);
    for (int& devices = topology.devices.emplace_back(); !hello.done(); ++devices) {
      Memory& memory = memories[{seat.machine, hello.text()}];
      if (memory.users > 0 && memory.process != topology.processes() &&
          team.first().info().gpu >= 0)
        topology.turn_key = std::uint64_t{std::random_device{}()} + 1;
      memory = {std::min(memory.free, hello.get<std::uint64_t>()), memory.users + 1,
                topology.processes()};
    }
  }
  topology.host_free = host_free;
  for (const auto& [place, memory] : memories) {
    topology.gpu_free =
        std::min(topology.gpu_free.value_or(UINT64_MAX), memory.free / memory.users);
  }
  return topology;
}

std::optional<Message> next_message(Ranks& ranks) {
  for (std::optional<Message> message = ranks.receive(); message; message = ranks.receive()) {
    if (!message->exit) return message;
    if (*message->exit != MATMILL_OK) throw Error(*message->exit, message->bytes);
  }
  return std::nullopt;
}

Message await_message(Ranks& ranks, const Progress& progress) {
  for (Backoff backoff;; std::this_thread::sleep_for(backoff.next())) {
    if (std::optional<Message> message = next_message(ranks)) return std::move(*message);
    progress.report(0);
  }
}

}  // namespace mm
