#include "algorithms/fixture.hpp"

#include <algorithm>

#include "support/family.hpp"

namespace matmill::test {
namespace {

using mm::bench::Side;

bool is_emulation(std::string_view kernel) {
  return kernel.starts_with("split-") || kernel == "ozaki";
}

bool in_rows(Flaw flaw, Index row, Index m) {
  switch (flaw) {
    case Flaw::none: return false;
    case Flaw::scattered: return row == 0 || row == m / 3 || row == m - 1;
    case Flaw::row: return row == m / 3;
    case Flaw::crossing: return row % 97 == 5;
    case Flaw::block: return (row >= m / 3 - 10 && row < m / 3 + m / 16) || row == m - 1;
    default: return true;
  }
}

bool in_columns(Flaw flaw, Index col, Index n) {
  switch (flaw) {
    case Flaw::none: return false;
    case Flaw::scattered: return col == 0 || col == 31 || col == n / 2 || col == n - 1;
    case Flaw::column: return col == n / 2;
    default: return true;
  }
}

}  // namespace

Types tested_types() {
  const std::string_view suite = testing::UnitTest::GetInstance()->current_test_suite()->name();
  return suite.starts_with("F64/") ? f64 : f32;
}

std::vector<Target> targets_with(std::initializer_list<std::string_view> prefixes) {
  std::vector<Target> targets = all_targets();
  std::erase_if(targets, [&](const Target& target) {
    const auto names_it = [&](std::string_view prefix) {
      return target.kernel.starts_with(prefix);
    };
    return !target.kernel.empty() && std::ranges::none_of(prefixes, names_it);
  });
  return targets;
}

Case from_families(std::string_view of_a, std::string_view of_b, Shape shape) {
  return {.types = tested_types(),
          .shape = shape,
          .fill_a = from_family(mm::bench::family(of_a), Side::a, shape, tested_types().in),
          .fill_b = from_family(mm::bench::family(of_b), Side::b, shape, tested_types().in),
          .fill_c = normal(3),
          .sum_error = static_cast<double>(shape.k) * u(),
          .fits_tf32 = false};
}

Case from_workload(const mm::bench::Workload& workload, Shape shape) {
  const auto values = std::make_shared<std::vector<double>>((shape.m + shape.n) * shape.k);
  const Index k = shape.k;
  const Index b = shape.m * k;
  workload.fill(mm::View::row_major(values->data(), mm::Type::f64, shape.m, k, k),
                mm::View::row_major(values->data() + b, mm::Type::f64, shape.n, k, k).transposed());
  const double least = tested_types().in == Type::f64 ? 0x1p-480 : 0x1p-50;
  for (double& x : *values) x = std::abs(x * 0x1p32) < least ? 0 : x * 0x1p32;
  Case spec = from_families("normal", "normal", shape);
  spec.fill_a = [=](Index row, Index p, Index) { return (*values)[row * k + p]; };
  spec.fill_b = [=](Index p, Index col, Index) { return (*values)[b + col * k + p]; };
  return spec;
}

void Accuracy::SetUp() {
  OnTarget::SetUp();
  if (is_emulation(GetParam().kernel)) forbid_refusing_all();
}

bool Accuracy::emulates(const Trial& trial) {
  return is_emulation(
      choose(context(), trial.a.view(), trial.b.view(), trial.c.view(), options_for(trial.spec))
          .kernel);
}

Case Accuracy::tightened(Case spec) {
  if (on_gpu()) spec.sum_error = emulated_error(spec.shape.k);
  if (spec.alpha != 1 || spec.beta != 0)
    spec.sum_error += 3 * u();  // Two scalings and an addition.
  return spec;
}

Case Accuracy::flawed(Flaw flaw, Shape shape, bool scaled) {
  Case spec = from_families("normal", "normal", shape);
  // Late in k, so that a product in panels has written some of its sums when it finds the flaw.
  const Index at = 2 * shape.k / 3;
  const double in_a = flaw == Flaw::column ? 0 : 0x1p40;
  const double in_b = flaw == Flaw::column ? 0x1p40 : 0;
  spec.fill_a = [=, rest = spec.fill_a](Index row, Index p, Index matrix) {
    const bool hit = p == at && matrix == shape.batch - 1 && in_rows(flaw, row, shape.m);
    return hit ? in_a : rest(row, p, matrix);
  };
  spec.fill_b = [=, rest = spec.fill_b](Index p, Index col, Index matrix) {
    const bool hit = p == at && matrix == shape.batch - 1 && in_columns(flaw, col, shape.n);
    return hit ? in_b : rest(p, col, matrix);
  };
  if (flaw == Flaw::crossing) {
    spec.fill_a = [=, rest = spec.fill_a](Index row, Index p, Index matrix) {
      return p == at + 1 ? 0 : rest(row, p, matrix);
    };
    spec.fill_b = [=, rest = spec.fill_b](Index p, Index col, Index matrix) {
      return p == at + 1 && col % 89 == 7 ? 0x1p40 : rest(p, col, matrix);
    };
  }
  spec.alpha = scaled ? -1.5 : 1;
  spec.beta = scaled ? 0.75 : 0;
  return tightened(spec);
}

}  // namespace matmill::test
