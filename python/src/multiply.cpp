// Sources, sinks, and the calls that stream between them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <string>

#include "workspace.hpp"

namespace mm::python {
namespace {

// Taking the GIL can mean waiting for another thread, and the job waits meanwhile.
constexpr double seconds_between_looks = 0.05;

using Readers = std::vector<std::shared_ptr<Callback>>;

struct Source {
  std::shared_ptr<matmill_source> handle;
  Readers readers;  // Of the parts that Python fills.

  void rethrow() const {
    for (const auto& reader : readers) reader->rethrow();
  }
};

using Sink = std::unique_ptr<matmill_sink, decltype(&matmill_sink_destroy)>;

template <class Make>
Source make_source(Make make, Readers readers = {}) {
  matmill_source* handle = nullptr;
  check(released([&] { return make(&handle); }));
  return {{handle, matmill_source_destroy}, std::move(readers)};
}

Source open_source(const nb::bytes& operand, std::uint64_t seed, std::uint64_t host_memory) {
  const matmill_open_options options{sizeof options, &seed, host_memory};
  const char* name = operand.c_str();
  return make_source([&](auto made) { return matmill_source_open(name, &options, made); });
}

Source join(const std::vector<Source>& shards) {
  std::vector<const matmill_source*> handles;
  handles.reserve(shards.size());
  Readers readers;
  for (const Source& shard : shards) {
    handles.push_back(shard.handle.get());
    readers.insert(readers.end(), shard.readers.begin(), shard.readers.end());
  }
  return make_source(
      [&](auto made) { return matmill_source_join(handles.data(), handles.size(), made); },
      readers);
}

Source memory_source(const nb::tuple& given) {
  const matmill_view view = to_view(given);
  return make_source([&](auto made) { return matmill_source_memory(&view, made); });
}

std::int32_t pass_block(const matmill_view* block, std::int64_t row, std::int64_t col, void* user) {
  auto& callback = *static_cast<Callback*>(user);
  const auto size = static_cast<std::int64_t>(matmill_type_size(block->type));
  return callback.run([&] {
    callback.call(reinterpret_cast<std::uintptr_t>(block->data),
                  nb::make_tuple(block->rows, block->cols),
                  nb::make_tuple(block->row_stride * size, block->col_stride * size), row, col);
  });
}

Source reader_source(std::int64_t rows, std::int64_t cols, std::string_view type, bool column_major,
                     const std::string& identity, const nb::callable& read) {
  const auto reader = std::make_shared<Callback>(Callback{read, nullptr});
  auto custom = sized<matmill_custom_source>();
  custom.rows = rows;
  custom.cols = cols;
  custom.type = type_named(type);
  custom.col_major = column_major ? 1 : 0;
  custom.concurrent = 1;
  custom.identity = identity.c_str();
  custom.user = reader.get();
  custom.read = pass_block;
  return make_source([&](auto made) { return matmill_source_custom(&custom, made); }, {reader});
}

template <auto derive>
Source derived(const Source& source) {
  return make_source([&](auto made) { return derive(source.handle.get(), made); }, source.readers);
}

Source window(const Source& source, std::int64_t row, std::int64_t col, std::int64_t rows,
              std::int64_t cols) {
  return make_source(
      [&](auto made) {
        return matmill_source_window(source.handle.get(), row, col, rows, cols, made);
      },
      source.readers);
}

Source with_labels(const Source& source, int axis, const std::vector<nb::bytes>& labels) {
  std::vector<const char*> texts(labels.size());
  std::ranges::transform(labels, texts.begin(), &nb::bytes::c_str);
  return make_source(
      [&](auto made) {
        return matmill_source_with_labels(source.handle.get(), axis, texts.data(), texts.size(),
                                          made);
      },
      source.readers);
}

nb::tuple describe(const Source& source) {
  auto info = sized<matmill_source_info>();
  check(matmill_source_describe(source.handle.get(), &info));
  return nb::make_tuple(info.rows, info.cols, matmill_type_name(info.type), info.axes,
                        text(info.notes), info.integers != 0);
}

nb::list labels(const Source& source, int axis) {
  std::vector<std::string> found;
  const auto keep = [](const char* label, std::size_t bytes, void* user) {
    static_cast<std::vector<std::string>*>(user)->emplace_back(label, bytes);
  };
  check(released([&] { return matmill_source_labels(source.handle.get(), axis, keep, &found); }));
  nb::list all;
  for (const std::string& label : found) all.append(nb::bytes(label.data(), label.size()));
  return all;
}

std::int32_t pass_entries(const matmill_entries* entries, void* user) {
  auto& callback = *static_cast<Callback*>(user);
  return callback.run([&] {
    const auto count = static_cast<std::size_t>(entries->count);
    callback.call(nb::bytes(entries->rows, count * sizeof(std::int64_t)),
                  nb::bytes(entries->cols, count * sizeof(std::int64_t)),
                  nb::bytes(entries->values, count * matmill_type_size(entries->type)));
  });
}

// From a matmill._job.Target, which `holder` has as its function.
Sink make_sink(Callback& holder) {
  const nb::object& target = holder.function;
  matmill_sink* handle = nullptr;
  if (nb::isinstance<nb::bytes>(target)) {
    check(matmill_sink_create(nb::borrow<nb::bytes>(target).c_str(), &handle));
  } else if (nb::isinstance<nb::callable>(target)) {
    check(matmill_sink_entries(pass_entries, &holder, &handle));
  } else if (nb::isinstance<nb::list>(target)) {
    const matmill_view values = to_view(nb::cast<nb::tuple>(target[0]));
    const matmill_view indices = to_view(nb::cast<nb::tuple>(target[1]));
    check(matmill_sink_top_k(&values, &indices, &handle));
  } else {
    const matmill_view view = to_view(nb::cast<nb::tuple>(target));
    check(matmill_sink_memory(&view, &handle));
  }
  return {handle, matmill_sink_destroy};
}

// Runs Python's signal handlers while a job lasts, and tells `function`, if any, how far it is.
struct Watch : Callback {
  double next_look = 0;

  template <class Options>
  void attach_to(Options& options) {
    options.progress_user = this;
    options.progress = [](const matmill_progress* progress, void* user) {
      auto& watch = *static_cast<Watch*>(user);
      if (progress->seconds < watch.next_look) return 0;
      watch.next_look = progress->seconds + seconds_between_looks;
      return watch.run([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (!watch.function.is_none()) watch.call(progress->fraction);
      });
    };
  }
};

// The fields that a report and a forecast share.
template <class Report>
nb::dict to_dict(const Report& report) {
  nb::dict fields;
  fields["m"] = report.m;
  fields["n"] = report.n;
  fields["k"] = report.k;
  fields["type"] = matmill_type_name(report.type);
  fields["out_type"] = matmill_type_name(report.out_type);
  fields["device"] = text(report.device);
  fields["device_reason"] = text(report.device_reason);
  fields["kernel"] = report.kernel;
  fields["blocks"] = report.blocks;
  fields["blocks_resumed"] = report.blocks_resumed;
  fields["uploaded_bytes"] = report.uploaded_bytes;
  fields["gpu_bytes_peak"] = report.gpu_bytes_peak;
  fields["host_bytes_peak"] = report.host_bytes_peak;
  return fields;
}

nb::dict foresee(const Source& a, const std::optional<Source>& b, const Sink& c,
                 const matmill_multiply_options& options) {
  auto forecast = sized<matmill_forecast>();
  check(released([&] {
    return b ? matmill_dry_run(a.handle.get(), b->handle.get(), c.get(), &options, &forecast)
             : matmill_dry_run_gram(a.handle.get(), c.get(), &options, &forecast);
  }));
  nb::dict fields = to_dict(forecast);
  fields["block_rows"] = forecast.block_rows;
  fields["block_cols"] = forecast.block_cols;
  fields["panel_depth"] = forecast.panel_depth;
  fields["read_bytes"] = forecast.read_bytes;
  fields["downloaded_bytes"] = forecast.downloaded_bytes;
  fields["written_bytes"] = forecast.written_bytes;
  fields["disk_bytes"] = forecast.disk_bytes;
  fields["expected_seconds"] = forecast.expected_seconds;
  fields["bound"] = forecast.bound;
  return fields;
}

// `given` is a matmill._options.Settings. Without `b`, it is a Gram matrix. With a stream,
// it is only enqueued.
nb::dict multiply(const Source& a, const std::optional<Source>& b, const std::optional<Source>& add,
                  nb::handle target, nb::handle given, const nb::object& progress,
                  const std::optional<nb::int_>& stream,
                  const std::optional<nb::callable>& allocate) {
  const auto type = [&](const char* name) {
    return type_named(nb::cast<std::optional<std::string_view>>(given.attr(name)));
  };
  const auto flag = [&](const char* name) { return nb::cast<bool>(given.attr(name)) ? 1 : 0; };
  const matmill_scalar alpha = to_scalar(nb::cast<Number>(given.attr("alpha")));
  const matmill_scalar beta = to_scalar(nb::cast<Number>(given.attr("beta")));
  const nb::str device = given.attr("device");
  auto options = sized<matmill_multiply_options>();
  options.alpha = &alpha;
  options.beta = &beta;
  options.add = add ? add->handle.get() : nullptr;
  options.type = type("type");
  options.out_type = type("out_type");
  options.precision = nb::cast<matmill_precision>(given.attr("precision"));
  options.verify = flag("verify");
  options.device = device.c_str();
  options.gpu_memory = nb::cast<std::uint64_t>(given.attr("gpu_memory"));
  options.host_memory = nb::cast<std::uint64_t>(given.attr("host_memory"));
  options.from_scratch = flag("from_scratch");
  options.normalize = nb::cast<matmill_normalize>(given.attr("normalize"));
  options.standardize_features = flag("standardize_features");
  options.kinship = flag("kinship");
  options.metric = nb::cast<matmill_metric>(given.attr("metric"));
  const auto missing = nb::cast<std::optional<double>>(given.attr("missing"));
  options.missing = missing ? &*missing : nullptr;
  options.top_k = nb::cast<std::int64_t>(given.attr("top_k"));
  const auto threshold = nb::cast<std::optional<double>>(given.attr("threshold"));
  options.threshold = threshold ? &*threshold : nullptr;
  options.absolute = flag("absolute");
  options.overwrite = flag("overwrite");
  options.labels = nb::isinstance<nb::bytes>(target) ? flag("labels") : 0;

  Callback output{nb::borrow(target), nullptr};
  const Sink c = make_sink(output);
  if (flag("dry_run") != 0) return foresee(a, b, c, options);

  Watch watch{{progress, nullptr}};
  const Allocate allocator = allocate ? allocator_of(*allocate) : nullptr;
  Workspace workspace{allocator};
  if (stream) {
    options.enqueue = 1;
    options.stream = static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream->ptr()));
    workspace.attach_to(options);
  } else {
    watch.attach_to(options);
  }
  auto report = sized<matmill_report>();
  const matmill_status status = released([&] {
    return b ? matmill_multiply(a.handle.get(), b->handle.get(), c.get(), &options, &report)
             : matmill_gram(a.handle.get(), c.get(), &options, &report);
  });
  watch.rethrow();
  workspace.callback.rethrow();
  output.rethrow();
  for (const Source* source : {&a, b ? &*b : &a, add ? &*add : &a}) source->rethrow();
  check(status);
  nb::dict fields = to_dict(report);
  fields["seconds"] = report.seconds;
  fields["warnings"] = text(report.warnings);
  fields["overflowed"] = report.overflowed;
  fields["selected"] = report.selected;
  fields["verified"] = report.verified != 0;
  fields["detectable_error"] =
      report.verified != 0 ? nb::cast(report.detectable_error) : nb::none();
  return fields;
}

void copy(const Source& source, nb::handle target) {
  Callback output{nb::borrow(target), nullptr};
  const Sink sink = make_sink(output);
  auto options = sized<matmill_convert_options>();
  Watch watch{{nb::none(), nullptr}};
  watch.attach_to(options);
  const matmill_status status =
      released([&] { return matmill_convert(source.handle.get(), sink.get(), &options); });
  watch.rethrow();
  source.rethrow();
  check(status);
}

}  // namespace

void bind_multiply(nb::module_& module) {
  using nb::arg;
  nb::class_<Source>(module, "Source")
      .def_static("open", open_source)
      .def_static("join", join)
      .def_static("memory", memory_source)
      .def_static("reader", reader_source)
      .def("transposed", derived<matmill_source_transpose>)
      .def("conjugated", derived<matmill_source_conjugate>)
      .def("window", window)
      .def("describe", describe)
      .def("labels", labels)
      .def("with_labels", with_labels)
      .def("copy_to", copy);
  module.def("multiply", multiply, arg(), arg().none(), arg().none(), arg(), arg(), arg().none(),
             arg().none(), arg().none());
}

}  // namespace mm::python
