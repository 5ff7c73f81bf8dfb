#include "summa/local.hpp"

#include <cstdlib>

#include "cpu/host.hpp"

namespace mm::summa {
namespace {

// Each step takes all of C to the device and back. At 50 TFLOP/s and 25 GB/s, that takes as long
// as a panel of 8,000 in f64. On the CPU it is only a copy, and more steps hide more messages.
constexpr std::int64_t gpu_depth = 8192;
constexpr std::int64_t cpu_depth = 1024;

// Fewer multiply-adds take a CPU far less time than it takes to start CUDA.
constexpr double least_gpu_work = 0x1p30;

// Enough for multiply's smallest plan, in any type.
constexpr std::int64_t least_product_bytes = std::int64_t{1} << 20;

matmill::View to_public(const View& view) {
  return {.data = view.data,
          .type = static_cast<matmill::Type>(view.type),
          .rows = view.rows,
          .cols = view.cols,
          .row_stride = view.row_stride,
          .col_stride = view.col_stride,
          .conjugate = view.conjugate};
}

std::complex<double> to_public(Scalar scalar) { return {scalar.real, scalar.imag}; }

// Turns the public interface's exception into the internal one.
template <class Body>
auto through_public(Body body) {
  try {
    return body();
  } catch (const matmill::Error& error) {
    throw Error(static_cast<matmill_status>(error.status()), error.what());
  }
}

}  // namespace

LocalProduct::LocalProduct(const Call& call, const Neighbours& neighbours)
    : c_(call.c.local),
      host_memory_(call.host_memory != 0 ? call.host_memory
                                         : host_memory().free_bytes / 2 / neighbours.count) {
  options_.alpha = to_public(call.alpha);
  options_.precision = static_cast<matmill::Precision>(call.precision);
  options_.device = call.device;
  options_.gpu_memory = call.gpu_memory;
  options_.host_memory = std::max<std::uint64_t>(host_memory_ / 2, least_product_bytes);

  const double work = static_cast<double>(c_.rows * c_.cols) * static_cast<double>(call.k());
  const bool automatic = call.device == "auto";
  const bool slight = work == 0 || (work < least_gpu_work && call.gpu_memory == 0);
  if (automatic && slight) options_.device = "cpu";
  through_public([&] {
    if (options_.device != "cpu") choose_gpu(neighbours);
    // A rank with little to do must not make the panels too shallow for the GPUs of the others.
    best_depth_ = options_.device == "cpu" && !slight ? cpu_depth : gpu_depth;
    // What the caller named is tried now, while C is as it was on every rank.
    if (automatic && call.gpu_memory == 0) return;
    const auto factor = [&](std::int64_t rows, std::int64_t cols) {
      static constexpr std::complex<double> zero;
      return matmill::ConstView{&zero, static_cast<matmill::Type>(call.a.local.type), rows, cols};
    };
    matmill::MultiplyOptions trial = options_;
    trial.beta = 1;
    matmill::dry_run(factor(c_.rows, call.k()), factor(call.k(), c_.cols), to_public(c_), trial);
  });
}

// Ranks take the GPUs in turn, and those that share one share its memory. All of them measure it
// before any starts a product.
void LocalProduct::choose_gpu(const Neighbours& neighbours) {
  const bool automatic = options_.device == "auto";
  const int gpus = matmill::gpu_count();
  if (automatic) options_.device = gpus > 0 ? std::to_string(neighbours.rank % gpus) : "cpu";
  if (gpus == 0 || options_.device.find_first_not_of("0123456789") != std::string::npos) return;
  try {
    const auto index = static_cast<int>(std::strtol(options_.device.c_str(), nullptr, 10));
    const std::uint64_t free = matmill::Context::gpu(index).device().free_bytes;
    const int sharers = (neighbours.count + gpus - 1) / gpus;
    if (options_.gpu_memory == 0 && sharers > 1) options_.gpu_memory = free / 10 * 8 / sharers;
  } catch (const matmill::Error& error) {
    if (!automatic || error.status() != matmill::Status::no_device) throw;
    options_.device = "cpu";
  }
}

std::int64_t LocalProduct::panel_budget() const {
  return static_cast<std::int64_t>(host_memory_ / 2);
}

void LocalProduct::require_for_panels(std::int64_t bytes) const {
  const std::int64_t least = std::max(bytes, least_product_bytes);
  if (least <= panel_budget()) return;
  fail(MATMILL_BUDGET_TOO_SMALL,
       "the host memory budget is {} bytes, but the smallest that works for this job is {} bytes",
       host_memory_, 2 * least);
}

void LocalProduct::add(const View& a, const View& b, Scalar beta) {
  if (c_.empty() || (a.cols == 0 && beta == 1)) return;
  options_.beta = to_public(beta);
  const matmill::Report report = through_public(
      [&] { return matmill::multiply(to_public(a), to_public(b), to_public(c_), options_); });
  device_ = report.device;
  seconds_ += report.seconds;
}

}  // namespace mm::summa
