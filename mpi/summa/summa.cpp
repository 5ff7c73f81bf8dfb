#include "summa/summa.hpp"

#include <future>
#include <optional>

#include "summa/feed.hpp"
#include "summa/local.hpp"

namespace mm::summa {
namespace {

std::int64_t parts(std::int64_t total, std::int64_t each) {
  return total == 0 ? 0 : (total - 1) / each + 1;
}

// One rank's share of a call.
struct Work {
  Work(const Grid& grid, const Call& call)
      : a(grid, call.a, call.c.rows),
        b(grid, call.b.transposed(), call.c.cols),
        product(call, grid.neighbours()) {}

  // The deepest panels that this rank wants and has room for.
  [[nodiscard]] std::int64_t deepest(const Call& call) const {
    std::int64_t depth = std::max<std::int64_t>(call.k(), 1);
    if (call.panel_depth != 0) {
      depth = std::min(depth, call.panel_depth);
    } else if (!a.in_place() || !b.in_place()) {
      depth = std::min(depth, product.best_depth());
    }
    product.require_for_panels(bytes(1));
    // All of k takes one panel, but anything less takes two.
    const auto fits = [&] {
      const std::int64_t in_steps = std::min(depth, parts(call.k(), 2));
      return std::max(bytes(depth), bytes(in_steps)) <= product.panel_budget();
    };
    while (depth > 1 && !fits()) depth -= parts(depth, 8);
    return depth;
  }

  [[nodiscard]] std::int64_t bytes(std::int64_t depth) const {
    return a.bytes(depth) + b.bytes(depth);
  }

  Feed a;
  Feed b;
  LocalProduct product;
};

// The calling thread fetches the next panels while another multiplies the last. So messages move
// under any MPI, with or without a progress thread, and only the caller's thread makes MPI calls.
void run_steps(const Grid& grid, const Call& call, Work& work, std::int64_t depth,
               std::size_t message_bytes) {
  std::future<void> running;
  for (std::int64_t begin = 0;; begin += depth) {
    const std::int64_t left = call.k() - begin;
    const View a = work.a.fetch(begin, std::min(depth, left), message_bytes);
    const View b = work.b.fetch(begin, std::min(depth, left), message_bytes).transposed();
    const auto step = [&work, a, b, beta = begin == 0 ? call.beta : Scalar(1)] {
      work.product.add(a, b, beta);
    };
    const bool last = left <= depth;
    grid.all().together([&] {
      if (running.valid()) running.get();
      if (last) return step();
      running = std::async(std::launch::async, step);
    });
    if (last) return;
  }
}

}  // namespace

Outcome gemm(const Grid& grid, const std::function<Call()>& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Communicator& all = grid.all();
  Call call;
  all.together([&] { call = arguments(); });
  check_same_everywhere(grid, call);

  std::optional<Work> work;
  std::array<std::int64_t, 2> limits{};
  all.together([&] { limits = {work.emplace(grid, call).deepest(call), call.message_bytes}; });
  all.minimize(limits);
  const std::int64_t panels = parts(call.k(), limits[0]);
  const std::int64_t depth = parts(call.k(), panels);
  all.together([&] {
    work->a.allocate(depth);
    work->b.allocate(depth);
  });

  run_steps(grid, call, *work, depth, static_cast<std::size_t>(limits[1]));
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return {work->product.device(), depth, panels, taken.count(), work->product.seconds()};
}

}  // namespace mm::summa
