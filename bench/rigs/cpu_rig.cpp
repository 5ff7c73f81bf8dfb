#include <chrono>

#include "bench/gemm/case.hpp"
#include "bench/rigs/rig.hpp"
#include "bench/rigs/sample.hpp"
#include "core/element.hpp"
#include "core/generator.hpp"

namespace mm::bench {
namespace {

Scalar read(const View& view, std::int64_t offset) {
  const auto value = with_element(view.type, [&]<class T>(T) {
    return round_to<std::complex<double>>(static_cast<const T*>(view.data)[offset]);
  });
  return {value.real(), value.imag()};
}

class CpuRig final : public Rig {
 public:
  CpuRig(matmill::Context context, const Problem& problem, const Data& data)
      : context_(std::move(context)), problem_(problem) {
    for (View* view : {&problem_.a, &problem_.b, &problem_.dst}) {
      view->data = memory_.emplace_back(static_cast<std::size_t>(bytes_of(*view))).data();
    }
    if (data != nullptr) {
      data(problem_.a, problem_.b);
      return;
    }
    generate(as_stored(problem_.a), {Distribution::normal, 1}, 0, 0);
    generate(as_stored(problem_.b), {Distribution::normal, 2}, 0, 0);
  }

  Contender ours(const char* kernel) override {
    const matmill::GemmOptions options{.kernel = kernel};
    return {call(matmill::choose, context_, problem_, options).kernel,
            [this, options](double seconds) { return run(options, seconds); },
            [this, options] { return check(options); }};
  }

  std::vector<Contender> opponents() override { return {}; }

 private:
  Errors check(const matmill::GemmOptions& options) {
    std::ranges::fill(memory_.back(), spoilt);
    gemm(context_, problem_, options);
    const SampleGrid grid(problem_);
    std::vector<Sample> samples;
    samples.reserve(static_cast<std::size_t>(grid.size()));
    for (std::int64_t i = 0; i < grid.size(); ++i) samples.push_back(grid.take(problem_, i, read));
    return errors_of(samples);
  }

  [[nodiscard]] double run(const matmill::GemmOptions& options, double seconds) const {
    const auto start = std::chrono::steady_clock::now();
    for (int products = 1;; ++products) {
      gemm(context_, problem_, options);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (taken.count() >= seconds) return taken.count() / products;
    }
  }

  matmill::Context context_;
  Problem problem_;
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace

std::unique_ptr<Rig> make_cpu_rig(const matmill::Context& context, const Problem& problem,
                                  const Data& data) {
  return std::make_unique<CpuRig>(context, problem, data);
}

}  // namespace mm::bench
