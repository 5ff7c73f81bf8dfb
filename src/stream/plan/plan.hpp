// A schedule for one job, as a plain value.
//
// C is cut into blocks, and k into panels. A step adds the product of one panel of A (a block's
// rows, a panel deep) and one of B to one block. A block's steps come one after another, so its
// sums stay on the device from first to last. If one panel covers k, neighbouring blocks share a
// panel of A or of B, which is then kept instead of being loaded again.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stream/plan/workload.hpp"

namespace mm {

struct Step {
  std::int64_t block = 0;  // Counted in the plan's order.
  Window a;
  Window b;
  Window c;
  bool first = true;  // Of its block.
  bool last = true;
  bool diagonal = false;  // Only the upper triangle is formed, and from A's panel alone.
};

// The executor's own buffers. Those of the plug-ins follow them, and then the workspace.
struct Layout {
  Buffers a;
  Buffers b;
  Buffers sums;        // None if they can gather in the result, or a block has no partial sums.
  Buffers addend;      // None unless the plan scales at the end. Otherwise it goes into the sums.
  Buffers results;     // Blocks and their mirror images take them in turn.
  Buffers unpacked_a;  // Only for an operand that is packed, as its buffers above then are.
  Buffers unpacked_b;
};

// Small enough that a layout's size cannot overflow.
inline constexpr std::int64_t max_plan_side = std::int64_t{1} << 27;

struct Plan {
  Workload work;
  std::int64_t block_rows = 1;  // These three are from 1 to max_plan_side.
  std::int64_t block_cols = 1;
  std::int64_t depth = 1;
  bool row_by_row = true;  // Whether the next block lies to the right, or below.
  int result_buffers = 1;  // With 2, one block is written out while the next is formed.
  std::int64_t workspace_bytes = 0;
  bool may_split = false;  // False in the journals of 0.1.0.

  [[nodiscard]] std::int64_t blocks_down() const { return ceil_div(work.m, block_rows); }
  [[nodiscard]] std::int64_t blocks_across() const { return ceil_div(work.n, block_cols); }
  [[nodiscard]] std::int64_t blocks() const {
    return work.upper() ? blocks_down() * (blocks_down() + 1) / 2 : blocks_down() * blocks_across();
  }
  [[nodiscard]] std::int64_t panels() const { return work.k == 0 ? 1 : ceil_div(work.k, depth); }

  // Whether each block of a reduction is reduced on its own, and the host merges those of a strip.
  // So a few rows against many columns can be shared and resumed.
  [[nodiscard]] bool splits() const;

  // A unit is a part of the job that can be finished, or shared out, on its own: a block, or a
  // strip that is reduced as a whole.
  [[nodiscard]] std::int64_t unit_blocks() const {
    return work.reduction && !splits() ? blocks_across() : 1;
  }
  [[nodiscard]] std::int64_t units() const { return unit_blocks() > 1 ? blocks_down() : blocks(); }
  [[nodiscard]] std::int64_t unit_col(const Window& block) const {
    return unit_blocks() > 1 ? 0 : block.col;
  }
  [[nodiscard]] bool ends_unit(const Window& block) const {
    return unit_blocks() == 1 || ends_strip(block);
  }

  // How many rows' worth of a reduction go to the host.
  [[nodiscard]] std::int64_t reduced_rows() const {
    return work.m * (splits() ? blocks_across() : 1);
  }

  [[nodiscard]] bool reads_b() const { return !work.upper() || blocks() > 1; }

  [[nodiscard]] bool ends_strip(const Window& block) const {
    return block.col + block.cols == work.n;
  }

  // Whether each panel of the operand is loaded once, and serves a run of blocks.
  [[nodiscard]] bool keeps_a() const;
  [[nodiscard]] bool keeps_b() const;

  // How often an entry is loaded, on average, prepasses included.
  [[nodiscard]] double passes_over_a() const;
  [[nodiscard]] double passes_over_b() const;

  [[nodiscard]] Prepasses prepasses() const;
  [[nodiscard]] std::int64_t prepass_steps() const;

  // The windows of C that a block is stored in: its own, and its mirror image if it has one.
  [[nodiscard]] std::vector<Window> faces_of(const Window& block) const;

  // Whether sums meet alpha and the addend only after the last panel: for an epilogue,
  // or so that those of i8 stay exact.
  [[nodiscard]] bool scales_at_end() const;

  // The type of the partial sums.
  [[nodiscard]] Type wide_type() const;

  // Whether a block's last product writes the result. If not, that is made from the sums
  // afterwards.
  [[nodiscard]] bool product_writes_result() const;

  // Buffers in the shape of one operand's panels. B gets none if no step reads it.
  Buffers panel_buffers(Allocator& memory, Factor factor, int count, Type type) const;

  // One of those as products would read it, with no memory behind it.
  [[nodiscard]] Buffers panel_shape(Factor factor) const {
    Allocator none;
    return panel_buffers(none, factor, 1, work.product_type());
  }

  Layout layout(Allocator& memory) const;
  [[nodiscard]] Layout layout() const {
    Allocator none;
    return layout(none);
  }

  // After all of its buffers, and those of its plug-ins, have been taken.
  [[nodiscard]] Allocator reserved() const;
  [[nodiscard]] std::int64_t device_bytes() const { return reserved().bytes() + workspace_bytes; }

  [[nodiscard]] Step step(std::int64_t block, std::int64_t panel) const;
  [[nodiscard]] std::optional<Step> first_step() const;
  [[nodiscard]] std::optional<Step> after(const Step& previous) const;
};

}  // namespace mm
