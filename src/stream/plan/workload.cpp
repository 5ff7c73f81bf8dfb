#include "stream/plan/workload.hpp"

#include <utility>

#include "dispatch/architecture.hpp"

namespace mm {
namespace {

constexpr Operand from_file{.bytes_per_second = 10e9, .seconds_per_line = 3e-7};
constexpr Operand from_disk{.bytes_per_second = 2e9, .seconds_per_line = 1e-5, .from_disk = true};
constexpr Operand to_file{.bytes_per_second = 1.2e9, .seconds_per_line = 3e-6};
constexpr Operand host_generator{.bytes_per_second = 2e9};
constexpr Operand within_gpu{.route = Route::on_device, .bytes_per_second = 500e9};

bool has_aligned_lines(const View& matrix, std::int64_t bytes) {
  const View lines = matrix.runs_along_rows() ? matrix : matrix.transposed();
  return lines.col_stride == 1 && lines.row_stride >= lines.cols &&
         lines.row_stride * size_of(lines.type) % bytes == 0 &&
         reinterpret_cast<std::intptr_t>(lines.data) % bytes == 0;
}

Operand reading(const SourceInfo& source, Operand rates) {
  constexpr double scanned_bytes_per_second = 2e9;
  rates.seconds_per_line += static_cast<double>(source.line_bytes) / scanned_bytes_per_second;
  return ordered(rates, source.column_major, source.rows, source.cols);
}

}  // namespace

Operand ordered(Operand operand, bool column_major, std::int64_t rows, std::int64_t cols) {
  operand.column_major = rows == 1 || cols == 1 ? rows != 1 : column_major;
  return operand;
}

Operand input_operand(const SourceInfo& source, bool on_gpu) {
  // The CPU's queue has one thread, so its generated panels are better made by the readers.
  const Operand operand = source.gpu || (source.generator && on_gpu) ? within_gpu
                          : source.generator                         ? host_generator
                          : source.memory                            ? in_ram
                                                                     : from_file;
  return reading(source, operand);
}

bool Workload::has_contiguous_vectors(Factor factor) const {
  const bool of_a = factor == Factor::a;
  const Operand& operand = of_a ? a : b;
  if (operand.route != Route::in_place) return operand.column_major != of_a;
  const View memory = (of_a ? product.a : product.b)->info().memory.value();
  return (of_a ? memory.col_stride : memory.row_stride) == 1;
}

HostDemand Workload::host_demand() const {
  HostDemand all;
  for (const PluginPtr& plugin : plugins) {
    const HostDemand own = plugin->host_demand();
    all = {all.least + own.least, all.wanted + own.wanted};
  }
  return all;
}

Workload make_workload(const Product& product, std::vector<PluginPtr> plugins, const SinkInfo& sink,
                       const DeviceInfo& device) {
  Workload work{product, std::move(plugins)};
  for (const PluginPtr& plugin : work.plugins) plugin->constrain(work);

  const bool on_gpu = device.gpu >= 0;
  const auto serves_in_place = [&](const std::optional<View>& memory, std::optional<int> gpu) {
    // A GPU's fastest kernels need this alignment.
    return work.in_place && gpu && memory && has_aligned_lines(*memory, 16);
  };
  const auto factor = [&](const Source& given) {
    const SourceInfo& source = given.info();
    Operand operand = input_operand(source, on_gpu);
    // Only the host can refuse a missing call that the type cannot hold.
    operand.packed = on_gpu && std::min({work.k, source.rows, source.cols}) > 1 &&
                     !is_8_bit(product.type) && !is_complex(product.type) &&
                     given.in_form(Form::packed);
    const bool usable =
        on_gpu ? serves_in_place(source.memory, source.gpu) : source.memory.has_value();
    if (usable && source.type == product.type) operand.route = Route::in_place;
    return operand;
  };
  work.a = factor(*product.a);
  work.b = factor(*product.b);
  work.c = ordered(sink.gpu    ? within_gpu
                   : sink.file ? to_file
                               : in_ram,
                   sink.column_major, work.m, work.n);
  if (serves_in_place(sink.memory, sink.gpu)) work.c.route = Route::in_place;
  if (work.reduction) work.c.column_major = false;
  if (product.addend) work.addend = input_operand(product.addend->info(), on_gpu);
  work.to_file = sink.file;
  work.tight_panels = !on_gpu;
  work.folds = on_gpu ? architecture_of(device.capability, device.name).wgmma &&
                            work.product_type() != Type::c64
                      : !is_complex(work.product_type());
  return work;
}

void allow_for_one_cpu(Workload& work, const SinkInfo& sink) {
  if (sink.memory && !work.watched && !work.addend && has_aligned_lines(*sink.memory, 1))
    work.c.route = Route::in_place;
}

void allow_for_disk(Workload& work, std::int64_t host_budget, std::int64_t cache_bytes) {
  const SourceInfo& a = work.product.a->info();
  const SourceInfo& b = work.product.b->info();
  const bool fit = a.file_bytes <= host_budget - (a.file == b.file ? 0 : b.file_bytes);
  const double result_bytes = static_cast<double>(work.m) * static_cast<double>(work.n) *
                              static_cast<double>(size_of(work.product.out_type));
  work.c.from_disk =
      work.to_file && !work.reduction && (!fit || result_bytes > static_cast<double>(host_budget));
  if (fit) return;
  for (const auto& [operand, source] : {std::pair{&work.a, &a}, {&work.b, &b}}) {
    if (!source->file) continue;
    const bool packed = operand->packed;
    *operand = reading(*source, from_disk);
    operand->packed = packed;
  }
  work.cache_bytes = cache_bytes;
}

}  // namespace mm
