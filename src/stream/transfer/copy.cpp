#include "stream/transfer/copy.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/cpu.hpp"
#include "cpu/host.hpp"
#include "stream/checkpoint/inputs.hpp"
#include "stream/plan/budget.hpp"
#include "stream/transfer/pump.hpp"

namespace mm {
namespace {

// When one side wants rows and the other columns, square pieces give both lines of some length.
Pieces squares_of(const Window& window, Type type, bool column_major, std::int64_t slot_bytes) {
  const std::int64_t entries = slot_bytes / size_of(type);
  const auto side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(entries)));
  const std::int64_t rows = std::min(window.rows, entries / std::min(window.cols, side));
  return {window, type, column_major, rows, entries / rows};
}

void copy_entries(const Source& source, Writer& writer, bool column_major, Type type,
                  const Budget& budget, const Progress& progress) {
  const Window whole{0, 0, source.info().rows, source.info().cols};
  const std::int64_t bytes = whole.rows * whole.cols * size_of(type);
  if (bytes == 0) return;
  const Unbound unbound;
  const Slots slots = plan_slots(bytes, std::min(host_threads(), 16), budget.bytes);
  const Buffer memory = allocate_host(static_cast<std::size_t>(slots.bytes()));
  Pump pump(memory.get(), slots);
  const auto cut = source.info().column_major == column_major ? lines_of : squares_of;
  Transfer transfer = pump.start(cut(whole, type, column_major, slots.bytes_each),
                                 [&](const View& slot, const Window& piece) {
                                   source.read(slot, piece.row, piece.col);
                                   writer.write(slot, piece.row, piece.col);
                                 });
  transfer.wait([&] {
    progress.report(static_cast<double>(pump.bytes_moved()) / static_cast<double>(bytes));
  });
  writer.finish_block(whole);
}

}  // namespace

void copy_matrix(const Source& source, const Sink& sink, Type type, std::uint64_t host_memory,
                 const Progress& progress) {
  const Budget budget = host_budget(host_memory, mm::host_memory().free_bytes);
  budget.require(least_slot_bytes);
  const Inputs inputs(source);
  inputs.check_unchanged();
  const std::unique_ptr<Writer> writer = sink.begin(source.info().rows, source.info().cols, type);
  inputs.read([&] {
    progress.report(0);
    copy_entries(source, *writer, sink.info().column_major, type, budget, progress);
    progress.report(1);
  });
  writer->commit();
}

}  // namespace mm
