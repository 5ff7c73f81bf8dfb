// The contract between the chooser and what it chooses from: kernels, and the algorithms that are
// built on them. It needs no CUDA header.
//
// An operation is given a normalized Problem with m, n, k and batch of at least 1, though a grouped
// one may have no k. It writes every needed entry of dst and nothing else but its workspace and a
// filter's marks, does not read the addend when beta is 0, and gives the same bits for the same
// problem, GPU and tactic. The order of a sum does not depend on where its entry lies in dst.
#pragma once

#include <any>
#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/problem.hpp"
#include "dispatch/architecture.hpp"

namespace mm {

// The blocks of a cluster along each axis.
struct Cluster {
  int m = 1;
  int n = 1;
  int k = 1;

  [[nodiscard]] constexpr int size() const { return m * n * k; }
};

// One of an operation's ways to run a problem.
struct Tactic {
  int tile_m = 0;  // 0 if there is no choice.
  int tile_n = 0;
  Cluster cluster{};
  int slices = 1;        // Of a split k, for the reducer to add up.
  bool swapped = false;  // Whether the operands change places.
  std::any own{};        // The rest, in a type that belongs to the operation.

  template <class Own>
  [[nodiscard]] const Own& as() const {
    return std::any_cast<const Own&>(own);
  }
};

// The problem as a tactic has it.
inline Problem arranged(const Problem& problem, const Tactic& tactic) {
  return tactic.swapped ? problem.transposed() : problem;
}

struct Offer {
  const char* refusal = nullptr;  // Why it does not take the problem, or null if it does.
  double seconds = 0;
  std::size_t workspace_bytes = 0;
  Tactic tactic{};
};

// What an algorithm gives to those parts of a kernel that are there for its sake. Each is empty, or
// a pointer of the type that the part names.
struct Fused {
  std::any scheduler{};
  std::any mainloop{};
  std::any epilogue{};
};

// For a kernel that stands by: a word in GPU memory that says whether it is to run, or null.
inline const std::uint32_t* condition_in(const Fused& fused) {
  return fused.scheduler.has_value() ? std::any_cast<const std::uint32_t*>(fused.scheduler)
                                     : nullptr;
}

struct Launch {
  const Gpu& gpu;
  void* workspace;              // Aligned to 256 bytes.
  std::size_t workspace_bytes;  // Exactly what the offer asked for.
  CUstream_st* stream;
  const Tactic& tactic;  // The offer's.
  Fused fused{};
  bool is_panel = false;  // Whether the problem is one of several that a larger one was cut into.

  // For an inner product, whose workspace follows the first `used` bytes.
  [[nodiscard]] Launch inner(std::size_t used, const Tactic& its_tactic, Fused parts = {}) const {
    return {gpu,
            static_cast<char*>(workspace) + used,
            workspace_bytes - used,
            stream,
            its_tactic,
            std::move(parts),
            is_panel};
  }
};

// Something that an architecture may lack.
struct Requirement {
  using Feature = bool Architecture::*;

  Feature met;
  const char* otherwise;
};

inline constexpr Requirement wgmma_requirement{&Architecture::wgmma,
                                               "it needs a Hopper GPU (compute capability 9.0)"};
inline constexpr Requirement mma_requirement{&Architecture::mma,
                                             "it is for GPUs from Ampere on, other than Hopper"};
inline constexpr Requirement turing_requirement{&Architecture::turing_mma,
                                                "it is for Turing's tensor cores"};
inline constexpr Requirement dmma_requirement{
    &Architecture::dmma, "it needs FP64 tensor cores (compute capability 8.0, 9.0 or 10.0)"};

// Operations of one kind give an invariant problem the same bits, in any tactic that they offer for
// it and that leaves k whole. The last kind that takes the problem is used, whatever its cost.
enum class Order { none, scalar, mma, wgmma };

struct Traits {
  const char* name;
  const char* summary;
  bool fuses = false;  // Whether it applies an epilogue. One that does not is never given one.
  const Requirement* requirement = nullptr;
  std::int64_t most_panels = 1;  // That a problem may be cut into, to need less workspace.
  Order order = Order::none;
};

// For algorithms whose copies are several times the operands' size.
inline constexpr std::size_t modest_workspace = 8'000'000'000;

class Operation {
 public:
  explicit Operation(const Traits& traits) : traits_(traits) {}
  virtual ~Operation() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] const char* name() const { return traits_.name; }

  // Why it can take no problem on this GPU, or null.
  [[nodiscard]] virtual const char* unusable(const Gpu& gpu) const {
    const Requirement* needs = traits_.requirement;
    return needs == nullptr || gpu.architecture->*needs->met ? nullptr : needs->otherwise;
  }

  // The next five are pure functions of their arguments. They read no matrix, and ask of a pointer
  // only its alignment and whether it is another's, and of a scalar whether it is 0, 1 or real.

  // No offer is cheaper. It is asked first, so an operation that cannot win need load no library.
  [[nodiscard]] virtual double least_seconds(const Problem& /*problem*/, const Gpu& /*gpu*/) const {
    return 0;
  }

  // Its limit if the caller sets none.
  [[nodiscard]] virtual std::size_t default_workspace(const Problem& /*problem*/) const {
    return SIZE_MAX;
  }

  // Why it takes no problem of this kind, in any panels, or null.
  [[nodiscard]] virtual const char* refusal(const Problem& /*problem*/) const { return nullptr; }

  // Those that are worth weighing.
  [[nodiscard]] virtual std::vector<Tactic> tactics(const Problem& /*problem*/,
                                                    const Gpu& /*gpu*/) const {
    return {Tactic{}};
  }

  // The tactic may be that of a larger panel of the same product. The offer then has it adapted to
  // this one, with sums in the same order.
  [[nodiscard]] virtual Offer offer(const Problem& problem, const Gpu& gpu,
                                    const Tactic& tactic) const = 0;

  // Only enqueues, and only what a CUDA graph can capture.
  virtual void launch(const Problem& problem, const Launch& launch) const = 0;

  // Tactic::own in words, each phrase after a comma.
  [[nodiscard]] virtual std::string details(const Tactic& /*tactic*/) const { return {}; }

 private:
  Traits traits_;
};

using Operations = std::span<const Operation* const>;

// A tactic in words, each phrase after a comma. No two of one problem have the same.
std::string describe(const Operation& operation, const Tactic& tactic);

// As Operation::details(), for a block with so many warps along k.
std::string describe_warps(int warps_k);

// An operation of type T for each variant in some lists.
template <class T>
class OperationList {
 public:
  template <class Variant, class... Arguments>
  explicit OperationList(std::initializer_list<std::span<const Variant>> lists,
                         const Arguments&... arguments) {
    for (const auto& variants : lists) {
      for (const Variant& variant : variants)
        list_.push_back(&owned_.emplace_back(variant, arguments...));
    }
  }

  [[nodiscard]] Operations list() const { return list_; }

 private:
  std::deque<T> owned_;
  std::vector<const Operation*> list_;
};

// What it costs to start a kernel that does nothing, for the cost models.
inline constexpr double launch_seconds = 2e-6;

// A product of more blocks lets its dependents start only once it is under way itself.
inline constexpr unsigned most_early_blocks = 32;

}  // namespace mm
