// A check on a GPU, beside the same check on the host.
#include <complex>

#include "io/entries.hpp"
#include "ops/multiply.hpp"
#include "stream/device_test.hpp"
#include "stream/resident.hpp"
#include "stream/thrown.hpp"
#include "stream/transfer/scan.hpp"
#include "verify/trial.hpp"

namespace mm::test {
namespace {

using Index = std::int64_t;
using Complex = std::complex<double>;

// Of any type. It is held as c128, already rounded.
struct Matrix {
  Matrix(Index height, Index width, Type stored, unsigned seed)
      : rows(height), cols(width), type(stored), values(rows * cols) {
    const Fill fill = normal(seed, is_integer(type) ? 20 : 1);
    for (Complex& x : values) {
      x = {is_integer(type) ? std::round(fill(0, 0)) : fill(0, 0),
           is_complex(type) ? fill(0, 0) : 0};
    }
    round();
  }

  View view() { return View::row_major(values.data(), Type::c128, rows, cols, cols); }
  Complex& operator()(Index row, Index col) { return values[row * cols + col]; }

  View round() {
    own.resize(values.size());
    const View narrow = View::row_major(own.data(), type, rows, cols, cols);
    convert(narrow, view());
    convert(view(), narrow);
    return narrow;
  }

  Index rows;
  Index cols;
  Type type;
  std::vector<Complex> values;
  std::vector<Complex> own;
};

struct Example {
  Example(Type type, Type out_type, Index m, Index n, Index k)
      : a(m, k, type, 1),
        b(k, n, type, 2),
        addend(m, n, addend_type(type, out_type), 3),
        c(m, n, out_type, 4),
        alpha(2, is_complex(type) ? 1 : 0),
        beta(-1, is_complex(type) ? 3 : 0) {}

  void compute() {
    for (Index i = 0; i < c.rows; ++i) {
      for (Index j = 0; j < c.cols; ++j) {
        Complex sum = 0;
        for (Index l = 0; l < a.cols; ++l) sum += a(i, l) * b(l, j);
        c(i, j) = is_complex(c.type)
                      ? alpha * sum + beta * addend(i, j)
                      : alpha.real() * sum.real() + beta.real() * addend(i, j).real();
      }
    }
  }

  Matrix a;
  Matrix b;
  Matrix addend;
  Matrix c;
  Complex alpha;
  Complex beta;
};

// Counts what the host reads of a source.
struct Watched final : Source {
  Watched(SourcePtr given, std::atomic<Index>& count) : source(std::move(given)), reads(count) {}
  [[nodiscard]] const SourceInfo& info() const override { return source->info(); }
  void read(const View& dst, Index row, Index col) const override {
    ++reads;
    source->read(dst, row, col);
  }
  SourcePtr source;
  std::atomic<Index>& reads;
};

enum class Home { host_alone, ram, device };

class GpuProbes : public DeviceTest {
 protected:
  double check(Example& example, Home home, Index gpu_bytes = 1 << 26) {
    const auto source = [&](Matrix& matrix) -> SourcePtr {
      if (home != Home::device) return memory_source(matrix.round());
      const SourcePtr resident = std::make_shared<Resident>(*device_, matrix.type, matrix.round());
      return std::make_shared<Watched>(readable_on_host(resident, *device_), host_reads_);
    };
    const Job job{{source(example.a),
                   source(example.b),
                   source(example.addend),
                   {example.alpha.real(), example.alpha.imag()},
                   {example.beta.real(), example.beta.imag()},
                   example.a.type,
                   example.c.type}};
    host_reads_ = 0;
    const auto verifier =
        make_verifier(job, ample, {home == Home::host_alone ? nullptr : device_.get(), gpu_bytes});
    EXPECT_EQ(verifier->gpu_bytes() > 0, home != Home::host_alone);
    EXPECT_LE(verifier->gpu_bytes(), gpu_bytes);
    return verifier->finish({}, source(example.c).get());
  }

  // It must be as sharp as the host's, pass without the host's help, and catch an error anywhere.
  void expect_like_the_host(Example example, Index gpu_bytes) {
    SCOPED_TRACE(name(example.a.type));
    example.compute();
    const double threshold = check(example, Home::host_alone);
    for (const Home home : {Home::ram, Home::device}) {
      EXPECT_NEAR(check(example, home, gpu_bytes), threshold, threshold / 8);
      EXPECT_EQ(host_reads_, 0);
      for (const auto& [row, col] :
           {std::pair<Index, Index>{0, 0}, {example.c.rows - 1, example.c.cols - 1}}) {
        const Complex right = example.c(row, col);
        example.c(row, col) += is_integer(example.c.type) ? 1 : 3 * threshold;
        EXPECT_TRUE(throws(MATMILL_VERIFICATION_FAILED, fmt::format("row {},", row),
                           [&] { check(example, home, gpu_bytes); }));
        example.c(row, col) = right;
      }
    }
  }

  std::atomic<Index> host_reads_ = 0;
};

TEST_P(GpuProbes, InEveryType) {
  for (const auto& [type, out_type] : {std::pair{Type::f64, Type::f64},
                                       {Type::f32, Type::f32},
                                       {Type::f16, Type::f16},
                                       {Type::bf16, Type::f32},
                                       {Type::e4m3, Type::bf16},
                                       {Type::i8, Type::i32},
                                       {Type::i8, Type::i64},
                                       {Type::i8, Type::f32},
                                       {Type::c64, Type::c64},
                                       {Type::c128, Type::c128}}) {
    expect_like_the_host({type, out_type, 101, 163, 45}, 1 << 26);
  }
}

// B's probes and C's then come in several parts, and so do the panels of each.
TEST_P(GpuProbes, InLittleMemory) {
  for (const auto& [type, out_type] :
       {std::pair{Type::f32, Type::f32}, {Type::i8, Type::i32}, {Type::c128, Type::c128}}) {
    expect_like_the_host({type, out_type, 331, 39, 701}, 1 << 18);
  }
}

TEST_P(GpuProbes, LeavesToTheHostWhatF64CannotSquare) {
  for (const double extreme : {nan, inf, 1e200, 1e-200}) {
    for (const int place : {0, 1, 2}) {
      Example example(Type::f64, Type::f64, 200, 70, 9);
      Matrix& matrix = place == 0 ? example.a : place == 1 ? example.b : example.addend;
      for (Index i = 0; i < 9; ++i) (place == 1 ? matrix(i, 5) : matrix(5, i)) *= extreme;
      for (Complex& x : matrix.values) x.imag(0);
      example.compute();
      const double threshold = check(example, Home::host_alone);
      EXPECT_NEAR(check(example, Home::device), threshold, threshold / 8) << extreme << place;
      EXPECT_GT(host_reads_, 0);
      example.c(199, 69) += 1e-6;
      EXPECT_TRUE(
          throws(MATMILL_VERIFICATION_FAILED, "row 199,", [&] { check(example, Home::device); }));
    }
  }
}

TEST_P(GpuProbes, JobsThatNormalizeOrSelectOnTheDevice) {
  Matrix a(300, 40, Type::f32, 1);
  const SourcePtr resident = std::make_shared<Resident>(*device_, Type::f32, a.round());
  Job job{{resident, transposed_source(resident)}, true};
  job.normalize = Normalize::correlation;
  const auto threshold = [&](const SinkPtr& sink) {
    return multiply(job, *sink, *device_, {.verify = true}, Progress()).detectable_error;
  };
  EXPECT_LT(threshold(checksum_sink([](const Window&, auto) {})), 1e-4);

  job.top_k = 3;
  const Resident values(*device_, Type::f32, 300, 3, std::vector<double>(900));
  const Resident indices(*device_, Type::i64, 300, 3, std::vector<double>(900));
  EXPECT_LT(threshold(top_k_sink(values.view, indices.view)), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(, GpuProbes, testing::Values("simulated", "gpu"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace mm::test
