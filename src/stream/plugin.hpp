// How anything beyond a plain product joins a streamed job.
//
// A Plugin is an unchanging description. It tells the planner of its buffers and its cost, and the
// journal of its identity. For each executor it then starts its work, at up to three points:
//
//   panels -> PanelTransform -> products -> BlockEpilogue -> alpha and beta -> BlockConsumer
//
// At each point, plug-ins take their turns in the order of the workload's list.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/device.hpp"
#include "io/files/journal.hpp"
#include "io/sink.hpp"
#include "stream/plan/buffers.hpp"
#include "stream/transfer/pump.hpp"

namespace mm {

struct Plan;
struct Speeds;
struct Step;
struct Workload;
class Prepass;

enum class Factor { a, b };

// Something that a plug-in noticed on one device. Those of all devices reach the job's leader.
struct Finding {
  std::string topic;
  std::int64_t first = 0;
  std::int64_t second = 0;
};
using Findings = std::vector<Finding>;

// Only its executor's thread calls it, and its work goes to the products' queue.
class PluginStage {
 public:
  virtual ~PluginStage() = default;

  // Comes last.
  virtual void report(Findings& /*findings*/) {}
};

class PanelTransform : public PluginStage {
 public:
  // Comes before the first step, for the passes that Plugin::prepasses() declared.
  virtual void prepare(Prepass& /*prepass*/) {}

  // Comes in place of all else, to find what it would have reported of earlier runs' blocks.
  virtual void recall(Prepass& /*prepass*/) {}

  // What products take in place of one of a step's panels. A's comes before B's.
  virtual View apply(Factor factor, const View& panel, const Step& step) = 0;

  // If the workload is scaled, one transform has these for each vector of that panel.
  [[nodiscard]] virtual const float* scales(Factor /*factor*/) const { return nullptr; }

  // Further products of the step, normalized, into sums of its own. They follow both panels.
  virtual std::vector<Problem> products(const Step& /*step*/) { return {}; }

  // Comes after all the step's products, while its panels are still in place. `filter` is what a
  // consumer gave them, or null.
  virtual void follow(const Step& /*step*/, const View& /*sums*/, const Filter* /*filter*/) {}
};

class BlockEpilogue : public PluginStage {
 public:
  // Changes a block in place, after its last product. Those are its sums before they meet alpha and
  // the addend if the workload defers them.
  virtual void apply(const Window& block, const View& sums) = 0;
};

class BlockConsumer : public PluginStage {
 public:
  // May change a step's only product. `result` is where its block will be.
  virtual void prepare(Problem& /*product*/, const Window& /*block*/, const View& /*result*/) {}

  // For each window of C in turn. start_transfer() follows, with an event that comes after what
  // every consumer enqueued. `result` stays as it is until the transfer has finished.
  virtual void enqueue(const Window& window, const View& result) = 0;
  virtual Transfer start_transfer(const Window& /*window*/, const View& /*result*/,
                                  const std::shared_ptr<Event>& /*gate*/) {
    return {};
  }
};

// What an executor lends to the stages. All of it outlasts them.
struct Site {
  const Plan& plan;
  Device& device;
  Queue& products;
  const SinkInfo& sink;
  Writer& writer;
  void* staging;  // The slots for downloads.
  Slots slots;
};

struct Stages {
  std::unique_ptr<PanelTransform> transform{};
  std::unique_ptr<BlockEpilogue> epilogue{};
  std::unique_ptr<BlockConsumer> consumer{};
};

// What all of a plan's steps ask of the device. It starts as that of a plain product.
struct Cost {
  double entries;    // Of C, that products form.
  double uses_of_a;  // How often products read an entry.
  double uses_of_b;
  double stored_share = 1;  // Of the entries of C, that products write to memory.
  double panel_bytes = 0;   // Moved within the device's memory, by transforms.
  double block_seconds = 0;
  double products = 1;  // For each step, counting those of transforms.
};

// Whole passes over each operand, before the first step.
struct Prepasses {
  int a = 0;
  int b = 0;
};

// Bytes of the leader's host memory.
struct HostDemand {
  std::uint64_t least = 0;
  std::uint64_t wanted = 0;
};

class Plugin {
 public:
  virtual ~Plugin() = default;

  // Adds whatever the result's bytes depend on. Journals hold these, so they do not change.
  virtual void identify(std::vector<Fact>& /*facts*/) const {}

  // Sets the workload's traits, before any plan is made.
  virtual void constrain(Workload& /*work*/) const {}
  [[nodiscard]] virtual HostDemand host_demand() const { return {}; }

  // These three are asked of every plan that is considered, so they must be quick. Journals hold
  // plans that just fit their budgets, so a plan's buffers must not grow in a later release.
  virtual void reserve(const Plan& /*plan*/, Allocator& /*memory*/) const {}
  [[nodiscard]] virtual Prepasses prepasses(const Plan& /*plan*/) const { return {}; }
  virtual void add_cost(const Plan& /*plan*/, const Speeds& /*speeds*/, Cost& /*cost*/) const {}

  // May replace a step's products with others.
  virtual void rewrite(const Plan& /*plan*/, const Step& /*step*/,
                       std::vector<Problem>& /*products*/) const {}

  // Adds what its consumer's prepare() could make of them, so that they get their workspace.
  virtual void add_variants(const Plan& /*plan*/, std::vector<Problem>& /*products*/) const {}

  // Whether a run that starts after this many blocks needs PanelTransform::recall().
  [[nodiscard]] virtual bool recalls(const Plan& /*plan*/, std::int64_t /*blocks_resumed*/) const {
    return false;
  }

  // It takes from `memory` just what reserve() does.
  [[nodiscard]] virtual Stages start(const Site& /*site*/, Allocator& /*memory*/) const {
    return {};
  }
};

using PluginPtr = std::shared_ptr<const Plugin>;

}  // namespace mm
