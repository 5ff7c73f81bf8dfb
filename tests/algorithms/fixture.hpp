// What the tests of accuracy share: targets, bounds and data.
#pragma once

#include <initializer_list>
#include <string_view>

#include "bench/data/workloads.hpp"
#include "support/fixture.hpp"

namespace matmill::test {

// f32, or f64 in a suite that MATMILL_TEST_IN_F64 made.
Types tested_types();
inline double u() { return unit_roundoff(tested_types().in); }

// The CPU, the GPU's default choice, and the kernels whose names start with one of these.
std::vector<Target> targets_with(std::initializer_list<std::string_view> prefixes);

// What is promised of an emulated entry, as a share of |A| |B|.
inline double emulated_error(Index k) { return (64 + static_cast<double>(k) / 64) * u(); }

// A product of the named families of bench/data/families.hpp, held to the classical bound.
Case from_families(std::string_view of_a, std::string_view of_b, Shape shape);

// The same for a pair of bench/data/workloads.hpp. The promise bars underflow, so both operands are
// scaled up, and entries that could still cause it are cleared.
Case from_workload(const mm::bench::Workload& workload, Shape shape);

// Entries of C that emulation gets wrong unless its guard catches them: a huge entry of A sets the
// scale of its row, which wipes out the others, and then meets a zero in B.
enum class Flaw {
  none,
  scattered,  // A few entries, among them the first and the last. They are fixed up singly.
  row,        // A whole row, which is gathered.
  column,     // The same, with the huge entry in B.
  crossing,   // Rows and columns, whose common entries must be fixed up only once.
  block,      // Neighbouring rows, and a lone one.
  everything,
};

inline constexpr std::array all_flaws{Flaw::none,      Flaw::scattered, Flaw::row,
                                      Flaw::column,    Flaw::crossing,  Flaw::block,
                                      Flaw::everything};

class Accuracy : public OnTarget {
 protected:
  // An emulating kernel takes any product of its type with a long enough k, so it may not sit a
  // test out.
  void SetUp() override;

  // Several cells each way, and ragged for every tile.
  static Shape medium() { return on_gpu() ? Shape{390, 523, 603} : Shape{37, 45, 131}; }

  static bool emulates(const Trial& trial);

  // The same case, held to the emulation's bound on a GPU. At a long k the classical one would miss
  // a lost plane or panel. It is for data on which plain arithmetic errs at random, by about
  // sqrt(k) u at most, and so stays far inside this bound as well.
  static Case tightened(Case spec);

  // Normal data, with the flaw in the last matrix of the batch alone. If `scaled`, alpha and beta
  // are neither 0 nor 1.
  static Case flawed(Flaw flaw, Shape shape, bool scaled);
};

}  // namespace matmill::test

#define MATMILL_TEST_IN_F64(suite, targets)                        \
  INSTANTIATE_TEST_SUITE_P(F64, suite, testing::ValuesIn(targets), \
                           testing::PrintToStringParamName())
