#include "support/fixture.hpp"

#include <cctype>
#include <ostream>

namespace matmill::test {
namespace {

// GoogleTest runs one test on all its targets before the next, so only one test's values are kept.
struct SharedValues {
  std::string owner;
  std::vector<std::shared_ptr<void>> slots;
};

// These are never destroyed, since CUDA may shut down before static destructors run.
SharedValues& shared_values() {
  static auto& values = *new SharedValues;
  return values;
}

const Context& gpu_context() {
  static const auto& context = *new Context(Context::gpu(0));
  return context;
}

bool takes_f16(const std::string& kernel) {
  constexpr Index side = 256;
  const Memory memory(Where::gpu, 4 * side * side);
  const View input{memory.data(), Type::f16, side, side, side, 1};
  View output = input;
  output.data = memory.data() + memory.size() / 2;
  try {
    choose(gpu_context(), input, input, output, {.beta = 1, .kernel = kernel.c_str()});
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::unsupported) throw;
    return false;
  }
}

std::vector<Target> find_gpu_targets() {
  std::vector<Target> targets{{Where::gpu}};
  try {
    for (const KernelInfo& kernel : gpu_context().kernels()) {
      if (kernel.name.starts_with("grouped")) continue;  // They take no ordinary product.
      targets.push_back({Where::gpu, kernel.name, kernel.unusable, !takes_f16(kernel.name)});
    }
  } catch (const Error& error) {
    if (error.status() != Status::no_device) throw;
    targets.front().unusable = error.what();
  }
  return targets;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Target& target) {
  if (target.where == Where::cpu)
    return out << "cpu" << (target.kernel.empty() ? "" : "_") << target.kernel;
  out << "gpu_" << (target.kernel.empty() ? "default" : "");
  for (const char letter : target.kernel) out << (std::isalnum(letter) != 0 ? letter : '_');
  return out;
}

std::vector<Target> gpu_targets() {
  static const std::vector<Target> targets = find_gpu_targets();
  return targets;
}

std::vector<Target> all_targets() {
  std::vector<Target> targets = gpu_targets();
  const KernelInfo onednn = Context::cpu().kernels().at(1);
  targets.insert(targets.begin(), {{Where::cpu}, {Where::cpu, onednn.name, onednn.unusable, true}});
  return targets;
}

void OnTarget::SetUp() {
  if (!GetParam().unusable.empty()) GTEST_SKIP() << GetParam().unusable;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  std::string owner = std::string(test.test_suite_name()) + "." + test.name();
  owner = owner.substr(0, owner.rfind('/')) + (on_gpu() ? "/gpu" : "/cpu");
  if (shared_values().owner != owner) shared_values() = {owner, {}};
}

void OnTarget::TearDown() {
  if (any_ran_ || IsSkipped() || HasFailure()) return;
  if (may_refuse_all_ && !refusal_.empty()) GTEST_SKIP() << refusal_;
  FAIL() << "nothing ran; the last refusal was: " << refusal_;
}

const Context& OnTarget::context() {
  if (on_gpu()) return gpu_context();
  static const Context cpu = Context::cpu();
  return cpu;
}

std::shared_ptr<void>& OnTarget::next_slot() {
  auto& slots = shared_values().slots;
  if (slots_used_ == slots.size()) slots.emplace_back();
  return slots[slots_used_++];
}

Trial& OnTarget::prepare(const Case& spec) {
  Trial& trial = shared([&] { return Trial(where(), spec); });
  trial.c.restore();
  return trial;
}

GemmOptions OnTarget::options_for(const Case& spec, GemmOptions options) {
  options.alpha = std::complex(spec.alpha, spec.alpha_imag);
  options.beta = std::complex(spec.beta, spec.beta_imag);
  options.kernel = GetParam().kernel.empty() ? nullptr : GetParam().kernel.c_str();
  if (GetParam().kernel.starts_with("tf32-") && spec.types.in == Type::f32 && spec.fits_tf32 &&
      options.precision == Precision::automatic) {
    options.precision = Precision::tf32;
  }
  return options;
}

bool OnTarget::ran(Status status) {
  if (status == Status::ok) {
    any_ran_ = true;
  } else if (status == Status::unsupported && !GetParam().kernel.empty()) {
    refusal_ = last_error();
  } else {
    ADD_FAILURE() << "status " << static_cast<int>(status) << ": " << last_error();
  }
  return status == Status::ok;
}

bool OnTarget::launch(const Trial& trial, const GemmOptions& options) {
  SCOPED_TRACE(trial.spec);
  return ran(try_gemm(context(), trial.a.view(), trial.b.view(), trial.c.view(),
                      options_for(trial.spec, trial.with_epilogue(options))));
}

void OnTarget::run(const Case& spec, const GemmOptions& options) {
  if (HasFailure()) return;
  Trial* trial = &prepare(spec);
  if (on_gpu() && is_fp8(spec.types.in) && spec.sum_error != 0 &&
      options.precision != Precision::strict) {
    Case looser = spec;
    looser.sum_error += fp8_tensor_error;
    Trial& on_tensor_cores = prepare(looser);
    if (GetParam().kernel != "naive" && GetParam().kernel != "tiled") trial = &on_tensor_cores;
  }
  if (!launch(*trial, options)) return;
  EXPECT_TRUE(trial->check());
}

}  // namespace matmill::test
