#include <chrono>
#include <thread>

#include "mpi/spies.hpp"
#include "mpi/trial.hpp"

namespace matmill::test {
namespace {

constexpr std::array types{Type::f64, Type::f32,  Type::c64,  Type::c128,
                           Type::f16, Type::bf16, Type::e4m3, Type::i8};

bool is_last_rank() { return world_rank() == world_size() - 1; }

std::string on_last_rank(const std::string& message) {
  return "on rank " + std::to_string(world_size() - 1) + ", " + message;
}

void expect_error(const std::function<void()>& call, Status status, const std::string& words) {
  try {
    call();
    ADD_FAILURE() << "no error, where one should say: " << words;
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    EXPECT_NE(std::string_view(error.what()).find(words), std::string::npos)
        << error.what() << "\ndoes not say: " << words;
  }
}

void run_random_trials(const std::string& device, int count) {
  std::mt19937 random(world_size());  // NOLINT(bugprone-random-generator-seed): ranks must agree.
  for (const auto& [rows, cols] : grid_shapes()) {
    const mpi::Grid grid(MPI_COMM_WORLD, rows, cols);
    for (int i = 0; i < count; ++i) {
      Trial trial = random_trial(grid, types[i % types.size()], random, false);
      if (i % 3 != 0) trial.options.device = device;
      const std::array inputs{trial.a.bytes(), trial.b.bytes()};
      trial.run(grid);
      EXPECT_TRUE(trial.is_right());
      EXPECT_TRUE(inputs[0] == trial.a.bytes() && inputs[1] == trial.b.bytes());
    }
  }
}

TEST(Summa, AnyLayoutsOnEveryGrid) { run_random_trials("cpu", 40); }

TEST(Summa, TheCheckSeesAWrongEntryAndAStrayWrite) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  Trial trial = plain_trial(grid, Type::f64, 12, 12, 12, 2);
  trial.run(grid);
  auto* c = static_cast<double*>(trial.c.matrix().data);
  ++c[0];
  EXPECT_FALSE(trial.is_right());
  --c[0];
  EXPECT_TRUE(trial.is_right());
  c[trial.c.bytes().size() / sizeof(double) - 1] = 0;
  EXPECT_FALSE(trial.is_right());
}

TEST(Summa, GridsAreChosenAndChecked) {
  const mpi::Grid square(MPI_COMM_WORLD);
  EXPECT_EQ(square.cols(), world_size() < 4 ? 1 : 2);
  EXPECT_EQ(square.row() * square.cols() + square.col(), world_rank());
  EXPECT_EQ(mpi::Grid(MPI_COMM_WORLD, 1).cols(), world_size());

  const auto refused = [](MPI_Comm comm, int rows, int cols, const std::string& words) {
    expect_error([&] { const mpi::Grid grid(comm, rows, cols); }, Status::invalid_argument, words);
  };
  refused(MPI_COMM_NULL, 0, 0, "MPI_COMM_NULL");
  refused(MPI_COMM_WORLD, is_last_rank() ? 5 : 0, 0, on_last_rank("a grid of 5 x 0 cannot be"));
  refused(MPI_COMM_WORLD, -1, 1, "a grid of -1 x 1");
  if (world_size() == 1) return;
  refused(MPI_COMM_WORLD, 1, 1, "a grid of 1 x 1");
  refused(MPI_COMM_WORLD, is_last_rank() ? 1 : world_size(), 0, "different grids");
}

TEST(Summa, NoMessageExceedsTheLeastLimit) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  Trial trial = plain_trial(grid, Type::c128, 31, 29, 37, 4);
  if (is_last_rank()) trial.options.message_bytes = 100;  // It cuts elements in two.
  const Spies spies;
  trial.run(grid);
  EXPECT_TRUE(trial.is_right());
  EXPECT_EQ(spies.longest_message, world_size() > 1 ? 100 : 0);
}

TEST(Summa, PanelsAreDeepWhateverTheBlocks) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  Trial trial = plain_trial(grid, Type::f32, 12, 12, 3000, 2);
  const Spies spies;
  const mpi::Report report = trial.run(grid);
  EXPECT_TRUE(trial.is_right());
  EXPECT_EQ(report.panel_depth, 3000);
  EXPECT_EQ(spies.products, 1);
  EXPECT_EQ(report.device, "cpu");
}

TEST(Summa, TheNextPanelArrivesDuringAProduct) {
  if (world_size() == 1) return;
  const mpi::Grid grid(MPI_COMM_WORLD, 1, world_size());
  Trial trial = plain_trial(grid, Type::f64, 12, 12, 36, 2);
  trial.options.panel_depth = is_last_rank() ? 12 : 0;
  Spies spies;
  bool arrived = true;
  // B is in place, and a panel of A is a broadcast from each rank.
  spies.before_product = [&](matmill_multiply_options&) {
    const int wanted = std::min(spies.products + 1, 3) * world_size();
    for (int tries = 0; spies.broadcasts < wanted && tries < 30'000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    arrived = arrived && spies.broadcasts == wanted;
    return true;
  };
  EXPECT_EQ(trial.run(grid).panels, 3);
  EXPECT_TRUE(arrived);
  EXPECT_TRUE(trial.is_right());
}

TEST(Summa, ABudgetOnOneRankMakesPanelsShallowerOnAll) {
  const mpi::Grid grid(MPI_COMM_WORLD, 1, world_size());
  Trial trial = plain_trial(grid, Type::c128, 100, 12, 1500, 2);
  if (is_last_rank()) trial.options.host_memory = 2 << 20;
  const mpi::Report report = trial.run(grid);
  EXPECT_TRUE(trial.is_right(7));
  if (world_size() == 1) return;
  EXPECT_LE(2 * report.panel_depth * 100 * 16, 1 << 20);
  EXPECT_GT(report.panel_depth, 150);
}

TEST(Summa, RanksTakeTheGpusInTurnAndShareTheirMemory) {
  // Each rank has a grid of its own, and yet knows of the others on its machine.
  const mpi::Grid grid(MPI_COMM_SELF);
  const mpi::Layout layout{1024, 1024, 32, 32};
  std::vector<float> a(1 << 20);
  std::vector<float> c(1 << 20);
  Spies spies;
  spies.gpus = 2;
  std::string device;
  std::uint64_t budget = 0;
  spies.before_product = [&](matmill_multiply_options& options) {
    device = options.device;
    budget = options.gpu_memory;
    return false;
  };
  const mpi::Matrix factor = mpi::col_major(a.data(), layout);
  const mpi::Matrix result = mpi::col_major(c.data(), layout);
  mpi::gemm(grid, factor, factor, result);
  EXPECT_EQ(device, std::to_string(world_rank() % 2));
  EXPECT_EQ(budget, world_size() > 2 ? Spies::gpu_bytes / 10 * 8 / (world_size() / 2) : 0);

  mpi::gemm(grid, factor.block(0, 0, 1024, 8), factor.block(0, 0, 8, 1024), result);
  EXPECT_EQ(device, "cpu");
}

TEST(Summa, InputsThatAreNotReadMayBeNull) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  Trial trial = plain_trial(grid, Type::f64, 9, 8, 7, 2);
  trial.options.alpha = 0;
  mpi::Matrix a = trial.a.matrix();
  mpi::Matrix b = trial.b.matrix();
  a.data = b.data = nullptr;
  mpi::gemm(grid, a, b, trial.c.matrix(), trial.options);
  EXPECT_TRUE(trial.is_right());
}

TEST(Summa, AMistakeOnOneRankIsOneErrorOnAllAndChangesNothing) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  Trial trial = plain_trial(grid, Type::f64, 12, 12, 12, 2);
  const std::vector<std::byte> before = trial.c.bytes();
  struct Arguments {
    mpi::Matrix a, b, c;
    mpi::GemmOptions options;
  };
  const auto refused = [&](const std::string& words, void (*spoil)(Arguments&),
                           Status status = Status::invalid_argument) {
    Arguments x{trial.a.matrix(), trial.b.matrix(), trial.c.matrix(), trial.options};
    if (is_last_rank()) spoil(x);
    expect_error([&] { mpi::gemm(grid, x.a, x.b, x.c, x.options); }, status, words);
    EXPECT_TRUE(trial.c.bytes() == before) << words;
  };
  refused(on_last_rank("the leading dimension of B is 1"), [](Arguments& x) { x.b.ld = 1; });
  refused("too large to address", [](Arguments& x) { x.b.ld = INT64_MAX; });
  refused("too large to address", [](Arguments& x) { x.b.layout.rows = INT64_MAX; });
  refused("its pointer is null", [](Arguments& x) { x.a.data = nullptr; });
  refused("its pointer is null", [](Arguments& x) { x.c.data = nullptr; });
  refused("A has a block of 0 rows", [](Arguments& x) { x.a.layout.block_rows = 0; });
  refused("C starts on column 9 of the grid", [](Arguments& x) { x.c.layout.source_col = 9; });
  refused("not inside its matrix of 12 x 12", [](Arguments& x) { x.a.row = 1; });
  refused("not inside", [](Arguments& x) { x.a.col = -1; });
  refused("as many columns as B has rows", [](Arguments& x) { x.a.cols = 11; });
  refused("C is 11 x 12, but A * B is 12 x 12", [](Arguments& x) { x.c.rows = 11; });
  refused("C shares elements with A", [](Arguments& x) { x.a = x.c; });
  refused("A is f32 and B is f64", [](Arguments& x) { x.a.type = Type::f32; });
  refused(
      "partial sums", [](Arguments& x) { x.a.type = x.b.type = x.c.type = Type::f16; },
      Status::unsupported);
  refused("the matrices are real", [](Arguments& x) { x.options.beta = Value(0, 1); });
  refused("panel_depth is -1", [](Arguments& x) { x.options.panel_depth = -1; });
  refused("device is \"fastest\"", [](Arguments& x) { x.options.device = "fastest"; });
  refused(
      on_last_rank(""), [](Arguments& x) { x.options.device = "999"; }, Status::no_device);
  refused(
      on_last_rank("the host memory budget is 1000 bytes, but the smallest"),
      [](Arguments& x) { x.options.host_memory = 1000; }, Status::budget_too_small);
  if (world_size() > 1) {
    refused("differ in alpha", [](Arguments& x) { x.options.alpha = 0; });
    refused("differ in the transpose flag of B", [](Arguments& x) { x.b.transpose = true; });
    refused("differ in the height of a block of A: it is 1 on one and 2 on another",
            [](Arguments& x) { x.a.layout.block_rows = 1; });
  }
  trial.run(grid);
  EXPECT_TRUE(trial.is_right());
}

TEST(Summa, TheCInterfaceChecksItsPointersAndStructs) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  const matmill_mpi_layout layout = mpi::detail::to_c(mpi::Layout{0, 0, 1, 1});
  const matmill_mpi_matrix empty = mpi::detail::to_c({nullptr, Type::f32}, layout);
  const auto refused = [&](const matmill_mpi_matrix* b, matmill_mpi_report* report,
                           const std::string& words) {
    expect_error(
        [&] {
          mpi::detail::check(matmill_mpi_gemm(grid.handle(), &empty, is_last_rank() ? b : &empty,
                                              &empty, nullptr, is_last_rank() ? report : nullptr));
        },
        Status::invalid_argument, on_last_rank(words));
  };
  matmill_mpi_matrix spoiled = empty;
  spoiled.layout = nullptr;
  matmill_mpi_report unsized{};
  refused(nullptr, nullptr, "B is a null pointer");
  refused(&spoiled, nullptr, "the layout of B is a null pointer");
  refused(&empty, &unsized, "struct_size of report is 0");
  EXPECT_EQ(matmill_mpi_gemm(grid.handle(), &empty, &empty, &empty, nullptr, nullptr), MATMILL_OK);
}

TEST(Summa, AFailureAtAnyStepEndsTheCallOnAllRanks) {
  const mpi::Grid grid(MPI_COMM_WORLD);
  for (const int step : {1, 2, 3, 0}) {
    Trial trial = plain_trial(grid, Type::f64, 12, 12, 12, 2);
    trial.options.panel_depth = 4;
    Spies spies;
    spies.before_product = [&](matmill_multiply_options& options) {
      if (is_last_rank() && spies.products == step) options.host_memory = 1;
      return true;
    };
    if (step > 0) {
      expect_error([&] { trial.run(grid); }, Status::budget_too_small,
                   on_last_rank("the host memory budget is 1 bytes"));
    } else {
      trial.run(grid);
      EXPECT_TRUE(trial.is_right());
    }
  }
}

TEST(SummaGpu, AnyLayouts) {
  if (gpu_count() == 0) GTEST_SKIP() << last_error();
  run_random_trials("0", 24);
}

TEST(SummaGpu, ALargeProductFindsAGpu) {
  if (gpu_count() == 0) GTEST_SKIP() << last_error();
  const mpi::Grid grid(MPI_COMM_WORLD);
  for (const Type type : {Type::f32, Type::f64}) {
    Trial trial = plain_trial(grid, type, 1501, 1403, 2500, 32);
    trial.options.panel_depth = 1000;
    const mpi::Report report = trial.run(grid);
    EXPECT_TRUE(trial.is_right(499));
    EXPECT_TRUE(report.device.starts_with("gpu")) << report.device;
  }
}

}  // namespace
}  // namespace matmill::test
