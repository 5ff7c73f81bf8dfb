#include "cli/served.hpp"

#include <sys/socket.h>
#include <nlohmann/json.hpp>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <mutex>

#include "core/error.hpp"
#include "core/type.hpp"

namespace mm::cli {
namespace {

using Request = std::array<std::int64_t, 6>;

std::uint64_t held_bytes = 0;

// One request and its reply.
class Exchange {
 public:
  Exchange(int socket, const Request& request, std::string_view operand = {}) : socket_(socket) {
    transfer(send, reinterpret_cast<const char*>(request.data()), sizeof request);
    transfer(send, operand.data(), operand.size());
    receive(reply_.data(), sizeof reply_);
    if (reply_[0] != 0) fail(static_cast<matmill_status>(reply_[0]), "{}", text());
  }

  void receive(void* data, std::size_t bytes) { transfer(recv, static_cast<char*>(data), bytes); }

  std::string text() {
    std::string all(reply_[1], '\0');
    receive(all.data(), all.size());
    return all;
  }

 private:
  void transfer(auto call, auto* data, std::size_t bytes) const {
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t some = call(socket_, data + done, bytes - done, MSG_NOSIGNAL);
      if (some < 0 && errno == EINTR) continue;
      if (some <= 0) fail(MATMILL_IO_ERROR, "the process that reads Zarr and Parquet has ended");
      done += some;
    }
  }

  static inline std::mutex mutex_;
  std::scoped_lock<std::mutex> lock_{mutex_};
  int socket_;
  std::array<std::int64_t, 2> reply_{};
};

}  // namespace

std::optional<Served> open_served(const std::string& operand, std::uint64_t host_memory) {
  const char* descriptor = std::getenv("MATMILL_SERVER");  // NOLINT(concurrency-mt-unsafe)
  if (descriptor == nullptr) return std::nullopt;
  const int socket = std::stoi(descriptor);
  const std::string reply =
      Exchange(socket, {std::ssize(operand), static_cast<std::int64_t>(host_memory)}, operand)
          .text();
  if (reply.empty()) return std::nullopt;

  const auto about = nlohmann::json::parse(reply);
  const Type type = parse_type(about["type"].get<std::string>()).value();
  const auto read = [=, number = about["number"].get<std::int64_t>()](
                        const matmill::View& block, std::int64_t row, std::int64_t col) {
    Exchange exchange(socket, {-1, number, row, col, block.rows, block.cols});
    const std::int64_t together = block.row_stride == block.cols ? block.rows : 1;
    for (std::int64_t i = 0; i < block.rows; i += together) {
      exchange.receive(static_cast<char*>(block.data) + i * block.row_stride * size_of(type),
                       together * block.cols * size_of(type));
    }
  };
  held_bytes += about["held"].get<std::uint64_t>();
  return Served{matmill::custom_source({.rows = about["rows"],
                                        .cols = about["cols"],
                                        .read = read,
                                        .type = static_cast<matmill::Type>(type),
                                        .identity = about["identity"]}),
                about["notes"]};
}

std::uint64_t beside_served(std::uint64_t host_memory) { return host_memory - held_bytes; }

}  // namespace mm::cli
