// One case's matrices on a device, and the contenders that multiply them.
#pragma once

#include <matmill/matmill.hpp>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bench/gemm/case.hpp"
#include "bench/rigs/sample.hpp"
#include "core/problem.hpp"

namespace mm::bench {

// Nothing runs, and nothing costly is built, until one of its functions is called.
struct Contender {
  std::string kernel;
  // Multiplies back to back for at least `seconds`, and returns the time of one product.
  std::function<double(double seconds)> run;
  // Multiplies as run() does, into a spoilt C, and measures the error.
  std::function<Errors()> check;
  // The time of one product on an idle device, launch included. It is cheap and rough.
  std::function<double()> alone = [] { return 0.0; };
  // Does now what the first run() would begin with, and would leave the device idle for.
  std::function<void()> prepare = [] {};
  // On a GPU: enqueues this many products on an idle stream, and returns the host's time for each.
  std::function<double(int calls)> enqueue = nullptr;
};

// Contenders must not outlive their rig, or the kernel's name that they were entered with.
class Rig {
 public:
  virtual ~Rig() = default;

  // A null kernel leaves the choice to the library. Throws matmill::Error if it refuses.
  virtual Contender ours(const char* kernel) = 0;

  // cuBLASLt's first suggestions. There are none on a CPU, and a GPU says on stderr why if
  // it has none.
  virtual std::vector<Contender> opponents() = 0;
};

// A build of the library, as its C interface, and one of its contexts.
struct Build {
  matmill_context* context;
  decltype(&matmill_gemm) gemm = matmill_gemm;
  decltype(&matmill_gemm_choose) choose = matmill_gemm_choose;
  decltype(&matmill_last_error) last_error = matmill_last_error;
};

// It can time other builds on the same matrices.
class GpuRig : public Rig {
 public:
  virtual Contender of_build(const Build& build, const char* kernel) = 0;
};

// The first GPU, or else the CPU, with the reason on stderr.
matmill::Context open_device();

// The problem comes from describe(), and the data from host_data().
std::unique_ptr<Rig> make_cpu_rig(const matmill::Context& context, const Problem& problem,
                                  const Data& data);
std::unique_ptr<GpuRig> make_gpu_rig(const matmill::Context& context, const Problem& problem,
                                     const Data& data);

inline matmill::View to_public(const View& view) {
  return {view.data,       static_cast<matmill::Type>(view.type),
          view.rows,       view.cols,
          view.row_stride, view.col_stride,
          view.batch,      view.batch_stride,
          view.conjugate};
}

// Calls one of the public functions that take gemm's arguments.
template <class Function>
auto call(Function function, const matmill::Context& context, const Problem& problem,
          matmill::GemmOptions options) {
  options.precision = static_cast<matmill::Precision>(problem.precision);
  return function(context, to_public(problem.a), to_public(problem.b), to_public(problem.dst),
                  options);
}

inline void gemm(const matmill::Context& context, const Problem& problem,
                 const matmill::GemmOptions& options) {
  call([](const auto&... arguments) { matmill::gemm(arguments...); }, context, problem, options);
}

}  // namespace mm::bench
