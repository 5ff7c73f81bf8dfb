#include "ops/search/scratch.hpp"

#include <algorithm>

#include "dispatch/architecture.hpp"
#include "kernels/common/layout.hpp"

namespace mm::search {
namespace {

// A scan of so many shares the corpus through the L2 cache, and still keeps up with memory.
constexpr std::int64_t most_scanned = 3;

// For more, it is cheaper to measure the corpus once than in each row of tiles.
constexpr std::int64_t most_queries_while_measuring = 512;

constexpr std::int64_t most_lists = 1024;

Screen screen_for(const Sizes& sizes, const DeviceInfo& device) {
  if (sizes.queries <= most_scanned || !can_screen(device)) return Screen::none;
  if (!architecture_of(device.capability, device.name).wgmma) return Screen::mma;
  if (sizes.type != Type::f32 && sizes.queries <= most_queries_while_measuring) {
    return Screen::measuring;
  }
  const std::int64_t bytes = sizes.length * std::min<std::int64_t>(size_of(sizes.type), 2);
  if (bytes <= longest_staggered_bytes) return Screen::staggered;
  // Converting the sums of i8 takes registers that ping-pong's wide tile lacks.
  return sizes.type == Type::i8 ? Screen::measuring : Screen::ping_pong;
}

}  // namespace

bool can_screen(const DeviceInfo& device) {
  const Architecture& architecture = architecture_of(device.capability, device.name);
  return device.gpu >= 0 && (architecture.wgmma || architecture.mma || architecture.turing_mma);
}

// A bin that has two of a query's best is scored whole. Narrow bins make that rarer and cheaper,
// but there are more of them to write and to read three times.
Method method_for(const Sizes& sizes, const DeviceInfo& device) {
  Method method{screen_for(sizes, device)};
  const double spans = static_cast<double>(sizes.corpus) / method.span();
  // Rounding f32 leaves about one in ten of the best with a rival.
  const double rivals = (sizes.k - 1.0) / 2 + (sizes.type == Type::f32 ? 0.1 : 0);
  const double shared_bins = sizes.k * rivals / std::max(spans, 1.0);
  const auto vector_bytes = static_cast<double>(sizes.length * size_of(sizes.type));
  method.narrow = shared_bins * method.span() * vector_bytes > 3 * spans * 4 * sizeof(Bin);
  // In few dimensions, neighbours are too close for f16 to tell apart.
  method.narrow |= sizes.type == Type::f32 && sizes.length <= 4;
  return method;
}

Scratch::Scratch(const Sizes& sizes, const Method& method, void* memory)
    : span(method.span()),
      narrow(method.narrow),
      bins_each(static_cast<int>(ceil_div(sizes.corpus, span) * (narrow ? 4 : 1))),
      lists(static_cast<int>(
          std::min(sizes.queries * ceil_div(sizes.corpus, batch_pairs), most_lists))) {
  Arena arena(memory);
  const auto take = [&]<class T>(T*& array, std::int64_t count) {
    array = static_cast<T*>(arena.take(count * std::int64_t{sizeof(T)}));
  };
  take(keys, std::int64_t{lists} * sizes.k);
  if (method.screen != Screen::none) {
    take(rows, sizes.queries);
    take(columns, round_up(sizes.corpus, span));
    take(bins, sizes.queries * bins_each);
    take(wild.count, 2);
    hard.count = wild.count + 1;
    take(wild.entries, sizes.corpus);
    take(hard.entries, sizes.queries);
    if (sizes.type == Type::f32) {
      queries = arena.take(Type::f16, sizes.queries, sizes.length, 1);
      corpus = arena.take(Type::f16, sizes.corpus, sizes.length, 1);
      take(pivot, sizes.length);
    }
  }
  bytes = static_cast<std::int64_t>(arena.used());
}

std::int64_t scratch_bytes(const Sizes& sizes, const Method& method) {
  return Scratch(sizes, method).bytes;
}

}  // namespace mm::search
