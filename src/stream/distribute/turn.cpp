// The lock is a name in Linux's abstract space of sockets, so it needs no file. Nothing listens.
#include "stream/distribute/turn.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <thread>

namespace mm {

using namespace std::chrono_literals;

Turn::Turn(std::uint64_t key, std::string_view device_id, std::chrono::milliseconds length)
    : name_(key == 0 ? ""
                     : fmt::format("matmill-turn-{:x}-{:x}", key,
                                   std::hash<std::string_view>{}(device_id))),
      length_(length) {}

void Turn::take(const std::function<void()>& meanwhile) {
  constexpr auto pause = 1ms;
  if (name_.empty() || (held_ && std::chrono::steady_clock::now() < taken_ + length_)) return;
  if (held_) {
    give_up();
    std::this_thread::sleep_for(3 * pause);
  }
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name_.copy(address.sun_path + 1, name_.size());
  File lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), name_);
  while (bind(lock.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
             0 &&
         errno == EADDRINUSE) {
    meanwhile();
    std::this_thread::sleep_for(pause);
  }
  held_.emplace(std::move(lock));
  taken_ = std::chrono::steady_clock::now();
}

}  // namespace mm
