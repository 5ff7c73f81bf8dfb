// matmill-accuracy [M N K]: prints, in Markdown, the error of an f32 product on each family of
// data. The reference is a plain f64 product on the same device.
#include <cstdio>
#include <span>

#include "bench/case.hpp"
#include "bench/rig.hpp"
#include "core/error.hpp"

#ifdef MATMILL_HAS_CUDA
#include "kernels/cuda.hpp"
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

// The product in f64, after `map` has been applied to each input.
template <class Map>
std::vector<double> reference(Product<double>& wide, const Product<float>& narrow, Map map) {
  std::ranges::transform(narrow.a.host, wide.a.host.begin(), map);
  std::ranges::transform(narrow.b.host, wide.b.host.begin(), map);
  wide.upload();
  return wide.run({.precision = matmill::Precision::strict});
}

void print_table(const Case& shape) {
  Problem problem = describe(shape);
  const matmill::Context context = open_device();
  Product<float> narrow(context, shape);
  Product<double> wide(context, shape);
  problem.a.data = narrow.a.host.data();
  problem.b.data = narrow.b.host.data();

  std::vector<std::pair<const char*, matmill::GemmOptions>> methods{
      {"auto", {}}, {"strict", {.precision = matmill::Precision::strict}}};
  for (const matmill::KernelInfo& kernel : context.kernels()) {
    if (kernel.name != "cublas" || !kernel.unusable.empty()) continue;
    methods.push_back({"cuBLAS", {.kernel = "cublas"}});
  }

  fmt::print("{} x {} x {} on {}", shape.m, shape.n, shape.k, context.device().name);
  std::string header = "| family | data |";
  std::string rule = "| --- | --- |";
  for (const auto& [name, options] : methods) {
    fmt::print("; {} is `{}`", name,
               choose(context, narrow.a.view, narrow.b.view, narrow.c.view, options).kernel);
    header += fmt::format(" {} | worst |", name);
    rule += " ---: | ---: |";
  }
  fmt::print(
      ".\nEach has its relative Frobenius error, then its worst entry's in units of "
      "`u (|A| |B|)`.\n\n{}\n{}\n",
      header, rule);

  std::vector<Sample> samples(narrow.c.host.size());
  for (const Family& data : families()) {
    data.fill(Side::a, problem.a);
    data.fill(Side::b, problem.b);
    narrow.upload();
    const auto exact = reference(wide, narrow, [](float x) { return x; });
    const auto sizes = reference(wide, narrow, [](float x) { return std::abs(x); });
    fmt::print("| `{}` | {} |", data.name, data.summary);
    for (const auto& [name, options] : methods) {
      const std::vector<float>& result = narrow.run(options);
      for (std::size_t i = 0; i < samples.size(); ++i) {
        samples[i] = {result[i] - exact[i], exact[i], sizes[i]};
      }
      const Errors errors = errors_of(samples);
      fmt::print(" {:.1e} | {:.1f} |", errors.frobenius, errors.worst / unit_roundoff(Type::f32));
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
}

Case parse(std::span<char* const> sizes) {
  if (sizes.empty()) return {.group = "", .m = 1024, .n = 1024, .k = 4096};
  if (sizes.size() != 3) fail(MATMILL_INVALID_ARGUMENT, "give the three sizes M N K, or none");
  return {.group = "",
          .m = parse_size(sizes[0], "M"),
          .n = parse_size(sizes[1], "N"),
          .k = parse_size(sizes[2], "K")};
}

}  // namespace
}  // namespace mm::bench

int main(int argc, char** argv) {
  try {
    mm::bench::print_table(mm::bench::parse({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "matmill-accuracy: {}\n", error.what());
    const auto* ours = dynamic_cast<const mm::Error*>(&error);
    return ours != nullptr && ours->status() == MATMILL_INVALID_ARGUMENT ? 2 : 1;
  }
}
