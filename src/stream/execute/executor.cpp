// The calling thread walks the plan and enqueues every product. Each buffer is handed over in one
// of two ways: to a link, with the products' latest event as its gate; and back, by waiting for
// the link's transfer before the next product on it is enqueued. Gates have always been enqueued
// already, so nothing can wait in a circle.
#include "stream/execute/executor.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <string_view>
#include <utility>

#include "stream/execute/blend.hpp"
#include "stream/execute/prepass.hpp"
#include "stream/execute/products.hpp"
#include "stream/execute/store.hpp"
#include "stream/transfer/cache.hpp"

namespace mm {
namespace {

double real(std::int64_t count) { return static_cast<double>(count); }

// For progress, a block's store counts for as much as one of its steps, and so does a panel of a
// prepass.
struct Weights {
  double prepasses;
  double steps;
  double stores;
};

Weights weights_of(const Plan& plan) {
  const bool stores = plan.work.c.route == Route::staged && !plan.work.reduction;
  return {real(plan.prepass_steps()), real(plan.blocks()) * real(plan.panels()),
          stores ? real(plan.blocks()) : 0};
}

// The inputs that need no staging. An addend is loaded into the sums, and one source may serve
// twice, in two types or orders.
std::vector<const Source*> pinned_inputs(const Workload& work, const Device& device) {
  const Product& product = work.product;
  std::vector<const Source*> pinned;
  for (const Source* source : {product.a.get(), product.b.get(), product.addend.get()}) {
    const auto lies_as = [&](const SourcePtr& user, Type type, const Operand& operand) {
      return source != user.get() ||
             is_pinned(device, source->info().memory, type, operand.column_major);
    };
    if (source != nullptr && lies_as(product.a, product.type, work.a) &&
        lies_as(product.b, product.type, work.b) &&
        lies_as(product.addend, product.addend_type(), work.c)) {
      pinned.push_back(source);
    }
  }
  return pinned;
}

class Executor {
 public:
  Executor(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
           Writer& writer, const Progress& progress, Supply& supply)
      : plan_(plan),
        sink_(sink),
        writer_(writer),
        progress_(progress),
        supply_(supply),
        allocation_(device.allocate(static_cast<std::size_t>(plan.device_bytes()))),
        staging_(staging.bytes() > 0
                     ? device.allocate_staging(static_cast<std::size_t>(staging.bytes()))
                     : Buffer()),
        products_(device.make_queue()),
        in_(device, staging_.get(), staging.in, staging.direct_in),
        pinned_in_(device),
        loader_{in_, pinned_in_, *products_, pinned_inputs(plan.work, device)} {
    void* out = static_cast<char*>(staging_.get()) + staging.in.bytes();
    const Site site{plan, device, *products_, sink, writer, out, staging.out};
    for (const PluginPtr& plugin : plan.work.plugins) {
      Stages stages = plugin->start(site, memory_);
      if (stages.transform) transforms_.push_back(std::move(stages.transform));
      if (stages.epilogue) epilogues_.push_back(std::move(stages.epilogue));
      if (stages.consumer) consumers_.push_back(std::move(stages.consumer));
    }
    if (plan.work.reduction) return;
    auto store = std::make_unique<Store>(site, staging.direct_out);
    store_ = store.get();
    consumers_.push_back(std::move(store));
  }

  // Progress starts at the share of the blocks that earlier runs of the job finished.
  Execution run(std::int64_t blocks_resumed) {
    blocks_resumed_ = blocks_resumed;
    std::optional<Step> step = take_run();
    if (!step) return {};
    for (const auto& transform : transforms_) transform->prepare(prepass_);
    while (step) {
      const std::optional<Step> next =
          step->last && step->block + 1 == run_.end ? take_run() : plan_.after(*step);
      run_step(*step, next);
      step = next;
    }
    supply_.give_up_turn();
    while (!leaving_.empty()) finish_oldest_face();
    progress_.count(flops_under_way_);
    const auto busiest = std::ranges::max_element(
        flops_, {}, [](const auto& kernel_and_flops) { return kernel_and_flops.second; });
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): each key views a whole C string.
    return {busiest->first.data(), in_.bytes_moved() + pinned_in_.bytes_moved(), findings()};
  }

  Findings recall(const Poll& poll) {
    Prepass prepass(plan_, a_, b_, poll);
    for (const auto& transform : transforms_) transform->recall(prepass);
    return findings();
  }

 private:
  // One face of a block whose products have all been enqueued.
  struct Leaving {
    std::optional<Step> finishes;  // The block's last step, if this is its last face.
    Transfer transfer;
    std::shared_ptr<Event> formed;
  };

  Findings findings() {
    Findings all;
    if (plan_.work.enqueued) return all;
    for (const auto& stage : transforms_) stage->report(all);
    for (const auto& stage : epilogues_) stage->report(all);
    for (const auto& stage : consumers_) stage->report(all);
    return all;
  }

  // The first step of the supply's next run.
  std::optional<Step> take_run() {
    const std::optional<BlockRun> run = supply_.take();
    if (!run) return std::nullopt;
    run_ = *run;
    return plan_.step(run_.first, 0);
  }

  void run_step(const Step& step, const std::optional<Step>& next) {
    report();
    supply_.take_turn(meanwhile_);
    a_.select(step.a);
    if (!step.diagonal) b_.select(step.b);

    const bool own_sums = layout_.sums.count > 0;
    StepViews views{{}, {}, {}, result_for(step.c)};
    views.sums = own_sums ? layout_.sums.fitted(step.c) : views.result;
    std::vector<Transfer> addends;
    if (step.first && product_.addend) {
      if (!own_sums) free_a_result_buffer();
      for (const Window& face : plan_.faces_of(step.c)) {
        addends.push_back(loader_.load(*product_.addend, plan_.work.addend.value().route, face,
                                       plan_.scales_at_end() ? addend_for(face, step) : views.sums,
                                       latest_));
      }
    }
    if (next) a_.prefetch(next->a);
    if (next && !next->diagonal) b_.prefetch(next->b);
    for (Transfer& addend : addends) addend.wait(meanwhile_);
    views.a = transformed(Factor::a, a_.wait(meanwhile_), step);
    if (!step.diagonal) views.b = transformed(Factor::b, b_.wait(meanwhile_), step);
    for (const auto& transform : transforms_) {
      if (transform->scales(Factor::a) == nullptr) continue;
      views.scales_a = transform->scales(Factor::a);
      views.scales_b = transform->scales(Factor::b);
    }
    if (step.last || !own_sums) free_a_result_buffer();

    double flops = 0;
    std::vector<Problem> problems = products_of(plan_, step, views);
    for (const auto& consumer : consumers_) {
      if (problems.size() == 1) consumer->prepare(problems[0], step.c, views.result);
    }
    for (const Problem& problem : problems) {
      flops_[products_->product(problem, request()).kernel] += problem.flops();
      const bool halved = plan_.work.folds && step.diagonal;
      flops += problem.flops() * (is_complex(product_.type) ? 4 : 1) / (halved ? 2 : 1);
    }
    if (const char* kernel = plan_.work.fused_kernel) {
      flops_[kernel] += flops = 2 * real(step.a.rows) * real(step.a.cols) * real(step.b.cols);
    }
    for (const auto& transform : transforms_) {
      for (const Problem& own : transform->products(step)) products_->product(own, request());
      transform->follow(step, views.sums, problems.empty() ? nullptr : problems[0].epilogue.filter);
    }
    const std::shared_ptr<Event> previous = std::exchange(latest_, products_->record());
    a_.used_until(latest_);
    if (!step.diagonal) b_.used_until(latest_);
    if (step.last) finish_block(step, views);

    // One step runs while the next waits behind it. Any more would only delay a cancel.
    if (previous) {
      previous->synchronize();
      ++steps_done_;
    }
    progress_.count(std::exchange(flops_under_way_, flops));
    while (!leaving_.empty() && leaving_.front().formed != latest_ &&
           leaving_.front().transfer.finished()) {
      finish_oldest_face();
    }
  }

  View transformed(Factor factor, View panel, const Step& step) {
    for (const auto& transform : transforms_) panel = transform->apply(factor, panel, step);
    return panel;
  }

  [[nodiscard]] Request request() const {
    void* workspace = static_cast<char*>(allocation_.get()) + memory_.bytes();
    return {.workspace = plan_.workspace_bytes > 0 ? workspace : nullptr,
            .workspace_limit = static_cast<std::size_t>(plan_.workspace_bytes)};
  }

  // Where the next face to leave is formed.
  [[nodiscard]] View result_for(const Window& face) const {
    if (plan_.work.c.route == Route::in_place) return part_of(sink_.memory.value(), face);
    return layout_.results.fitted(face, result_buffer_);
  }

  [[nodiscard]] View addend_for(const Window& face, const Step& step) const {
    return layout_.addend.fitted(face, face == step.c ? 0 : 1);
  }

  // Makes each face's result from what the block's last products left, and sends it on.
  void finish_block(const Step& step, const StepViews& views) {
    const View& whole = plan_.product_writes_result() ? views.result : views.sums;
    for (const auto& epilogue : epilogues_) epilogue->apply(step.c, whole);
    finish_sums(views.result, whole, addend_for(step.c, step));
    consume(step.c, views.result);
    if (const std::vector<Window> faces = plan_.faces_of(step.c); faces.size() > 1) {
      free_a_result_buffer();
      const View image = result_for(faces[1]);
      if (plan_.work.formed == Blocks::mirrored_result) {
        products_->convert(image, views.result.adjoint());
      } else {
        finish_sums(image, whole.adjoint(), addend_for(faces[1], step));
      }
      consume(faces[1], image);
    }
    leaving_.back().finishes = step;
  }

  void finish_sums(const View& result, const View& sums, const View& addend) {
    if (!plan_.scales_at_end()) {
      if (result != sums) products_->convert(result, sums);
    } else if (result != sums || product_.alpha != 1 || product_.addend) {
      enqueue(*products_,
              Blend{.dst = result,
                    .sums = sums,
                    .addend = product_.addend ? addend : View{},
                    .alpha = rounded_for(product_.alpha, product_.type, product_.out_type),
                    .beta = rounded_for(product_.beta, product_.type, product_.out_type)});
    }
  }

  void consume(const Window& face, const View& result) {
    for (const auto& consumer : consumers_) consumer->enqueue(face, result);
    latest_ = products_->record();
    Transfer& transfer = leaving_.emplace_back(Leaving{std::nullopt, {}, latest_}).transfer;
    for (const auto& consumer : consumers_) {
      transfer.add(consumer->start_transfer(face, result, latest_));
    }
    if (++result_buffer_ >= layout_.results.count) result_buffer_ = 0;
  }

  // Faces take the result buffers, or those of a reduction, in turn. So the oldest face has the one
  // that is wanted next.
  void free_a_result_buffer() {
    const int buffers = plan_.work.reduction ? plan_.result_buffers : layout_.results.count;
    if (!leaving_.empty() && std::ssize(leaving_) == buffers) finish_oldest_face();
  }

  void finish_oldest_face() {
    Leaving& oldest = leaving_.front();
    oldest.transfer.wait(meanwhile_);
    oldest.formed->synchronize();
    if (oldest.finishes) {
      for (const Window& face : plan_.faces_of(oldest.finishes->c)) writer_.finish_block(face);
      supply_.finished(oldest.finishes->block);
    }
    leaving_.pop_front();
  }

  void report() const {
    const auto [prepasses, steps, stores] = weights_;
    const std::int64_t bytes = store_ != nullptr ? store_->bytes_moved() : 0;
    const double stored =
        real(bytes / size_of(product_.out_type)) / (real(plan_.work.m) * real(plan_.work.n));
    const double resumed = real(blocks_resumed_) / real(plan_.blocks());
    const double left = (steps + stores) * (1 - resumed);
    progress_.report(resumed + (1 - resumed) *
                                   (real(prepass_.steps() + steps_done_) + stored * stores) /
                                   (prepasses + left));
  }

  const Plan& plan_;
  const Product& product_ = plan_.work.product;
  const Weights weights_ = weights_of(plan_);
  const SinkInfo& sink_;
  Writer& writer_;
  const Progress& progress_;
  Supply& supply_;
  const std::function<void()> meanwhile_ = [this] {
    supply_.give_up_turn();
    report();
  };

  // Destroyed in reverse, so that threads and queues stop before their memory is freed.
  Buffer allocation_;
  Allocator memory_{allocation_.get()};
  const Layout layout_ = plan_.layout(memory_);
  Buffer staging_;
  std::unique_ptr<Queue> products_;
  Link in_;
  PinnedLink pinned_in_;
  std::vector<std::unique_ptr<PanelTransform>> transforms_;
  std::vector<std::unique_ptr<BlockEpilogue>> epilogues_;
  std::vector<std::unique_ptr<BlockConsumer>> consumers_;
  const Store* store_ = nullptr;  // Among those, if there is one.

  Loader loader_;
  Feed a_{*product_.a, plan_.work.a, layout_.a, layout_.unpacked_a, loader_};
  Feed b_{*product_.b, plan_.work.b, layout_.b, layout_.unpacked_b, loader_};
  Prepass prepass_{plan_, a_, b_, [this] { report(); }};
  std::shared_ptr<Event> latest_;  // After the latest step.
  std::deque<Leaving> leaving_;
  BlockRun run_;  // The latest that was taken.
  int result_buffer_ = 0;
  std::int64_t blocks_resumed_ = 0;
  std::int64_t steps_done_ = 0;
  double flops_under_way_ = 0;
  std::map<std::string_view, double> flops_;  // By kernel.
};

}  // namespace

Execution execute(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                  Writer& writer, const Progress& progress, std::int64_t first_block) {
  if (first_block == plan.blocks()) return {};
  const Plan cached = cached_plan(plan, caching_of(plan));
  SingleRun rest({first_block, plan.blocks()});
  return Executor(cached, staging, device, sink, writer, progress, rest).run(first_block);
}

Execution execute(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                  Writer& writer, const Progress& progress, Supply& supply) {
  return Executor(plan, staging, device, sink, writer, progress, supply).run(0);
}

Findings recall(const Plan& plan, const Staging& staging, Device& device, const SinkInfo& sink,
                Writer& writer, const Poll& poll, std::int64_t blocks_resumed) {
  const auto recalls = [&](const PluginPtr& each) { return each->recalls(plan, blocks_resumed); };
  if (blocks_resumed == 0 || std::ranges::none_of(plan.work.plugins, recalls)) return {};
  const Progress unused;
  SingleRun none({});
  return Executor(plan, staging, device, sink, writer, unused, none).recall(poll);
}

double prepass_share(const Plan& plan) {
  const auto [prepasses, steps, stores] = weights_of(plan);
  return prepasses > 0 ? prepasses / (prepasses + steps + stores) : 0;
}

}  // namespace mm
