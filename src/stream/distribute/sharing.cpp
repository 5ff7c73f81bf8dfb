#include "stream/distribute/sharing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace mm {
namespace {

// With this many blocks for each device, a finer plan has little waiting left to save.
constexpr std::int64_t ample_blocks = 16;

double real(std::int64_t count) { return static_cast<double>(count); }

std::int64_t strip_blocks(const Plan& plan) {
  return plan.row_by_row ? plan.blocks_across() : plan.blocks_down();
}

}  // namespace

int Topology::workers() const { return std::accumulate(devices.begin(), devices.end(), 0); }

int Topology::most_devices() const { return std::ranges::max(devices); }

// The devices of one process share its threads and its way to the files.
double shared_seconds(const Plan& plan, const Speeds& speeds, const Topology& topology,
                      std::int64_t first_block) {
  const std::int64_t left = plan.blocks() - first_block;
  if (left == 0) return 0;
  const Estimate time = estimate(plan, speeds);
  const double blocks = real(plan.blocks());
  const auto share_of = [&](int parts) {
    const double units = real(plan.units());
    return std::ceil(real(left) * (units / blocks) / parts) / units;
  };
  if (topology.workers() == 1) return time.seconds * share_of(1);
  const double ends = (time.load_seconds / real(plan.panels()) + time.store_seconds) / blocks;
  const double share = share_of(topology.workers());
  const double moving =
      std::max(time.load_seconds, time.store_seconds) * share_of(topology.processes());
  return std::max(time.seconds * share, moving) + ends * (1 - share);
}

Plan make_shared_plan(const Workload& work, const Speeds& speeds, std::int64_t budget,
                      const WorkspaceWanted& workspace_wanted, const Topology& topology) {
  Plan best = make_plan(work, speeds, budget, workspace_wanted);
  for (Plan plan = best; plan.units() < ample_blocks * topology.workers();) {
    budget = plan.device_bytes() / 4 * 3;
    if (budget < smallest_device_bytes(work)) break;
    plan = make_plan(work, speeds, budget, workspace_wanted);
    if (shared_seconds(plan, speeds, topology) < shared_seconds(best, speeds, topology))
      best = plan;
  }
  return best;
}

Dealing dealing_of(const Plan& plan, const Topology& topology, double a_bytes, double b_bytes) {
  const std::int64_t across = std::max<std::int64_t>(strip_blocks(plan), 1);
  if (plan.work.reduction) return {1, across, !plan.splits()};
  const double along = plan.row_by_row ? a_bytes : b_bytes;
  const double other = plan.row_by_row ? b_bytes : a_bytes;
  const int processes = topology.processes();
  Dealing best{1, across, plan.panels() == 1 || (processes > 1 && along > 0)};

  // What each process reads. Unless its part of the other operand stays in RAM, it reads that for
  // every strip.
  const Workload& work = plan.work;
  const double strips =
      real(std::max<std::int64_t>(plan.row_by_row ? plan.blocks_down() : plan.blocks_across(), 1));
  const auto reading = [&](std::int64_t lanes) {
    const double taken = std::max(strips * real(lanes) / processes, 1.0);
    const double part = other / real(lanes);
    const bool stays = !(plan.row_by_row ? work.b : work.a).from_disk ||
                       part + along / strips <= real(work.cache_bytes);
    return taken * along / strips + part * (stays ? 1 : taken);
  };
  for (std::int64_t parts = 2; parts <= std::min<std::int64_t>(processes, across); ++parts) {
    const std::int64_t width = ceil_div(across, parts);
    if (processes % parts != 0 || ceil_div(across, width) != parts) continue;
    if (reading(parts) < reading(best.lanes)) best = {parts, width, best.runs};
  }
  return best;
}

// A device has one block under way, and perhaps the next.
Caching shared_caching(const Plan& plan, const Topology& topology, const Dealing& dealing) {
  if (topology.workers() == 1) return caching_of(plan);
  const int devices = topology.most_devices();
  const std::int64_t run = dealing.runs ? 1 : dealing.lane_blocks;
  const std::int64_t side = plan.row_by_row ? plan.block_cols : plan.block_rows;
  return caching_of(plan, SharedOrder{static_cast<int>(ceil_div<std::int64_t>(devices, run)) +
                                          (devices > 1 ? 1 : 0),
                                      dealing.lane_blocks * side, topology.processes() > 1});
}

Dealer::Dealer(const Plan& plan, const Dealing& dealing, const Topology& topology,
               std::int64_t first_block)
    : plan_(plan),
      dealing_(dealing),
      workers_count_(topology.workers()),
      unqueued_(first_block),
      left_(plan.blocks() - first_block),
      lanes_(dealing.lanes) {
  for (std::size_t process = 0; process < topology.devices.size(); ++process) {
    const std::size_t lane = process % lanes_.size();
    for (int i = 0; i < topology.devices[process]; ++i) workers_.push_back({lane, deal(lane)});
  }
}

std::optional<BlockRun> Dealer::take(int worker) {
  Worker& taker = workers_.at(worker);
  return taker.reserved ? std::exchange(taker.reserved, std::nullopt) : deal(taker.lane);
}

// A lane that is finished, or is far ahead, helps the one that is furthest behind. Runs grow
// shorter towards the end, so that all finish together, but they hold whole units.
std::optional<BlockRun> Dealer::deal(std::size_t lane) {
  if (left_ == 0) return std::nullopt;
  while (lanes_[lane].empty() && unqueued_ < plan_.blocks() && queued_runs_ < 2 * workers_count_) {
    queue_next_run();
  }
  std::deque<BlockRun>& queue = !lanes_[lane].empty()
                                    ? lanes_[lane]
                                    : *std::ranges::min_element(lanes_, {}, [](const auto& runs) {
                                        return runs.empty() ? INT64_MAX : runs.front().first;
                                      });
  BlockRun& front = queue.front();
  const std::int64_t most = dealing_.runs ? std::max<std::int64_t>(left_ / workers_count_, 1) : 1;
  const BlockRun run{front.first,
                     plan_.unit_blocks() > 1 ? front.end : std::min(front.end, front.first + most)};
  left_ -= run.end - run.first;
  front.first = run.end;
  if (front.first == front.end) {
    queue.pop_front();
    --queued_runs_;
  }
  return run;
}

void Dealer::queue_next_run() {
  const auto strip_and_lane = [&](std::int64_t block) {
    const Window window = plan_.step(block, 0).c;
    const std::int64_t place =
        plan_.row_by_row ? window.col / plan_.block_cols : window.row / plan_.block_rows;
    return std::pair(plan_.row_by_row ? window.row : window.col, place / dealing_.lane_blocks);
  };
  BlockRun run{unqueued_, unqueued_ + 1};
  const auto home = strip_and_lane(run.first);
  while (run.end < plan_.blocks() && strip_and_lane(run.end) == home) ++run.end;
  lanes_[home.second].push_back(run);
  unqueued_ = run.end;
  ++queued_runs_;
}

}  // namespace mm
