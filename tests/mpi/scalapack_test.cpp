// The program links libmatmill_scalapack ahead of ScaLAPACK, whose own routines are the reference.
#include <dlfcn.h>

#include "mpi/spies.hpp"
#include "mpi/trial.hpp"

extern "C" {
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int cols);
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_gridexit(int context);

using Pgemm = void(const char* transa, const char* transb, const int* m, const int* n, const int* k,
                   const void* alpha, const void* a, const int* ia, const int* ja, const int* desca,
                   const void* b, const int* ib, const int* jb, const int* descb, const void* beta,
                   void* c, const int* ic, const int* jc, const int* descc);
Pgemm psgemm_, pdgemm_, pcgemm_, pzgemm_;
void pdgesv_(const int* n, const int* columns, void* a, const int* ia, const int* ja,
             const int* desca, int* pivots, void* b, const int* ib, const int* jb, const int* descb,
             int* info);
}

namespace matmill::test {
namespace {

// A BLACS context on the first rows * cols ranks, and a grid with the same places to deal by.
struct Blacs {
  Blacs(const char* order, int rows, int cols) {
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, order, rows, cols);
    std::array<int, 4> info{};
    if (context >= 0) Cblacs_gridinfo(context, &info[0], &info[1], &info[2], &info[3]);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, context >= 0 ? 0 : 1, info[2] * cols + info[3], &comm);
    if (context >= 0) grid.emplace(comm, rows, cols);
    MPI_Comm_free(&comm);
  }
  Blacs(const Blacs&) = delete;
  Blacs& operator=(const Blacs&) = delete;
  ~Blacs() {
    if (grid) Cblacs_gridexit(context);
  }

  int context = -1;
  std::optional<mpi::Grid> grid;
};

struct Described {
  Described(const mpi::Matrix& x, int context)
      : data(x.data),
        trans(x.conjugate   ? 'c'
              : x.transpose ? 'T'
                            : 'n'),
        row(static_cast<int>(x.row + 1)),
        col(static_cast<int>(x.col + 1)) {
    const mpi::Layout& l = x.layout;
    const auto append = [&](auto... values) { (desc.push_back(static_cast<int>(values)), ...); };
    append(l.first_block_rows != 0 ? 2 : 1, context, l.rows, l.cols);
    if (l.first_block_rows != 0) append(l.first_block_rows, l.first_block_cols);
    append(l.block_rows, l.block_cols, l.source_row, l.source_col, x.ld);
  }

  void* data;
  char trans;
  int row;
  int col;
  std::vector<int> desc;
};

void run(Pgemm* routine, Trial& trial, int context, char transb = 0) {
  const mpi::Matrix result = trial.c.matrix();
  const Described a(trial.a.matrix(), context);
  const Described b(trial.b.matrix(), context);
  const Described c(result, context);
  const auto m = static_cast<int>(result.rows);
  const auto n = static_cast<int>(result.cols);
  const auto k = static_cast<int>(trial.a.cols());
  const std::array wide{Value(trial.options.alpha.real, trial.options.alpha.imag),
                        Value(trial.options.beta.real, trial.options.beta.imag)};
  const std::array narrow{std::complex<float>(wide[0]), std::complex<float>(wide[1])};
  const auto scalar = [&](int which) -> const void* {
    if (result.type == Type::f32 || result.type == Type::c64) return &narrow[which];
    return &wide[which];
  };
  routine(&a.trans, transb != 0 ? &transb : &b.trans, &m, &n, &k, scalar(0), a.data, &a.row, &a.col,
          a.desc.data(), b.data, &b.row, &b.col, b.desc.data(), scalar(1), c.data, &c.row, &c.col,
          c.desc.data());
}

struct Routine {
  const char* name;
  Pgemm* ours;
  Type type;
};
const std::array routines{
    Routine{"psgemm_", psgemm_, Type::f32}, Routine{"pdgemm_", pdgemm_, Type::f64},
    Routine{"pcgemm_", pcgemm_, Type::c64}, Routine{"pzgemm_", pzgemm_, Type::c128}};

// Both are held to the exact result, and so to each other.
void compare(const Blacs& blacs, std::mt19937& random, int count) {
  static void* const scalapack = dlopen(MATMILL_SCALAPACK, RTLD_LAZY | RTLD_NOLOAD);
  for (int i = 0; blacs.grid && i < count; ++i) {
    const Routine& routine = routines[i % routines.size()];
    auto* theirs = reinterpret_cast<Pgemm*>(dlsym(scalapack, routine.name));
    EXPECT_NE(theirs, routine.ours);
    Trial trial = random_trial(*blacs.grid, routine.type, random, true);
    Trial reference = trial;
    run(routine.ours, trial, blacs.context);
    EXPECT_TRUE(trial.is_right());
    run(theirs, reference, blacs.context);
    EXPECT_TRUE(reference.is_right()) << "\nfrom ScaLAPACK";
  }
}

TEST(Scalapack, AgreesOnEveryGrid) {
  std::mt19937 random(world_size());  // NOLINT(bugprone-random-generator-seed): ranks must agree.
  for (const auto& [rows, cols] : grid_shapes()) {
    for (const char* order : {"Row", "Col"}) compare(Blacs(order, rows, cols), random, 12);
  }
}

TEST(Scalapack, AgreesOnAGridThatLeavesARankOut) {
  std::mt19937 random(world_size());  // NOLINT(bugprone-random-generator-seed): ranks must agree.
  compare(Blacs("Row", 1, std::max(world_size() - 1, 1)), random, 16);
}

// Its updates multiply disjoint blocks of one array.
TEST(Scalapack, ItsOwnSolverReachesMatmill) {
  const auto [rows, cols] = grid_shapes()[grid_shapes().size() / 2];
  const Blacs blacs("Row", rows, cols);
  const int n = 50;
  const int one = 1;
  Trial trial = plain_trial(*blacs.grid, Type::f64, n, 3, n, 4);
  trial.options.alpha = 1;
  trial.options.beta = 0;
  run(pdgemm_, trial, blacs.context);

  const Described a(trial.a.matrix(), blacs.context);
  const Described c(trial.c.matrix(), blacs.context);
  const int columns = 3;
  std::vector<int> pivots(n + 4);
  int info = -1;
  Spies spies;
  pdgesv_(&n, &columns, a.data, &one, &one, a.desc.data(), pivots.data(), c.data, &one, &one,
          c.desc.data(), &info);
  EXPECT_EQ(info, 0);
  EXPECT_GT(spies.products, 0);
  const auto* found = static_cast<const double*>(c.data);
  const auto* wanted = static_cast<const double*>(trial.b.matrix().data);
  for (std::size_t i = 0; i + 1 < trial.b.bytes().size() / sizeof(double); ++i) {
    EXPECT_NEAR(found[i], wanted[i], 1e-9);
  }
}

// CTest reads what this prints.
TEST(ScalapackAbort, DISABLED_AMistakeOnOneRankEndsTheJobWithOneMessage) {
  const Blacs blacs("Row", 2, 2);
  Trial trial = plain_trial(*blacs.grid, Type::f64, 8, 8, 8, 2);
  run(pdgemm_, trial, blacs.context, world_rank() == 2 ? 'X' : 'N');
  FAIL() << "pdgemm returned";
}

}  // namespace
}  // namespace matmill::test
