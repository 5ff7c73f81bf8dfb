#include "ops/select/selector.hpp"

#include <algorithm>
#include <utility>

#include "ops/normalize/equals.hpp"
#include "ops/select/cutoff.hpp"
#include "stream/execute/blend.hpp"

namespace mm {
namespace {

constexpr std::int64_t pick_bytes = sizeof(Pick);
constexpr std::int64_t words_in_pick = sizeof(Pick) / sizeof(std::int64_t);

// A check needs them on the host, even if the sink is on the device.
bool downloads_picks(const Plan& plan) {
  return plan.work.c.route == Route::staged || plan.work.watched;
}

View row_of_words(const void* data, std::int64_t count) {
  return View::row_major(const_cast<void*>(data), Type::i64, 1, count, count);
}

}  // namespace

// Nothing is known of how many entries a threshold will keep. Top-k has finished with a block
// before the next product starts.
Reduction reduction_of(const Job& job) {
  return {.value_type = job.value_type,
          .download_bytes = job.top_k * pick_bytes,
          .file_bytes = job.top_k * (size_of(Type::i64) + size_of(job.value_type)),
          .holds_block = job.threshold.has_value()};
}

// Top-k has a list for each row. A threshold has room for one match in 64 entries at a time.
Selector::Memory Selector::buffers_of(const Job& job, const Plan& plan, bool filters,
                                      Allocator& memory) {
  const std::int64_t rows = plan.block_rows;
  const std::int64_t cols = plan.block_cols;
  const int turns = plan.result_buffers;
  Memory own{};
  own.marks =
      memory.matrices(filters ? turns : 0, Type::i8, rows, ceil_div(cols, Filter::run_cols));
  if (job.top_k > 0) {
    const std::int64_t room = std::min<std::int64_t>(list_room(static_cast<int>(job.top_k)), cols);
    own.picks = memory.arrays(turns, rows * job.top_k * pick_bytes);
    const bool merges = plan.work.fused_kernel == nullptr;
    own.counts = memory.arrays(int{merges}, rows * size_of(Type::i32));
    own.lists = memory.arrays(int{merges}, rows * room * pick_bytes);
    own.copies = memory.arrays(int{merges && job.top_k > most_shared_picks}, own.picks.shape.cols);
  } else {
    own.picks =
        memory.arrays(turns, std::clamp<std::int64_t>(rows * cols / 64, 256, 1 << 20) * pick_bytes);
    own.counts = memory.arrays(turns, (stretches_in(rows, cols) + 1) * size_of(Type::i64));
  }
  if (downloads_picks(plan)) memory.expect_download(own.picks.bytes_each);
  return own;
}

Selector::Selector(const Job& job, const Site& site, const Memory& memory)
    : job_(job), site_(site), memory_(memory), queue_(site.device.make_queue()) {}

void Selector::prepare(Problem& product, const Window& block, const View& sums) {
  if (memory_.marks.count == 0 || product.dst != sums) return;
  // A cosine just below -1 counts as -1.
  if (job_.threshold ? makes_unit_vectors(job_.normalize) && *job_.threshold < -0.5
                     : block.col == 0)
    return;
  const View marks = memory_.marks.view(turn_);
  filter_ = {.skipped = static_cast<std::uint8_t*>(marks.data),
             .pitch = marks.row_stride,
             .absolute = job_.absolute};
  if (job_.threshold) {
    filter_.cutoff = picked_value<float>(threshold_cutoff(job_));
    if (makes_unit_vectors(job_.normalize)) filter_.cutoff = std::min(filter_.cutoff, nearly_one);
  } else {
    const View best = values_of(picks(), sums.type, block.rows, job_.top_k);
    filter_.cutoffs = static_cast<const double*>(best.address(0, best.cols - 1));
    filter_.cutoff_stride = best.row_stride;
  }
  product.epilogue.filter = &filter_;
}

void Selector::enqueue(const Window& block, const View& sums) {
  const Omit omit = !job_.gram       ? Omit::nothing
                    : job_.threshold ? Omit::diagonal_and_below
                                     : Omit::diagonal;
  block_ = {sums, block.row, block.col, job_.absolute, omit, std::exchange(filter_, {})};
  Queue& products = site_.products;
  if (job_.threshold) return mm::enqueue(products, ListMatches{block_, matches(), 0});

  const auto k = static_cast<int>(job_.top_k);
  const auto room = static_cast<int>(memory_.lists.shape.cols / pick_bytes / site_.plan.block_rows);
  if (memory_.lists.count > 0) {
    mm::enqueue(products, KeepBest{block_,
                                   {picks(), k, memory_.counts.array<std::int32_t>(),
                                    memory_.lists.array<Pick>(), room, memory_.copies.array<Pick>(),
                                    site_.plan.unit_col(block)}});
  }
  if (site_.plan.work.c.route != Route::on_device || !site_.plan.ends_strip(block)) return;
  const auto& [values, indices] = site_.sink.top_k.value();
  const View home = values.block(block.row, 0, block.rows, k);
  const View picked = values_of(picks(), sums.type, block.rows, k);
  if (job_.negates()) {
    mm::enqueue(products, Blend{.dst = home, .sums = picked, .addend = {}, .alpha = -1});
  } else {
    products.convert(home, picked);
  }
  products.convert(indices.block(block.row, 0, block.rows, k), indices_of(picks(), block.rows, k));
}

Transfer Selector::start_transfer(const Window& window, const View& /*sums*/,
                                  const std::shared_ptr<Event>& gate) {
  if (!downloads_picks(site_.plan) || !(job_.threshold || site_.plan.ends_unit(window))) return {};
  std::vector<std::future<void>> parts;
  parts.push_back(worker_.submit([this, gate, window, block = block_, best = picks(),
                                  found = job_.threshold ? matches() : Matches{}] {
    gate->synchronize();
    if (job_.threshold) return store_matches(block, found);
    store(best, block.sums.rows * job_.top_k, block.row, site_.plan.unit_col(window));
  }));
  turn_ = (turn_ + 1) % memory_.picks.count;
  return Transfer(std::move(parts));
}

Pick* Selector::picks() const { return memory_.picks.array<Pick>(turn_); }

Matches Selector::matches() const {
  return {threshold_cutoff(job_), job_.n(), memory_.counts.array<std::int64_t>(turn_), picks(),
          memory_.picks.shape.cols / pick_bytes};
}

// The first are listed already. The block stays where it is until any others have been.
void Selector::store_matches(const Candidates& block, const Matches& matches) {
  const std::int64_t* end = matches.starts + stretches_in(block.sums.rows, block.sums.cols);
  const std::int64_t count = *static_cast<const std::int64_t*>(download(end, 1).data);
  for (std::int64_t first = 0; first < count && !stopping_; first += matches.capacity) {
    if (first > 0) mm::enqueue(*queue_, ListMatches{block, matches, first});
    store(matches.picks, std::min(matches.capacity, count - first), block.row, block.col);
  }
}

void Selector::store(const Pick* picks, std::int64_t count, std::int64_t row, std::int64_t col) {
  const std::int64_t slot_picks = site_.slots.bytes_each / pick_bytes;
  for (std::int64_t done = 0; done < count && !stopping_; done += slot_picks) {
    const std::int64_t some = std::min(slot_picks, count - done);
    download(picks + done, some * words_in_pick);
    site_.writer.write(
        View::row_major(site_.staging, Type::i64, some, words_in_pick, words_in_pick), row, col);
  }
}

View Selector::download(const void* words, std::int64_t count) {
  const View slot = row_of_words(site_.staging, count);
  queue_->copy(slot, row_of_words(words, count));
  queue_->record()->synchronize();
  return slot;
}

}  // namespace mm
