// Runs a trial's job on a plan made by hand, and watches what is read and written.
#pragma once

#include <atomic>

#include "ops/multiply.hpp"
#include "ops/plugins.hpp"
#include "stream/device_test.hpp"
#include "stream/execute/executor.hpp"
#include "stream/execute/products.hpp"
#include "stream/plan/model.hpp"
#include "support/trial.hpp"

namespace mm::test {

namespace support = matmill::test;
using support::Case;
using support::Index;
using support::Trial;
using support::Where;

inline View internal(const matmill::View& view) {
  return {view.data,
          static_cast<Type>(view.type),
          view.rows,
          view.cols,
          view.row_stride,
          view.col_stride,
          1,
          0,
          view.conjugate && support::is_complex(view.type)};
}

inline Job job_of(const Trial& trial) {
  const View a = internal(trial.a.view());
  const View c = internal(trial.c.view());
  return {{.a = memory_source(a),
           .b = memory_source(internal(trial.b.view())),
           .addend = trial.spec.beta != 0 ? memory_source(c) : nullptr,
           .alpha = {trial.spec.alpha, trial.spec.alpha_imag},
           .beta = {trial.spec.beta, trial.spec.beta_imag},
           .type = a.type,
           .out_type = c.type}};
}

struct Cut {
  Index rows;
  Index cols;
  Index depth;
  bool row_by_row = true;
  int result_buffers = 2;
  bool resident = false;  // The operands are in the device's own memory.
  Slots slots{3, 256};
};

// Fails after some pieces, and records the blocks.
struct SpyWriter final : Writer {
  std::atomic<Index> pieces_left = INT64_MAX;
  std::atomic<Index> entries = 0;
  std::vector<Window> blocks;
  Index finished_entries = 0;

  void write(const View& piece, Index /*row*/, Index /*col*/) override {
    if (--pieces_left < 0) fail(MATMILL_IO_ERROR, "the disk is full");
    entries += piece.rows * piece.cols;
  }
  void finish_block(const Window& block) override {
    blocks.push_back(block);
    finished_entries += block.rows * block.cols;
    EXPECT_GE(entries, finished_entries);
  }
  void commit() override { ADD_FAILURE() << "the executor committed"; }
};

// Fails after some reads, and counts what it gives.
struct SpySource final : Source {
  SourceInfo about;
  mutable std::atomic<Index> reads_left = INT64_MAX;
  mutable std::atomic<Index> entries = 0;

  SpySource(Index rows, Index cols) {
    about.rows = rows;
    about.cols = cols;
  }
  [[nodiscard]] const SourceInfo& info() const override { return about; }
  void read(const View& dst, Index row, Index col) const override {
    if (--reads_left < 0) fail(MATMILL_IO_ERROR, "the read failed");
    generate(dst, {}, row, col);
    entries += dst.rows * dst.cols;
  }
};

class ExecutorTest : public DeviceTest {
 protected:
  Execution run(const Job& job, const SinkInfo& sink, Writer& writer, const Cut& cut,
                const Progress& progress = Progress()) {
    Plan plan{workload_of(job, sink, device_->info()),
              cut.rows,
              cut.cols,
              cut.depth,
              cut.row_by_row,
              cut.result_buffers};
    if (cut.resident) {
      plan.work.a.route = plan.work.b.route = plan.work.c.route = Route::on_device;
      if (job.addend) plan.work.addend.value().route = Route::on_device;
    }
    plan.workspace_bytes = workspace_wanted(plan, *device_);
    return execute(plan, {cut.slots, cut.slots}, *device_, sink, writer, progress);
  }

  void run(const Job& job, const View& c, const Cut& cut) {
    const SinkPtr sink = memory_sink(c);
    run(job, sink->info(), *sink->begin(c.rows, c.cols, c.type), cut);
  }

  void check(const Case& spec, const Cut& cut) {
    if (HasFailure()) return;
    Trial trial(cut.resident && GetParam() == "gpu" ? Where::gpu : Where::cpu, spec);
    run(job_of(trial), internal(trial.c.view()), cut);
    EXPECT_TRUE(trial.check()) << spec << ", in steps of " << cut.rows << " x " << cut.cols << " x "
                               << cut.depth << ", row_by_row " << cut.row_by_row << ", "
                               << cut.result_buffers << " results, resident " << cut.resident;
  }

  std::shared_ptr<SpySource> a_ = std::make_shared<SpySource>(40, 24);
  std::shared_ptr<SpySource> b_ = std::make_shared<SpySource>(24, 30);
  Job spied_{{.a = a_, .b = b_}};
};

}  // namespace mm::test
