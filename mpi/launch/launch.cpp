// A failure within MPI itself ends every rank, through its default error handler.
#include "mpi/launch/launch.hpp"

#include <mpi.h>

#include <cstring>
#include <list>
#include <thread>

namespace mm {
namespace {

using namespace std::chrono_literals;

// The tag of a rank's last message is this plus its status.
constexpr int exit_tag = 1;

// A follower's is longer, since the leader first stops the others and makes a checkpoint.
constexpr auto leaders_patience = 10s;
constexpr auto followers_patience = 60s;

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests are completed in another function.
class MpiLaunch final : public Launch {
 public:
  MpiLaunch() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &seat_.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &seat_.ranks);
    MPI_Comm local = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, seat_.rank, MPI_INFO_NULL, &local);
    MPI_Comm_rank(local, &seat_.local_rank);
    MPI_Comm_size(local, &seat_.local_ranks);
    seat_.machine = seat_.rank;
    MPI_Bcast(&seat_.machine, 1, MPI_INT, 0, local);
    MPI_Comm_free(&local);
  }

  [[nodiscard]] const Seat& seat() const override { return seat_; }

  void send(int to, std::string bytes) override { post(to, 0, std::move(bytes)); }

  std::optional<Message> receive() override {
    delivered();
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    if (found == 0) return std::nullopt;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Message message{status.MPI_SOURCE, std::string(length, '\0')};
    MPI_Recv(message.bytes.data(), length, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG,
             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (status.MPI_TAG >= exit_tag) {
      message.exit = status.MPI_TAG - exit_tag;
      if (message.from == 0) verdict_ = message.exit;
      ++gone_;
    }
    return message;
  }

  bool delivered() override {
    for (int done = 1; done != 0 && !sent_.empty();) {
      MPI_Test(&sent_.front().request, &done, MPI_STATUS_IGNORE);
      if (done != 0) sent_.pop_front();
    }
    return sent_.empty();
  }

  std::optional<matmill_status> leave(matmill_status status, const std::string& message) override {
    const bool leads = seat_.rank == 0;
    const int peers = leads ? seat_.ranks - 1 : 1;
    for (int i = 0; i < peers; ++i) post(leads ? i + 1 : 0, exit_tag + status, message);
    if (leads) verdict_ = status;
    const auto deadline =
        std::chrono::steady_clock::now() + (leads ? leaders_patience : followers_patience);
    for (Backoff backoff; gone_ < peers || !delivered();) {
      if (status != MATMILL_OK && std::chrono::steady_clock::now() > deadline) return std::nullopt;
      if (!receive()) std::this_thread::sleep_for(backoff.next());
    }
    MPI_Finalize();
    return verdict_;
  }

  void abort(int exit_status) override { MPI_Abort(MPI_COMM_WORLD, exit_status); }

 private:
  struct Sent {
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  // A synchronous send is complete only once it is being received. Messages are a few MiB at most.
  void post(int to, int tag, std::string bytes) {
    Sent& sent = sent_.emplace_back(Sent{std::move(bytes)});
    MPI_Issend(sent.bytes.data(), static_cast<int>(sent.bytes.size()), MPI_BYTE, to, tag,
               MPI_COMM_WORLD, &sent.request);
  }

  Seat seat_;
  std::list<Sent> sent_;
  int gone_ = 0;  // Peers whose last message has come.
  std::optional<matmill_status> verdict_;
};
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

std::optional<MpiLaunch> joined;

}  // namespace
}  // namespace mm

extern "C" [[gnu::visibility("default")]] mm::Launch* matmill_launch_join(const char* release) {
  return std::strcmp(release, MATMILL_VERSION) == 0 ? &mm::joined.emplace() : nullptr;
}

extern "C" [[gnu::visibility("default")]] mm::Ranks* matmill_launch_ranks() {
  return mm::joined ? &*mm::joined : nullptr;
}
