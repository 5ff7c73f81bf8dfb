// The calling thread walks the plan and enqueues every product. Each buffer is handed over in one
// of two ways: to a link, with the products' latest event as its gate; and back, by waiting for
// the link's transfer before the next product on it is enqueued. Gates have always been enqueued
// already, so nothing can wait in a circle.
#include "stream/executor.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <string_view>
#include <utility>

#include "stream/cache.hpp"
#include "stream/feed.hpp"
#include "stream/link.hpp"
#include "stream/pinning.hpp"

namespace mm {
namespace {

// The start of the buffers that a step uses. `sums` is `result` if the plan has none of their own.
struct StepBuffers {
  View a;
  View b;
  View sums;
  View result;
};

View fitted(const View& buffer, const Window& window) {
  return buffer.block(0, 0, window.rows, window.cols);
}

View factor(const Source& source, const Workload& work, const Operand& operand, const View& buffer,
            const Window& window) {
  if (work.k == 0) return View::row_major(nullptr, work.type, window.rows, window.cols, 0);
  if (operand.route != Route::in_place) return fitted(buffer, window);
  return source.info().memory.value().block(window.row, window.col, window.rows, window.cols);
}

// The caller's beta applies in a block's first step, and rounding to the output in its last, unless
// the plan scales at the end.
Problem problem_of(const Job& job, const Plan& plan, const Step& step, const StepBuffers& buffers) {
  const Workload& work = plan.work;
  const bool finishes = step.last && plan.product_writes_result();
  const bool scales = !plan.scales_at_end();
  return normalized(
      {.a = factor(*job.a, work, work.a, buffers.a, step.a),
       .b = factor(*job.b, work, work.b, buffers.b, step.b),
       .addend = fitted(buffers.sums, step.c),
       .dst = fitted(finishes ? buffers.result : buffers.sums, step.c),
       .alpha = scales ? job.alpha : 1,
       .beta = !step.first ? 1
               : scales    ? job.beta
                           : 0,
       .precision = job.precision,
       .rounded_later = !finishes && is_16_bit(job.type) && job.out_type == job.type});
}

// dst = factor * matrix + bias, for the sums of an i8 product. A bias has one row, so here each
// line is a matrix of a batch.
Problem scaling_of(const View& dst, Scalar factor, const View& matrix, const View& bias) {
  const auto by_lines = [&](const View& view) {
    const View lines = dst.col_stride == 1 ? view : view.transposed();
    return View{lines.data, lines.type, 1, lines.cols, 0, 1, lines.rows, lines.row_stride};
  };
  const View out = by_lines(dst);
  return normalized({.a = {nullptr, Type::i8, 1, 0, 0, 0, out.batch},
                     .b = {nullptr, Type::i8, 0, out.cols, 0, 0, out.batch},
                     .addend = by_lines(matrix),
                     .dst = out,
                     .beta = factor,
                     .epilogue = {.scale_a = {}, .scale_b = {}, .bias = by_lines(bias)}});
}

// A step's problem as Device::choose needs it, before anything is allocated.
Problem rehearsal_of(const Job& job, const Plan& plan, const Step& step) {
  // Only the alignment of this address is looked at.
  void* arena = reinterpret_cast<void*>(256);  // NOLINT(performance-no-int-to-ptr)
  const Layout layout = plan.layout();
  const View result = layout.results.view(arena, 0);
  return problem_of(job, plan, step,
                    {layout.a.view(arena, 0), layout.b.view(arena, 0),
                     layout.sums.count > 0 ? layout.sums.view(arena, 0) : result, result});
}

class Executor {
 public:
  Executor(const Job& job, const Plan& plan, const Staging& staging, Device& device,
           const SinkInfo& sink, Writer& writer, const Progress& progress, Supply& supply)
      : job_(job),
        plan_(plan),
        sink_(sink),
        writer_(writer),
        progress_(progress),
        supply_(supply),
        arena_(device.allocate(static_cast<std::size_t>(plan.device_bytes()))),
        staging_(staging.bytes() > 0
                     ? device.allocate_staging(static_cast<std::size_t>(staging.bytes()))
                     : Buffer()),
        pinning_(job, plan, device),
        products_(device.make_queue()),
        in_(device, staging_.get(), staging.in, staging.direct_in),
        out_(device, static_cast<char*>(staging_.get()) + staging.in.bytes(), staging.out,
             staging.direct_out),
        pinned_in_(device),
        pinned_out_(device),
        result_is_pinned_(!staging.watched &&
                          is_pinned(device, sink.memory, job.out_type, plan.work.c.column_major)) {
    // An addend is loaded into the sums, and one source may serve twice, in two types or orders.
    const auto lies_as = [&](const Source* source, const SourcePtr& user, Type type,
                             const Operand& operand) {
      return source != user.get() ||
             is_pinned(device, source->info().memory, type, operand.column_major);
    };
    for (const Source* source : {job.a.get(), job.b.get(), job.addend.get()}) {
      if (source != nullptr && lies_as(source, job.a, job.type, plan.work.a) &&
          lies_as(source, job.b, job.type, plan.work.b) &&
          lies_as(source, job.addend, job.addend_type(), plan.work.c)) {
        loader_.pinned.push_back(source);
      }
    }
  }

  // Progress starts at the share of the blocks that earlier runs of the job finished.
  Execution run(std::int64_t blocks_resumed) {
    blocks_resumed_ = blocks_resumed;
    for (std::optional<Step> step = take_run(); step;) {
      const std::optional<Step> next =
          step->last && step->block + 1 == run_.end ? take_run() : plan_.after(*step);
      run_step(*step, next);
      step = next;
    }
    if (flops_.empty()) return {};
    while (!stores_.empty()) finish_oldest_block();
    progress_.count(flops_under_way_);
    const auto busiest = std::ranges::max_element(
        flops_, {}, [](const auto& kernel_and_flops) { return kernel_and_flops.second; });
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each key views a whole C string.
    return {busiest->first.data(), in_.bytes_moved() + pinned_in_.bytes_moved()};
  }

 private:
  // A block whose products have all been enqueued.
  struct Store {
    std::int64_t index;
    Window block;
    Transfer transfer;
    std::shared_ptr<Event> formed;
  };

  // The first step of the supply's next run.
  std::optional<Step> take_run() {
    const std::optional<BlockRun> run = supply_.take();
    if (!run) return std::nullopt;
    run_ = *run;
    return plan_.step(run_.first, 0);
  }

  void run_step(const Step& step, const std::optional<Step>& next) {
    report();
    a_.select(step.a);
    b_.select(step.b);

    const bool own_sums = layout_.sums.count > 0;
    const View result = layout_.results.view(arena_.get(), result_buffer_);
    const View sums = own_sums ? layout_.sums.view(arena_.get(), 0) : result;
    const View added = layout_.addend.count > 0 ? layout_.addend.view(arena_.get(), 0) : sums;
    Transfer addend;
    if (step.first && job_.addend) {
      if (!own_sums) free_a_result_buffer();
      addend = loader_.load(*job_.addend, plan_.work.addend.value().route, step.c,
                            fitted(added, step.c), latest_);
    }
    if (next) {
      a_.prefetch(next->a);
      b_.prefetch(next->b);
    }
    addend.wait(meanwhile_);
    const auto asked = std::chrono::steady_clock::now();
    const StepBuffers buffers{a_.wait(meanwhile_), b_.wait(meanwhile_), sums, result};
    waited_ += std::chrono::steady_clock::now() - asked;
    if (step.last || !own_sums) free_a_result_buffer();

    const Problem problem = problem_of(job_, plan_, step, buffers);
    flops_[products_->product(problem, request()).kernel] += problem.flops();
    if (step.last) enqueue_finish(step.c, fitted(sums, step.c), fitted(result, step.c));
    const std::shared_ptr<Event> previous = std::exchange(latest_, products_->record());
    a_.used_until(latest_);
    b_.used_until(latest_);
    if (step.last) {
      start_store(step.block, step.c, fitted(result, step.c));
      result_buffer_ = (result_buffer_ + 1) % plan_.result_buffers;
      consider_pinning(next ? run_.end - next->block : 0);
    }

    // One step runs while the next waits behind it. Any more would only delay a cancel.
    if (previous) {
      previous->synchronize();
      ++steps_done_;
    }
    progress_.count(
        std::exchange(flops_under_way_, problem.flops() * (is_complex(job_.type) ? 4 : 1)));
    while (!stores_.empty() && stores_.front().formed != latest_ &&
           stores_.front().transfer.finished()) {
      finish_oldest_block();
    }
  }

  [[nodiscard]] Request request() const {
    void* workspace = static_cast<char*>(arena_.get()) + layout_.end();
    return {.workspace = plan_.workspace_bytes > 0 ? workspace : nullptr,
            .workspace_limit = static_cast<std::size_t>(plan_.workspace_bytes)};
  }

  void enqueue_finish(const Window& block, const View& sums, const View& result) {
    if (plan_.scales_at_end()) {
      const View added = job_.addend ? fitted(layout_.addend.view(arena_.get(), 0), block) : View{};
      if (job_.addend) products_->product(scaling_of(added, job_.beta, added, {}), request());
      products_->product(scaling_of(result, job_.alpha, sums, added), request());
    } else if (!plan_.product_writes_result()) {
      products_->convert(result, sums);
    }
    if (plan_.work.c.route == Route::on_device) {
      products_->convert(sink_.memory.value().block(block.row, block.col, block.rows, block.cols),
                         result);
    }
  }

  void start_store(std::int64_t index, const Window& block, const View& result) {
    Transfer transfer;
    if (result_is_pinned_) {
      transfer =
          pinned_out_.copy(sink_.memory.value().block(block.row, block.col, block.rows, block.cols),
                           result, plan_.work.c.column_major, latest_);
    } else if (plan_.work.c.route == Route::staged) {
      transfer = out_.download(result, block, writer_, latest_);
    }
    stores_.push_back({index, block, std::move(transfer), latest_});
  }

  void consider_pinning(std::int64_t blocks_left) {
    const Source* source = pinning_.after_block(std::exchange(waited_, {}).count(), blocks_left);
    if (source != nullptr) loader_.pinned.push_back(source);
  }

  // Blocks take the result buffers in turn, so the oldest store has the one that is wanted next.
  void free_a_result_buffer() {
    if (std::ssize(stores_) == plan_.result_buffers) finish_oldest_block();
  }

  void finish_oldest_block() {
    Store& store = stores_.front();
    store.transfer.wait(meanwhile_);
    store.formed->synchronize();
    writer_.finish_block(store.block);
    supply_.finished(store.index);
    stores_.pop_front();
  }

  // A block's store counts for as much as one of its steps.
  void report() const {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const Workload& work = plan_.work;
    const double stores = work.c.route == Route::staged ? real(plan_.blocks()) : 0;
    const double stored =
        real((out_.bytes_moved() + pinned_out_.bytes_moved()) / size_of(work.out_type)) /
        (real(work.m) * real(work.n));
    progress_.report(real(blocks_resumed_) / real(plan_.blocks()) +
                     (real(steps_done_) + stored * stores) /
                         (real(plan_.blocks()) * real(plan_.panels()) + stores));
  }

  const Job& job_;
  const Plan& plan_;
  const SinkInfo& sink_;
  Writer& writer_;
  const Progress& progress_;
  Supply& supply_;
  const Layout layout_ = plan_.layout();
  const std::function<void()> meanwhile_ = [this] { report(); };

  // Destroyed in reverse, so that threads and queues stop before their memory is freed.
  Buffer arena_;
  Buffer staging_;
  Pinning pinning_;
  std::unique_ptr<Queue> products_;
  Link in_;
  Link out_;
  PinnedLink pinned_in_;
  PinnedLink pinned_out_;
  bool result_is_pinned_;

  Loader loader_{in_, pinned_in_, *products_};
  Feed a_{*job_.a, plan_.work.a.route, layout_.a, arena_.get(), loader_};
  Feed b_{*job_.b, plan_.work.b.route, layout_.b, arena_.get(), loader_};
  std::shared_ptr<Event> latest_;  // After the latest step.
  std::deque<Store> stores_;
  BlockRun run_;  // The latest that was taken.
  int result_buffer_ = 0;
  std::int64_t blocks_resumed_ = 0;
  std::int64_t steps_done_ = 0;
  std::chrono::duration<double> waited_{};  // For panels, in this block.
  double flops_under_way_ = 0;
  std::map<std::string_view, double> flops_;  // By kernel.
};

}  // namespace

Staging plan_staging(const Plan& plan, int threads, std::int64_t allowance) {
  const Workload& work = plan.work;
  const auto bytes = [](const Operand& operand, std::int64_t entries, Type type) {
    return operand.route == Route::staged ? entries * size_of(type) : 0;
  };
  const std::int64_t depth = std::min(plan.depth, work.k);
  const std::int64_t block = plan.block_rows * plan.block_cols;
  const std::int64_t largest_in = std::max(
      {bytes(work.a, plan.block_rows * depth, work.type),
       bytes(work.b, depth * plan.block_cols, work.type),
       work.addend ? bytes(*work.addend, block, addend_type(work.type, work.out_type)) : 0});
  const int writers = work.to_file ? most_file_writers : most_moving_threads;
  Staging staging{
      plan_slots(largest_in, std::min(threads, most_moving_threads), allowance / 2),
      plan_slots(bytes(work.c, block, work.out_type), std::min(threads, writers), allowance / 2)};
  // Second slots take time to pin, which only a long job earns back.
  const std::int64_t slots = staging.in.bytes();
  if (largest_in > slots && 3 * slots <= allowance / 2 &&
      static_cast<double>(plan.blocks()) * static_cast<double>(plan.panels()) *
              static_cast<double>(largest_in) >
          100 * static_cast<double>(slots)) {
    staging.in.turns = 2;
  }
  return staging;
}

std::int64_t workspace_wanted(const Job& job, const Plan& plan, const Device& device) {
  if (plan.blocks() == 0) return 0;
  std::size_t most = 0;
  for (const std::int64_t block : {std::int64_t{0}, plan.blocks() - 1}) {
    for (const std::int64_t panel : {std::int64_t{0}, plan.panels() - 1}) {
      const Problem problem = rehearsal_of(job, plan, plan.step(block, panel));
      most = std::max(most, device.choose(problem, {}).workspace_bytes);
    }
  }
  return static_cast<std::int64_t>(most);
}

const char* planned_kernel(const Job& job, const Plan& plan, const Device& device) {
  if (plan.blocks() == 0) return no_kernel;
  const Request request{.workspace_limit = static_cast<std::size_t>(plan.workspace_bytes)};
  return device.choose(rehearsal_of(job, plan, plan.step(0, 0)), request).kernel;
}

Execution execute(const Job& job, const Plan& plan, const Staging& staging, Device& device,
                  const SinkInfo& sink, Writer& writer, const Progress& progress,
                  std::int64_t first_block) {
  if (first_block == plan.blocks()) return {};
  const Job cached = cached_job(job, caching_of(plan));
  SingleRun rest({first_block, plan.blocks()});
  return Executor(cached, plan, staging, device, sink, writer, progress, rest).run(first_block);
}

Execution execute(const Job& job, const Plan& plan, const Staging& staging, Device& device,
                  const SinkInfo& sink, Writer& writer, const Progress& progress, Supply& supply) {
  return Executor(job, plan, staging, device, sink, writer, progress, supply).run(0);
}

}  // namespace mm
