// Products of any size, on matrices anywhere, inside memory budgets. Include <matmill/matmill.hpp>.
#pragma once

#include <matmill/cpp/gemm.hpp>
#include <matmill/cpp/operand.hpp>

#include <optional>
#include <vector>

namespace matmill {

struct Progress {
  double fraction = 0;    // Of the whole job, resumed blocks included, from 0 to 1.
  double seconds = 0;     // Since the call began.
  double operations = 0;  // Two for each real multiply-add that this call has done.
};

// Called often, on the thread that made the call. Returning true cancels, with Status::cancelled.
// An exception ends the call too, and is thrown from it.
using ProgressCallback = std::function<bool(const Progress&)>;

// What is done to each row of A and each column of B before they are multiplied.
enum class Normalize : matmill_normalize {
  none = MATMILL_NORMALIZE_NONE,
  center = MATMILL_NORMALIZE_CENTER,            // Its mean is subtracted.
  cosine = MATMILL_NORMALIZE_COSINE,            // It is divided by its length.
  correlation = MATMILL_NORMALIZE_CORRELATION,  // Both, in that order.
};

// What stands for the product of a row of A and a column of B. With a distance, top_k keeps the
// least entries, and threshold those at or below it.
enum class Metric : matmill_metric {
  none = MATMILL_METRIC_NONE,
  euclidean = MATMILL_METRIC_EUCLIDEAN,      // The length of their difference.
  sqeuclidean = MATMILL_METRIC_SQEUCLIDEAN,  // Its square.
};

struct MultiplyOptions {
  Scalar alpha = 1;
  std::optional<Scalar> beta = std::nullopt;  // Default 1 with `add`, else 0.
  std::optional<Source> add = std::nullopt;   // Default: a memory sink's own contents.
  Type type = Type::automatic;      // Converts A and B. Default: the narrowest that holds both.
  Type out_type = Type::automatic;  // Default: a memory sink's type, else the usual one for `type`.
  Precision precision = Precision::automatic;
  bool verify = false;            // Checks the result as it is produced.
  std::string device = "auto";    // Or "cpu", "all", or GPUs' indices: "0" or "0,1".
  std::uint64_t gpu_memory = 0;   // Most bytes to allocate on the GPU; 0 is a share of the free.
  std::uint64_t host_memory = 0;  // Likewise, for host buffers.
  ProgressCallback progress = nullptr;
  bool from_scratch = false;  // Discards an unfinished output file instead of continuing it.
  Normalize normalize = Normalize::none;
  bool standardize_features = false;  // Gives each column of gram's A mean 0 and variance 1.
  // The value, which may be NaN, of entries that are missing. docs/reference/gram.md says what
  // becomes of them.
  std::optional<double> missing = std::nullopt;
  std::int64_t top_k = 0;  // Nonzero keeps only this many of each row's largest entries.
  std::optional<double> threshold = std::nullopt;  // Keeps only the entries at or above this.
  bool absolute = false;                           // Makes those two select by magnitude.
  bool overwrite = false;  // May replace a container that holds more than an earlier result.
  bool labels = false;     // Gives a .csv or .tsv the labels of A's rows and of B's columns.
  bool kinship = false;    // Makes gram give PLINK's relationship matrix of A's genotypes.
  Metric metric = Metric::none;
  // If set, the job is only enqueued there, and its matrices must all be on that GPU.
  std::optional<Stream> stream = std::nullopt;
};

struct ConvertOptions {
  Type type = Type::automatic;  // Default: a memory sink's type, else the source's.
  std::uint64_t host_memory = 0;
  ProgressCallback progress = nullptr;
  bool overwrite = false;  // As for multiply.
};

struct Report {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Type type = Type::automatic;
  Type out_type = Type::automatic;
  std::string device;
  std::string device_reason;  // Why that device was used.
  std::string kernel;         // The one that did most of the work.
  double seconds = 0;
  std::int64_t blocks = 0;
  std::int64_t blocks_resumed = 0;  // Those of `blocks` that earlier calls had finished.
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t gpu_bytes_peak = 0;
  std::uint64_t host_bytes_peak = 0;
  bool verified = false;
  double detectable_error = 0;  // The smallest error in any one entry that the check would catch.
  std::string warnings{};     // Such as a row that has no correlation. Each line ends in a newline.
  std::int64_t selected = 0;  // The entries that a threshold kept, or m * top_k.
  std::int64_t overflowed = 0;  // The entries that are infinite though their inputs are finite.
};

// Fields that a Report has too mean the same.
struct Forecast {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  Type type = Type::automatic;
  Type out_type = Type::automatic;
  std::string device;
  std::string device_reason;
  std::string kernel;
  std::int64_t block_rows = 0;  // These three are smaller at the far edges.
  std::int64_t block_cols = 0;
  std::int64_t panel_depth = 0;
  std::int64_t blocks = 0;
  std::int64_t blocks_resumed = 0;
  std::uint64_t read_bytes = 0;  // From files. These four are estimates, for the blocks left.
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t gpu_bytes_peak = 0;
  std::uint64_t host_bytes_peak = 0;
  std::uint64_t disk_bytes = 0;  // Free space that the result's entries need.
  double expected_seconds = 0;   // From a rough model, and without verification.
  std::string bound;             // What takes longest: "compute", "input" or "output".
};

namespace detail {

// The callbacks of one call. If any throws, the call ends and check() throws that instead.
class Callbacks {
 public:
  template <class Result>
  Callbacks(const ProgressCallback& progress, const Result& result,
            std::initializer_list<const Source*> inputs)
      : progress_(progress), result_(result.trap_.get()), traps_{&own_, result_} {
    for (const Source* input : inputs) {
      if (input != nullptr) traps_.push_back(input->trap_.get());
    }
  }

  template <class Options>
  void install(Options& options) noexcept {
    options.progress = call;
    options.progress_user = this;
  }

  void check(matmill_status status) {
    if (status == MATMILL_OK) return;  // What a shared source holds is then another call's.
    std::exception_ptr first;
    for (Trap* trap : traps_) {
      const std::exception_ptr thrown = trap != nullptr ? trap->take() : nullptr;
      if (!first) first = thrown;
    }
    if (first) std::rethrow_exception(first);
    detail::check(status);
  }

 private:
  // A checksum's callback cannot return a failure, so the next report cancels for it.
  static std::int32_t call(const matmill_progress* progress, void* user) noexcept {
    auto& self = *static_cast<Callbacks*>(user);
    if (self.result_ != nullptr && self.result_->sprung()) return 1;
    bool cancel = true;
    self.own_.guard([&] {
      cancel = self.progress_ &&
               self.progress_({progress->fraction, progress->seconds, progress->operations});
    });
    return cancel ? 1 : 0;
  }

  const ProgressCallback& progress_;
  Trap own_;
  Trap* result_;
  std::vector<Trap*> traps_;  // Null for an operand that has no callback.
};

// It points into `options`, and has no progress callback.
inline matmill_multiply_options to_c(const MultiplyOptions& options) {
  auto c = sized<matmill_multiply_options>();
  c.alpha = &options.alpha;
  c.beta = options.beta ? &*options.beta : nullptr;
  c.add = options.add ? options.add->handle() : nullptr;
  c.type = static_cast<matmill_type>(options.type);
  c.out_type = static_cast<matmill_type>(options.out_type);
  c.precision = static_cast<matmill_precision>(options.precision);
  c.verify = options.verify ? 1 : 0;
  c.device = options.device.c_str();
  c.gpu_memory = options.gpu_memory;
  c.host_memory = options.host_memory;
  c.from_scratch = options.from_scratch ? 1 : 0;
  c.normalize = static_cast<matmill_normalize>(options.normalize);
  c.standardize_features = options.standardize_features ? 1 : 0;
  c.missing = options.missing ? &*options.missing : nullptr;
  c.top_k = options.top_k;
  c.threshold = options.threshold ? &*options.threshold : nullptr;
  c.absolute = options.absolute ? 1 : 0;
  c.overwrite = options.overwrite ? 1 : 0;
  c.labels = options.labels ? 1 : 0;
  c.kinship = options.kinship ? 1 : 0;
  c.metric = static_cast<matmill_metric>(options.metric);
  c.enqueue = options.stream ? 1 : 0;
  c.stream = options.stream.value_or(nullptr);
  return c;
}

// `result` is the sink or source of C, and `factors` are A and B, or a Gram matrix's A.
template <class Function, class Result, class... Factors>
Report run_job(Function function, const Result& result, const MultiplyOptions& options,
               const Factors&... factors) {
  Callbacks callbacks(options.progress, result,
                      {&factors..., options.add ? &*options.add : nullptr});
  matmill_multiply_options c = to_c(options);
  if (!options.stream || options.progress) callbacks.install(c);
  auto report = sized<matmill_report>();
  callbacks.check(function(factors.handle()..., result.handle(), &c, &report));
  return {.m = report.m,
          .n = report.n,
          .k = report.k,
          .type = static_cast<Type>(report.type),
          .out_type = static_cast<Type>(report.out_type),
          .device = report.device,
          .device_reason = report.device_reason,
          .kernel = report.kernel,
          .seconds = report.seconds,
          .blocks = report.blocks,
          .blocks_resumed = report.blocks_resumed,
          .uploaded_bytes = report.uploaded_bytes,
          .gpu_bytes_peak = report.gpu_bytes_peak,
          .host_bytes_peak = report.host_bytes_peak,
          .verified = report.verified != 0,
          .detectable_error = report.detectable_error,
          .warnings = report.warnings != nullptr ? report.warnings : "",
          .selected = report.selected,
          .overflowed = report.overflowed};
}

template <class Function, class... Factors>
Forecast forecast_job(Function function, const Sink& c, const MultiplyOptions& options,
                      const Factors&... factors) {
  const matmill_multiply_options c_options = to_c(options);
  auto said = sized<matmill_forecast>();
  check(function(factors.handle()..., c.handle(), &c_options, &said));
  return {.m = said.m,
          .n = said.n,
          .k = said.k,
          .type = static_cast<Type>(said.type),
          .out_type = static_cast<Type>(said.out_type),
          .device = said.device,
          .device_reason = said.device_reason,
          .kernel = said.kernel,
          .block_rows = said.block_rows,
          .block_cols = said.block_cols,
          .panel_depth = said.panel_depth,
          .blocks = said.blocks,
          .blocks_resumed = said.blocks_resumed,
          .read_bytes = said.read_bytes,
          .uploaded_bytes = said.uploaded_bytes,
          .downloaded_bytes = said.downloaded_bytes,
          .written_bytes = said.written_bytes,
          .gpu_bytes_peak = said.gpu_bytes_peak,
          .host_bytes_peak = said.host_bytes_peak,
          .disk_bytes = said.disk_bytes,
          .expected_seconds = said.expected_seconds,
          .bound = said.bound};
}

}  // namespace detail

// C = alpha * A * B + beta * add. Blocks until done.
inline Report multiply(const Source& a, const Source& b, const Sink& c,
                       const MultiplyOptions& options = {}) {
  return detail::run_job(matmill_multiply, c, options, a, b);
}

// The same, with A's conjugate transpose as B. The product takes half the work, and is exactly
// symmetric, or Hermitian.
inline Report gram(const Source& a, const Sink& c, const MultiplyOptions& options = {}) {
  return detail::run_job(matmill_gram, c, options, a);
}

// Says what multiply would do with these arguments. It changes nothing.
inline Forecast dry_run(const Source& a, const Source& b, const Sink& c,
                        const MultiplyOptions& options = {}) {
  return detail::forecast_job(matmill_dry_run, c, options, a, b);
}

inline Forecast dry_run_gram(const Source& a, const Sink& c, const MultiplyOptions& options = {}) {
  return detail::forecast_job(matmill_dry_run_gram, c, options, a);
}

// Checks that `c` is what multiply would give with these options, up to rounding. If it is not,
// throws an Error with Status::verification_failed, and the place in the message.
inline Report verify(const Source& a, const Source& b, const Source& c,
                     const MultiplyOptions& options = {}) {
  return detail::run_job(matmill_verify, c, options, a, b);
}

inline Report verify_gram(const Source& a, const Source& c, const MultiplyOptions& options = {}) {
  return detail::run_job(matmill_verify_gram, c, options, a);
}

// Copies a matrix, rounding each entry to nearest. Returns any warnings, as a Report has them.
inline std::string convert(const Source& from, const Sink& to, const ConvertOptions& options = {}) {
  auto c = detail::sized<matmill_convert_options>();
  c.type = static_cast<matmill_type>(options.type);
  c.host_memory = options.host_memory;
  c.overwrite = options.overwrite ? 1 : 0;
  const char* warnings = "";
  c.warnings = &warnings;
  detail::Callbacks callbacks(options.progress, to, {&from});
  callbacks.install(c);
  callbacks.check(matmill_convert(from.handle(), to.handle(), &c));
  return warnings;
}

}  // namespace matmill
