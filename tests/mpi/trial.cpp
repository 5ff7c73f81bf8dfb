#include "mpi/trial.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/convert.hpp"

namespace matmill::test {
namespace {

bool is_complex(Type type) { return mm::is_complex(static_cast<mm::Type>(type)); }

Type sum_type(Type type) { return static_cast<Type>(mm::sum_type(static_cast<mm::Type>(type))); }

mm::View line(const void* data, Type type, std::size_t count) {
  return mm::View::row_major(const_cast<void*>(data), static_cast<mm::Type>(type), 1,
                             static_cast<Index>(count), 0);
}

// Deals the blocks out one by one, and so shares no arithmetic with the library.
std::vector<Index> held(Index size, Index first, Index block, int source, int place, int places) {
  std::vector<Index> indices;
  Index left = first != 0 ? first : block;
  for (Index index = 0, owner = source; index < size; ++index) {
    if (source == mpi::replicated || owner == place) indices.push_back(index);
    if (--left > 0) continue;
    left = block;
    owner = (owner + 1) % places;
  }
  return indices;
}

std::string describe(const mpi::Matrix& x) {
  const mpi::Layout& l = x.layout;
  return fmt::format(
      "{} x {} at ({}, {}) of {} x {}, blocks {} x {} after {} x {} from ({}, {}){}{}{}", x.rows,
      x.cols, x.row, x.col, l.rows, l.cols, l.block_rows, l.block_cols, l.first_block_rows,
      l.first_block_cols, l.source_row, l.source_col, x.transpose ? ", transposed" : "",
      x.conjugate ? ", conjugated" : "", x.row_major ? ", row-major" : "");
}

Trial trial_of(const mpi::Grid& grid, const std::array<mpi::Matrix, 3>& shapes,
               const mpi::GemmOptions& options, Index gap) {
  const auto seed = [](const Scalar& factor, int otherwise) {
    return factor.real == 0 && factor.imag == 0 ? 0 : otherwise;
  };
  return {{grid, shapes[0], seed(options.alpha, 1), gap},
          {grid, shapes[1], seed(options.alpha, 2), gap},
          {grid, shapes[2], seed(options.beta, 3), gap},
          options,
          fmt::format("{} on rank {} of {} x {}, alpha {}, beta {}, depth {}\nA: {}\nB: {}\nC: {}",
                      name(shapes[0].type), world_rank(), grid.rows(), grid.cols(),
                      options.alpha.real, options.beta.real, options.panel_depth,
                      describe(shapes[0]), describe(shapes[1]), describe(shapes[2]))};
}

}  // namespace

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

std::vector<std::array<int, 2>> grid_shapes() {
  std::vector<std::array<int, 2>> shapes;
  for (int rows = 1; rows <= world_size(); ++rows) {
    if (world_size() % rows == 0) shapes.push_back({rows, world_size() / rows});
  }
  return shapes;
}

// Calls visit(offset, i, j) for each element of the array that is entry (i, j) of the operand.
template <class Visit>
void Dealt::for_each_element(Visit visit) const {
  for (Index c = 0; c < std::ssize(share_.cols); ++c) {
    for (Index r = 0; r < std::ssize(share_.rows); ++r) {
      const Index i = share_.rows[r] - shape_.row;
      const Index j = share_.cols[c] - shape_.col;
      if (i < 0 || i >= shape_.rows || j < 0 || j >= shape_.cols) continue;
      visit(shape_.row_major ? r * shape_.ld + c : c * shape_.ld + r, shape_.transpose ? j : i,
            shape_.transpose ? i : j);
    }
  }
}

Dealt::Dealt(const mpi::Grid& grid, const mpi::Matrix& shape, int seed, Index gap)
    : shape_(shape), seed_(seed) {
  const mpi::Layout& l = shape.layout;
  share_ = {held(l.rows, l.first_block_rows, l.block_rows, l.source_row, grid.row(), grid.rows()),
            held(l.cols, l.first_block_cols, l.block_cols, l.source_col, grid.col(), grid.cols())};
  const mpi::Share claimed = grid.share(l);
  EXPECT_TRUE(claimed.rows == share_.rows && claimed.cols == share_.cols) << describe(shape);

  shape_.ld = std::max<Index>(std::ssize(shape.row_major ? share_.cols : share_.rows) + gap, 1);
  std::vector<Value> values(shape_.ld * (shape.row_major ? share_.rows : share_.cols).size() + 1,
                            poison());
  for_each_element([&](Index offset, Index i, Index j) {
    values[offset] = shape_.conjugate ? std::conj(at(i, j)) : at(i, j);
  });
  bytes_.resize(values.size() * size_of(shape.type));
  mm::convert(line(bytes_.data(), shape.type, values.size()),
              line(values.data(), Type::c128, values.size()));
}

mpi::Matrix Dealt::matrix() {
  shape_.data = bytes_.data();
  return shape_;
}

Value Dealt::poison() const {
  return mm::is_integer(static_cast<mm::Type>(shape_.type)) ? 77 : std::nan("");
}

Value Dealt::at(Index i, Index j) const {
  if (seed_ == 0) return poison();
  const auto mixed = static_cast<std::uint64_t>((i * 7919 + j) * 4 + seed_) * 0x9e3779b97f4a7c15;
  const auto digit = [&](unsigned shift) { return static_cast<double>((mixed >> shift) % 7) - 3; };
  return {digit(32), is_complex(shape_.type) ? digit(44) : 0};
}

testing::AssertionResult Dealt::holds(const std::function<Value(Index, Index)>& expected,
                                      Index stride) const {
  std::vector<Value> values(bytes_.size() / size_of(shape_.type));
  mm::convert(line(values.data(), Type::c128, values.size()),
              line(bytes_.data(), shape_.type, values.size()));
  testing::AssertionResult result = testing::AssertionSuccess();
  for_each_element([&](Index offset, Index i, Index j) {
    const Value found = std::exchange(values[offset], poison());
    if (!result || offset % stride != 0 || found == expected(i, j)) return;
    result = testing::AssertionFailure()
             << "entry (" << i << ", " << j << ") is " << found << ", not " << expected(i, j);
  });
  const auto is_poison = [&](Value x) {
    return std::isnan(poison().real()) ? std::isnan(x.real()) : x == poison();
  };
  if (std::ranges::all_of(values, is_poison)) return result;
  return testing::AssertionFailure() << "an element outside the window has changed";
}

mpi::Report Trial::run(const mpi::Grid& grid) {
  return mpi::gemm(grid, a.matrix(), b.matrix(), c.matrix(), options);
}

testing::AssertionResult Trial::is_right(Index stride) const {
  const Value alpha(options.alpha.real, options.alpha.imag);
  const Value beta(options.beta.real, options.beta.imag);
  const auto expected = [&](Index i, Index j) {
    Value sum = 0;
    for (Index p = 0; p < a.cols() && alpha != 0.0; ++p) sum += a.at(i, p) * b.at(p, j);
    return alpha * sum + (beta != 0.0 ? beta * c.at(i, j) : 0);
  };
  return c.holds(expected, stride) << '\n' << description;
}

Trial plain_trial(const mpi::Grid& grid, Type type, Index m, Index n, Index k, Index block) {
  const auto whole = [&](Type element, Index rows, Index cols) {
    return mpi::Matrix{nullptr, element, {rows, cols, block, block}};
  };
  return trial_of(grid, {whole(type, m, k), whole(type, k, n), whole(sum_type(type), m, n)},
                  {.alpha = 2, .beta = -1}, 0);
}

Trial random_trial(const mpi::Grid& grid, Type type, std::mt19937& random, bool pblas) {
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const auto one_in = [&](int count) { return below(count) == 0; };
  const auto size = [&]() -> Index { return one_in(8) ? below(3) : 1 + below(45); };
  const auto block = [&]() -> Index { return one_in(10) ? 100 : 1 + below(8); };
  const auto source = [&](int places) { return one_in(8) ? mpi::replicated : below(places); };
  const auto scalar = [&]() -> Value {
    if (one_in(4)) return below(2);
    return {below(7) - 3.0, is_complex(type) ? below(5) - 2.0 : 0};
  };

  // Half the time the matrices are dealt alike, as in most programs.
  const bool alike = one_in(2);
  const auto draw_layout = [&]() -> mpi::Layout {
    const bool odd_first = one_in(4);
    return {0,
            0,
            block(),
            block(),
            source(grid.rows()),
            source(grid.cols()),
            odd_first ? block() : 0,
            odd_first ? block() : 0};
  };
  const mpi::Layout common = draw_layout();
  const auto draw = [&](Index rows, Index cols, bool output) {
    mpi::Matrix x{nullptr, output ? sum_type(type) : type, alike ? common : draw_layout()};
    x.transpose = !(output && pblas) && one_in(2);
    x.conjugate = !output && (x.transpose || !pblas) && one_in(2);
    x.row_major = !pblas && one_in(3);
    const Index margin = alike ? 1 : 12;
    x = x.block(below(static_cast<int>(margin)), below(static_cast<int>(margin)), rows, cols);
    x.layout.rows = x.row + x.rows + below(5);
    x.layout.cols = x.col + x.cols + below(5);
    return x;
  };
  const Index m = size();
  const Index n = size();
  const Index k = size();
  const std::array shapes{draw(m, k, false), draw(k, n, false), draw(m, n, true)};
  mpi::GemmOptions options{.alpha = scalar(), .beta = scalar()};
  if (!pblas && !one_in(4)) options.panel_depth = 4 + below(20);
  return trial_of(grid, shapes, options, below(3));
}

}  // namespace matmill::test

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  // The other ranks speak only of their failures. Any rank's exit status fails the launcher.
  if (matmill::test::world_rank() != 0) GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  return tests.skipped_test_count() > 0 && tests.successful_test_count() == 0 && status == 0
             ? 77
             : status;
}
