#include "summa/grid.hpp"

#include <algorithm>
#include <cstdlib>

namespace mm::summa {
namespace {

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

MPI_Comm usable(MPI_Comm comm) {
  if (!mpi_is_running()) {
    fail(MATMILL_INVALID_ARGUMENT,
         "MPI is not running; call this between MPI_Init and MPI_Finalize");
  }
  if (comm == MPI_COMM_NULL) fail(MATMILL_INVALID_ARGUMENT, "the communicator is MPI_COMM_NULL");
  int joins_two = 0;
  check_mpi(MPI_Comm_test_inter(comm, &joins_two), "examine the communicator");
  if (joins_two != 0) fail(MATMILL_INVALID_ARGUMENT, "an intercommunicator cannot be a grid");
  return comm;
}

Place agreed_shape(const Communicator& all, int rows, int cols) {
  Place shape{rows, cols};
  all.together([&] {
    const std::int64_t given = std::int64_t{std::max(rows, 1)} * std::max(cols, 1);
    if (rows < 0 || cols < 0 || all.size() % given != 0 ||
        (rows > 0 && cols > 0 && given != all.size())) {
      fail(MATMILL_INVALID_ARGUMENT, "a grid of {} x {} cannot be made of {} ranks", rows, cols,
           all.size());
    }
    check_mpi(MPI_Dims_create(all.size(), 2, shape.data()), "choose a grid");
  });
  std::array<std::int64_t, 2> range{shape[0], -shape[0]};
  all.minimize(range);
  if (range[0] != -range[1]) {
    fail(MATMILL_INVALID_ARGUMENT, "the ranks ask for different grids, of {} and of {} rows",
         range[0], -range[1]);
  }
  return shape;
}

int number_in(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : -1;
}

// The launcher also knows of the ranks outside this grid, which share the machine all the same.
Neighbours neighbours_in(const Communicator& all) {
  Neighbours found;
  MPI_Comm machine = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(all.get(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
            "find the ranks on this machine");
  MPI_Comm_rank(machine, &found.rank);
  MPI_Comm_size(machine, &found.count);
  MPI_Comm_free(&machine);
  const Neighbours launched{number_in("OMPI_COMM_WORLD_LOCAL_RANK"),
                            number_in("OMPI_COMM_WORLD_LOCAL_SIZE")};
  return launched.rank >= 0 && launched.count > found.count ? launched : found;
}

}  // namespace

void check_mpi(int code, std::string_view action) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail(MATMILL_IO_ERROR, "MPI could not {} ({})", action, text.data());
}

Communicator::Communicator(MPI_Comm parent, int group, int key) {
  check_mpi(MPI_Comm_split(usable(parent), group, key, &comm_), "make a communicator");
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
}

Communicator::~Communicator() {
  if (mpi_is_running()) MPI_Comm_free(&comm_);
}

void Communicator::minimize(std::span<std::int64_t> values) const {
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                          MPI_MIN, usable(comm_)),
            "compare the ranks");
}

void Communicator::agree(matmill_status status) const {
  std::int64_t first = status == MATMILL_OK ? size_ : rank_;
  minimize({&first, 1});
  if (first == size_) return;
  struct {
    matmill_status status;
    std::array<char, 2000> message;
  } failure{status, {}};
  std::string_view(last_message()).copy(failure.message.data(), failure.message.size() - 1);
  broadcast(std::as_writable_bytes(std::span(&failure, 1)), static_cast<int>(first),
            sizeof failure);
  fail(failure.status, "on rank {}, {}", first, failure.message.data());
}

void Communicator::broadcast(std::span<std::byte> bytes, int root, std::size_t limit) const {
  while (size_ > 1 && !bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), limit);
    check_mpi(MPI_Bcast(bytes.data(), static_cast<int>(count), MPI_BYTE, root, comm_), "broadcast");
    bytes = bytes.subspan(count);
  }
}

void Communicator::exchange(std::span<const std::byte> out, int to, std::span<std::byte> in,
                            int from, std::size_t limit) const {
  while (!out.empty() || !in.empty()) {
    const std::size_t sent = std::min(out.size(), limit);
    const std::size_t received = std::min(in.size(), limit);
    check_mpi(
        MPI_Sendrecv(out.data(), static_cast<int>(sent), MPI_BYTE, sent > 0 ? to : MPI_PROC_NULL, 0,
                     in.data(), static_cast<int>(received), MPI_BYTE,
                     received > 0 ? from : MPI_PROC_NULL, 0, comm_, MPI_STATUS_IGNORE),
        "exchange a message");
    out = out.subspan(sent);
    in = in.subspan(received);
  }
}

Grid::Grid(MPI_Comm comm, int rows, int cols)
    : all_(comm, 0, 0),
      shape_(agreed_shape(all_, rows, cols)),
      row_(all_.get(), place()[0], 0),
      column_(all_.get(), place()[1], 0),
      neighbours_(neighbours_in(all_)) {}

}  // namespace mm::summa
