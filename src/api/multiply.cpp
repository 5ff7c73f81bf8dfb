#include "ops/multiply.hpp"

#include <cmath>
#include <string>

#include "api/arithmetic.hpp"
#include "api/boundary.hpp"
#include "api/copies.hpp"
#include "api/enqueue.hpp"
#include "api/labels.hpp"
#include "api/operand.hpp"
#include "api/selection.hpp"
#include "core/checked.hpp"
#include "core/checks/validate.hpp"
#include "io/files/output_file.hpp"
#include "io/files/overwrite.hpp"
#include "io/format.hpp"
#include "ops/device_list.hpp"
#include "ops/enqueue.hpp"
#include "ops/integers.hpp"
#include "ops/overflow/narrowing.hpp"
#include "ops/select/collector.hpp"
#include "stream/transfer/copy.hpp"

using namespace mm;

namespace {

template <class Options>
Progress progress_of(const Options& options) {
  if (options.progress == nullptr) return Progress();
  return Progress([=](double fraction, double seconds, double operations) {
    const matmill_progress progress{sizeof progress, fraction, seconds, operations};
    return options.progress(&progress, options.progress_user) != 0;
  });
}

// As in numpy.matmul, a vector is a row on the left and a column on the right.
SourcePtr factor(const matmill_source* given, std::string_view name, bool left) {
  const SourcePtr& source = required(given, name).source;
  const SourceInfo& info = source->info();
  if (info.axes == 0) {
    fail(MATMILL_INVALID_ARGUMENT, "{} is a single number, with shape (); use alpha to scale by it",
         info.name);
  }
  return with_rows(source, left ? 1 : info.rows * info.cols);
}

Poll poll_of(const Progress& progress) {
  return [&] { progress.report(0); };
}

Settings with_host(Settings settings, std::uint64_t host_memory) {
  settings.host_memory = host_memory;
  return settings;
}

// Text cannot say that it holds a vector, so where the result is one, a row or a column will do.
SourcePtr in_result_shape(const Job& job, const SourcePtr& source, std::string_view name) {
  const SourceInfo& matrix = source->info();
  if (matrix.rows == job.m() && matrix.cols == job.n()) return source;
  const bool vector = std::min({matrix.axes, job.a->info().axes, job.b->info().axes}) == 1;
  if (vector && matrix.rows == job.n() && matrix.cols == job.m()) return transposed_source(source);
  fail(MATMILL_INVALID_ARGUMENT, "{} is {} x {}, but A * B is {} x {}", name, matrix.rows,
       matrix.cols, job.m(), job.n());
}

// Says which files a message's A and B are, since its sizes are those after any transpose.
void check_factors(const Job& job) {
  try {
    check_inner_sizes(job.m(), job.k(), job.b->info().rows, job.n());
  } catch (const Error& error) {
    std::string message = error.what();
    for (const auto& [role, info] : {std::pair{'A', &job.a->info()}, {'B', &job.b->info()}}) {
      if (!info->file) continue;
      message +=
          fmt::format("; {} is {}{}", role,
                      info->transposed && info->axes == 2 ? "the transpose of " : "", info->name);
    }
    fail(error.status(), "{}", message);
  }
}

// The caller's A and B. A Gram matrix has no B.
struct Factors {
  const matmill_source* a;
  std::optional<const matmill_source*> b{};
};

std::optional<Type> type_of(const SinkInfo& sink) {
  if (sink.top_k) return sink.top_k->values.type;
  return sink.memory ? std::optional(sink.memory->type) : std::nullopt;
}

// The result is for `sink`, whose own contents beta can multiply, or is `result`, to be verified.
Job checked_job(const Factors& factors, const matmill_multiply_options& options,
                const SinkInfo* sink, const SourceInfo* result) {
  const std::optional<View> own = sink != nullptr ? sink->memory : std::nullopt;
  Job job;
  job.gram = !factors.b;
  job.a = factor(factors.a, "A", true);
  if (const SourcePtr autosomes =
          options.kinship != 0 ? job.a->in_form(Form::autosomal) : nullptr) {
    job.a = autosomes;
    job.left_out = autosomes->info().notes;
  }
  job.b = factors.b ? factor(*factors.b, "B", false) : conjugated_source(transposed_source(job.a));
  check_factors(job);
  if (!checked_product({job.m(), job.n(), size_of(Type::c128)})) {
    fail(MATMILL_INVALID_ARGUMENT, "A * B is {} x {}, which is too large to address", job.m(),
         job.n());
  }
  if (options.add != nullptr) {
    job.addend = in_result_shape(job, options.add->source, "the addend");
  } else if (own) {
    job.addend = memory_source(*own);
  }
  set_selection(job, options);
  job.labelled = options.labels != 0;
  job.type = input_type(job, options);
  set_normalization(job, options);
  set_arithmetic(job, options,
                 sink != nullptr ? type_of(*sink) : rounded_type(*result, job.product_type()));
  return job;
}

void check_distinct(const Sink& sink, const Job& job, const matmill_source* add) {
  sink.check_distinct_from(*job.a);
  sink.check_distinct_from(*job.b);
  if (add == nullptr) return;
  // Each block is read before it is written, so the addend can be the output itself.
  const std::optional<View>& memory = add->source->info().memory;
  if (!memory || memory != sink.info().memory) sink.check_distinct_from(*add->source);
}

// Holds a string of a report or a forecast until this thread's next one.
template <int field>
const char* kept(std::string text) {
  thread_local std::string storage;
  storage = std::move(text);
  return storage.c_str();
}

void fill_report(matmill_report* report, const Job& job, const Outcome& outcome, bool verified,
                 std::string device, std::string reason, const Progress& progress) {
  if (report == nullptr) return;
  write_struct(report,
               {.struct_size = 0,
                .m = job.m(),
                .n = job.n(),
                .k = job.k(),
                .type = static_cast<matmill_type>(job.type),
                .out_type = static_cast<matmill_type>(job.stored_type()),
                .device = kept<0>(std::move(device)),
                .device_reason = kept<1>(std::move(reason)),
                .kernel = outcome.kernel,
                .seconds = progress.seconds(),
                .blocks = outcome.blocks,
                .blocks_resumed = outcome.blocks_resumed,
                .uploaded_bytes = outcome.uploaded_bytes,
                .gpu_bytes_peak = outcome.gpu_bytes_peak,
                .host_bytes_peak = outcome.host_bytes_peak,
                .verified = verified ? 1 : 0,
                .detectable_error = outcome.detectable_error,
                .warnings = kept<2>(outcome.warnings),
                .selected = outcome.selected,
                .overflowed = outcome.overflowed},
               "report");
}

// A report that cannot be filled is refused before the work, not after it.
matmill_multiply_options read_options(const matmill_multiply_options* options,
                                      const matmill_report* report) {
  if (report != nullptr) check_struct_size(report->struct_size, "report");
  const matmill_multiply_options given = read_struct(options, "options");
  if (given.enqueue == 0 && (given.stream != nullptr || given.allocate != nullptr)) {
    fail(MATMILL_INVALID_ARGUMENT,
         "stream and allocate are for a job that is enqueued; set enqueue");
  }
  return given;
}

// A call of multiply or dry_run, checked and given a device.
struct Call {
  const Sink& sink;
  Job job;
  DeviceList devices;
  Settings settings;
};

Job job_into(const Sink& sink, const Factors& factors, const matmill_multiply_options& given,
             bool dry) {
  Job job = checked_job(factors, given, &sink.info(), nullptr);
  check_labels(job, nullptr);
  check_sink(job, sink);
  if (job.labelled && (sink.info().file || !job.selects())) check_labelled_output(sink.info());
  // A plan may be for a result that is not allocated yet, whose address tells only its GPU.
  if (!dry || !sink.info().gpu) check_distinct(sink, job, given.add);
  if (sink.info().file) check_replaceable(sink.info().name, given.overwrite != 0);
  return job;
}

Call checked_call(const Factors& factors, const matmill_sink* c,
                  const matmill_multiply_options& given, bool dry) {
  const Sink& sink = *required(c, "C").sink;
  const Job job = job_into(sink, factors, given, dry);
  const char* device = given.device != nullptr ? given.device : "auto";
  return {sink,
          job,
          make_device_list(job, sink.info(), device, given.gpu_memory != 0),
          {given.gpu_memory, given.host_memory, given.verify != 0, given.from_scratch != 0,
           given.overwrite != 0}};
}

std::uint64_t saturated(double bytes) {
  return bytes < 0x1p64 ? static_cast<std::uint64_t>(bytes) : UINT64_MAX;
}

// A Gram matrix has only one factor to unpack.
SourcePtr own_b(const Job& job) { return job.gram ? nullptr : job.b; }

void run_enqueued(const Factors& factors, const Sink& sink, const matmill_multiply_options& given,
                  matmill_report* report, const Progress& progress) {
  Job job = job_into(sink, factors, given, false);
  job.enqueued = true;
  Device& device = enqueuing_device(job, sink, given);
  const Outcome outcome = enqueue_job(job, sink, device, request_of(given));
  if (report == nullptr) return;
  const DeviceList used{{std::shared_ptr<Device>(std::shared_ptr<void>(), &device)}, {}};
  fill_report(report, job, outcome, false, used.name(), "the matrices are there", progress);
}

matmill_status run_job(const Factors& factors, matmill_sink* c,
                       const matmill_multiply_options* options, matmill_report* report) {
  return guarded([&] {
    const matmill_multiply_options given = read_options(options, report);
    const Progress progress = progress_of(given);
    if (given.enqueue != 0) {
      return run_enqueued(factors, *required(c, "C").sink, given, report, progress);
    }
    const auto [sink, job, devices, settings] = checked_call(factors, c, given, false);
    Outcome outcome;
    const std::uint64_t copies = beside_copies(
        {job.a, own_b(job), job.addend}, given.host_memory, poll_of(progress),
        [&](std::uint64_t rest) {
          const Job exact = expects_exact_result(job, given)
                                ? exact_job(job, devices.team().first(), rest, poll_of(progress))
                                : job;
          outcome = multiply(exact, sink, devices.team(), with_host(settings, rest), progress);
        });
    outcome.host_bytes_peak += copies;
    // A large selection is checked only in part.
    const bool verified = settings.verify && std::isfinite(outcome.detectable_error);
    fill_report(report, job, outcome, verified, devices.name(), devices.reason, progress);
  });
}

matmill_status forecast_job(const Factors& factors, const matmill_sink* c,
                            const matmill_multiply_options* options, matmill_forecast* forecast) {
  return guarded([&] {
    const auto [sink, job, devices, settings] =
        checked_call(factors, c, read_struct(options, "options"), true);
    DryRun run;
    const std::uint64_t copies = beside_copies(
        {job.a, own_b(job), job.addend}, settings.host_memory, nullptr, [&](std::uint64_t rest) {
          run = dry_run(job, sink, devices.team(), with_host(settings, rest));
        });
    run.outcome.host_bytes_peak += copies;
    const auto& [block_rows, block_cols, depth, outcome, expected] = run;
    write_struct(forecast,
                 {.struct_size = 0,
                  .m = job.m(),
                  .n = job.n(),
                  .k = job.k(),
                  .type = static_cast<matmill_type>(job.type),
                  .out_type = static_cast<matmill_type>(job.stored_type()),
                  .device = kept<0>(devices.name()),
                  .device_reason = kept<1>(devices.reason),
                  .kernel = outcome.kernel,
                  .block_rows = block_rows,
                  .block_cols = block_cols,
                  .panel_depth = depth,
                  .blocks = outcome.blocks,
                  .blocks_resumed = outcome.blocks_resumed,
                  .read_bytes = saturated(expected.read_bytes),
                  .uploaded_bytes = saturated(expected.uploaded_bytes),
                  .downloaded_bytes = saturated(expected.downloaded_bytes),
                  .written_bytes = saturated(expected.written_bytes),
                  .gpu_bytes_peak = outcome.gpu_bytes_peak,
                  .host_bytes_peak = outcome.host_bytes_peak,
                  .disk_bytes = saturated(expected.disk_bytes),
                  .expected_seconds = expected.seconds,
                  .bound = expected.bound},
                 "forecast");
  });
}

matmill_status verify_job(const Factors& factors, const matmill_source* c,
                          const matmill_multiply_options* options, matmill_report* report) {
  return guarded([&] {
    const matmill_multiply_options given = read_options(options, report);
    const Progress progress = progress_of(given);
    const Job job = checked_job(factors, given, nullptr, &required(c, "C").source->info());
    if (given.enqueue != 0) fail(MATMILL_UNSUPPORTED, "enqueue is set, but a check has to wait");
    if (job.selects()) {
      fail(MATMILL_UNSUPPORTED,
           "a stored top_k or threshold result cannot be checked; verify it as it is produced");
    }
    const SourcePtr result = in_result_shape(job, c->source, "C");
    check_labels(job, result.get());
    const auto [gpu, reason] =
        place_check(job, result->info(), given.device != nullptr ? given.device : "auto");
    Outcome outcome;
    const std::uint64_t copies = beside_copies(
        {job.a, own_b(job), job.addend, result}, given.host_memory, poll_of(progress),
        [&](std::uint64_t rest) {
          outcome = verify_result(job, result, gpu.get(), {given.gpu_memory, rest}, progress);
        });
    outcome.host_bytes_peak += copies;
    fill_report(report, job, outcome, true, gpu ? DeviceList{{gpu}, {}}.name() : "cpu", reason,
                progress);
  });
}

}  // namespace

matmill_status matmill_multiply(const matmill_source* a, const matmill_source* b, matmill_sink* c,
                                const matmill_multiply_options* options, matmill_report* report) {
  return run_job({a, b}, c, options, report);
}

matmill_status matmill_gram(const matmill_source* a, matmill_sink* c,
                            const matmill_multiply_options* options, matmill_report* report) {
  return run_job({a}, c, options, report);
}

matmill_status matmill_dry_run(const matmill_source* a, const matmill_source* b,
                               const matmill_sink* c, const matmill_multiply_options* options,
                               matmill_forecast* forecast) {
  return forecast_job({a, b}, c, options, forecast);
}

matmill_status matmill_dry_run_gram(const matmill_source* a, const matmill_sink* c,
                                    const matmill_multiply_options* options,
                                    matmill_forecast* forecast) {
  return forecast_job({a}, c, options, forecast);
}

matmill_status matmill_verify(const matmill_source* a, const matmill_source* b,
                              const matmill_source* c, const matmill_multiply_options* options,
                              matmill_report* report) {
  return verify_job({a, b}, c, options, report);
}

matmill_status matmill_verify_gram(const matmill_source* a, const matmill_source* c,
                                   const matmill_multiply_options* options,
                                   matmill_report* report) {
  return verify_job({a}, c, options, report);
}

matmill_status matmill_convert(const matmill_source* from, matmill_sink* to,
                               const matmill_convert_options* options) {
  return guarded([&] {
    const matmill_convert_options given = read_struct(options, "options");
    check_unknown_fields(&given, offsetof(matmill_convert_options, reserved),
                         offsetof(matmill_convert_options, overwrite), "options");
    const Source& source = *required(from, "from").source;
    const Sink& sink = *required(to, "to").sink;
    const Type type =
        type_or(given.type, type_of(sink.info()).value_or(source.info().type), "the output's type");
    sink.check_distinct_from(source);
    if (sink.info().file) check_replaceable(sink.info().name, given.overwrite != 0);
    const Progress progress = progress_of(given);
    const Destination destination{.path = sink.info().name,
                                  .axes = source.info().axes,
                                  .poll = [&] { progress.report(1); },
                                  .overwrite = given.overwrite != 0};
    const SinkPtr file = sink.info().file ? file_sink(destination) : nullptr;
    const NarrowingCounter counter(source);
    beside_copies({from->source}, given.host_memory, poll_of(progress), [&](std::uint64_t rest) {
      copy_matrix(counter, file ? *file : sink, type, rest, progress);
    });
    if (given.warnings == nullptr) return;
    *given.warnings =
        kept<3>(narrowing_warning(counter.count(), source.info().name, source.info(), type));
  });
}
