// matmill-accuracy [f32|f64] [M N K]: prints, in Markdown, the error of a product on each family of
// data.
#include <cstdio>
#include <span>

#include "bench/data/families.hpp"
#include "bench/gemm/case.hpp"
#include "bench/rigs/rig.hpp"
#include "core/error.hpp"

#ifdef MATMILL_HAS_CUDA
#include "runtime/cuda.hpp"
#endif

namespace mm::bench {
namespace {

// A column-major matrix on the host, with a twin on the GPU if that is where products run.
template <class T>
class Mirrored {
 public:
  Mirrored([[maybe_unused]] const matmill::Context& context, std::int64_t rows, std::int64_t cols)
      : host(rows * cols), view(matmill::col_major(host.data(), rows, cols)) {
#ifdef MATMILL_HAS_CUDA
    if (context.device().gpu < 0) return;
    check_cuda(cudaMalloc(&view.data, host.size() * sizeof(T)), "allocate a matrix");
    twin_.reset(view.data, Destroyer<cudaFree>{});
#endif
  }

  void upload() { copy(view.data, host.data()); }
  void download() { copy(host.data(), view.data); }

  std::vector<T> host;
  matmill::View view;

 private:
  // It is ordered with the products, which use the default stream too.
  void copy([[maybe_unused]] void* to, [[maybe_unused]] const void* from) {
#ifdef MATMILL_HAS_CUDA
    if (!twin_) return;
    check_cuda(cudaMemcpy(to, from, host.size() * sizeof(T), cudaMemcpyDefault), "copy a matrix");
#endif
  }

  std::shared_ptr<void> twin_;
};

template <class T>
struct Product {
  Product(const matmill::Context& device, const Case& shape)
      : context(device),
        a(device, shape.m, shape.k),
        b(device, shape.k, shape.n),
        c(device, shape.m, shape.n) {}

  void upload() {
    a.upload();
    b.upload();
  }

  const std::vector<T>& run(const matmill::GemmOptions& options) {
    std::ranges::fill(c.host, NAN);
    c.upload();
    matmill::gemm(context, a.view, b.view, c.view, options);
    c.download();
    return c.host;
  }

  matmill::Context context;
  Mirrored<T> a;
  Mirrored<T> b;
  Mirrored<T> c;
};

// Every entry of an f32 result, against a plain f64 product on the same device.
auto judge_of(const Product<float>& narrow, const Case& shape, const Problem& /*on_host*/) {
  Product<double> wide(narrow.context, shape);
  const auto reference = [&](auto map) {
    std::ranges::transform(narrow.a.host, wide.a.host.begin(), map);
    std::ranges::transform(narrow.b.host, wide.b.host.begin(), map);
    wide.upload();
    return wide.run({.precision = matmill::Precision::strict});
  };
  return [&narrow, exact = reference([](float x) { return x; }),
          sizes = reference([](float x) { return std::abs(x); })] {
    std::vector<Sample> samples(exact.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      samples[i] = {narrow.c.host[i] - exact[i], exact[i], sizes[i]};
    }
    return errors_of(samples);
  };
}

// A grid of an f64 result's entries, against sums in double-double.
auto judge_of(const Product<double>& /*product*/, const Case& /*shape*/, const Problem& on_host) {
  const auto read = [](const View& view, std::int64_t offset) -> Scalar {
    return static_cast<const double*>(view.data)[offset];
  };
  const SampleGrid grid(on_host);
  std::vector<Reference> exact(grid.size());
  for (std::int64_t i = 0; i < grid.size(); ++i) exact[i] = grid.sum(on_host, i, read);
  return [=] {
    std::vector<Sample> samples(exact.size());
    for (std::int64_t i = 0; i < grid.size(); ++i)
      samples[i] = grid.compare(on_host, i, read, exact[i]);
    return errors_of(samples);
  };
}

template <class T>
void print_table(const Case& shape) {
  Problem problem = describe(shape);
  const matmill::Context context = open_device();
  Product<T> product(context, shape);
  problem.a.data = product.a.host.data();
  problem.b.data = product.b.host.data();
  problem.dst.data = product.c.host.data();

  std::vector<std::pair<const char*, matmill::GemmOptions>> methods{
      {"auto", {}}, {"strict", {.precision = matmill::Precision::strict}}};
  for (const matmill::KernelInfo& kernel : context.kernels()) {
    if (!kernel.unusable.empty()) continue;
    if (kernel.name == "cublas") methods.push_back({"cuBLAS", {.kernel = "cublas"}});
    // A product this small would not be emulated by choice.
    if (kernel.name == "ozaki" && problem.type() == Type::f64)
      methods[0] = {"emulated", {.kernel = "ozaki"}};
  }

  fmt::print("{} x {} x {} on {}", shape.m, shape.n, shape.k, context.device().name);
  std::string header = "| family | data |";
  std::string rule = "| --- | --- |";
  for (const auto& [name, options] : methods) {
    fmt::print("; {} is `{}`", name,
               choose(context, product.a.view, product.b.view, product.c.view, options).kernel);
    header += fmt::format(" {} | worst |", name);
    rule += " ---: | ---: |";
  }
  fmt::print(
      ".\nEach has its relative Frobenius error, then its worst entry's in units of "
      "`u (|A| |B|)`.\n\n{}\n{}\n",
      header, rule);

  for (const Family& data : families()) {
    data.fill(Side::a, problem.a);
    data.fill(Side::b, problem.b);
    product.upload();
    const auto judge = judge_of(product, shape, problem);
    fmt::print("| `{}` | {} |", data.name, data.summary);
    for (const auto& [name, options] : methods) {
      product.run(options);
      const Errors errors = judge();
      fmt::print(" {:.1e} | {:.1f} |", errors.frobenius,
                 errors.worst / unit_roundoff(problem.type()));
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
}

void run(std::span<char* const> words) {
  Case shape{.group = "", .m = 1024, .n = 1024, .k = 4096};
  if (words.size() % 3 == 1) {
    shape.type = words.front();
    words = words.subspan(1);
  }
  if ((!words.empty() && words.size() != 3) || (shape.type != "f32" && shape.type != "f64")) {
    fail(MATMILL_INVALID_ARGUMENT, "the arguments are [f32|f64] [M N K]");
  }
  if (!words.empty()) {
    shape.m = parse_size(words[0], "M");
    shape.n = parse_size(words[1], "N");
    shape.k = parse_size(words[2], "K");
  }
  (shape.type == "f64" ? print_table<double> : print_table<float>)(shape);
}

}  // namespace
}  // namespace mm::bench

int main(int argc, char** argv) {
  try {
    mm::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "matmill-accuracy: {}\n", error.what());
    const auto* ours = dynamic_cast<const mm::Error*>(&error);
    return ours != nullptr && ours->status() == MATMILL_INVALID_ARGUMENT ? 2 : 1;
  }
}
