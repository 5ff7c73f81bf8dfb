// psgemm, pdgemm, pcgemm and pzgemm. BLACS is left to the program's own ScaLAPACK to supply.
#include <cfenv>
#include <cstdio>
#include <cstdlib>

#include "core/standard_streams.hpp"
#include "summa/summa.hpp"

extern "C" {
void Cblacs_gridinfo(int context, int* rows, int* cols, int* row, int* col);
void Cblacs_get(int context, int what, int* value);
MPI_Comm Cblacs2sys_handle(int handle);
}

namespace mm::summa {
namespace {

// An operand as PBLAS gives it. Its row and column count from 1.
struct Operand {
  char name;
  char trans;
  const void* data;
  int row;
  int col;
  const int* descriptor;

  [[nodiscard]] int context() const { return descriptor[1]; }
};

// Fills `layout`, and returns a matrix that points to it. The sizes are those after any transpose.
matmill_mpi_matrix matrix_of(const Operand& operand, matmill_type type, int rows, int cols,
                             int context, matmill_mpi_layout& layout) {
  if (std::string_view("NnTtCc").find(operand.trans) == std::string_view::npos) {
    fail(MATMILL_INVALID_ARGUMENT, "TRANS{} is {:?}, but must be 'N', 'T' or 'C'", operand.name,
         operand.trans);
  }
  // Type 1 is: type, context, M, N, MB, NB, RSRC, CSRC, LLD. Type 2 has the first block's shape
  // too, before MB.
  const int* head = operand.descriptor;
  if (head[0] != 1 && head[0] != 2) {
    fail(MATMILL_INVALID_ARGUMENT, "DESC{} has type {}, but must have 1 or 2", operand.name,
         head[0]);
  }
  const int* tail = head + (head[0] == 1 ? 4 : 6);
  if (operand.context() != context) {
    fail(MATMILL_INVALID_ARGUMENT, "DESC{} has context {}, but DESCA has {}", operand.name,
         operand.context(), context);
  }
  // Below, a 0 in these would mean the default.
  if (tail[4] < 1 || head[4] < 1 || head[5] < 1) {
    fail(MATMILL_INVALID_ARGUMENT,
         "DESC{} has a first block of {} x {} and a leading dimension of {}, but each must be at "
         "least 1",
         operand.name, head[4], head[5], tail[4]);
  }
  layout = {sizeof layout, head[2], head[3], tail[0], tail[1], tail[2], tail[3], head[4], head[5]};
  const bool plain = operand.trans == 'N' || operand.trans == 'n';
  return {.struct_size = sizeof(matmill_mpi_matrix),
          .data = operand.data,
          .layout = &layout,
          .rows = plain ? rows : cols,
          .cols = plain ? cols : rows,
          .row = std::int64_t{operand.row} - 1,
          .col = std::int64_t{operand.col} - 1,
          .ld = tail[4],
          .type = type,
          .row_major = 0,
          .transpose = plain ? 0 : 1,
          .conjugate = operand.trans == 'C' || operand.trans == 'c' ? 1 : 0};
}

// A context's grid is an attribute of its communicator, so it ends with BLACS_GRIDEXIT.
const Grid& grid_of(int context) {
  int rows = -1;
  int cols = -1;
  int row = -1;
  int col = -1;
  Cblacs_gridinfo(context, &rows, &cols, &row, &col);
  if (rows < 1) {
    fail(MATMILL_INVALID_ARGUMENT, "DESCA has context {}, which is no grid of this process",
         context);
  }
  constexpr int system_handle = 10;
  int handle = 0;
  Cblacs_get(context, system_handle, &handle);
  MPI_Comm comm = Cblacs2sys_handle(handle);

  static const int key = [] {
    const auto drop = [](MPI_Comm, int, void* grid, void*) {
      delete static_cast<Grid*>(grid);
      return MPI_SUCCESS;
    };
    int made = 0;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, drop, &made, nullptr), "make a key");
    return made;
  }();
  Grid* grid = nullptr;
  int found = 0;
  check_mpi(MPI_Comm_get_attr(comm, key, static_cast<void*>(&grid), &found), "find a grid");
  if (found == 0) {
    grid = new Grid(Communicator(comm, 0, row * cols + col).get(), rows, cols);
    check_mpi(MPI_Comm_set_attr(comm, key, grid), "keep a grid");
  }
  return *grid;
}

bool logging() {
  static const char* const setting = std::getenv("MATMILL_LOG");  // NOLINT(concurrency-mt-unsafe)
  return setting != nullptr && std::string_view(setting) == "1";
}

// Before a program that lacks stderr can open a file of its own in its place.
[[gnu::constructor]] void start() {
  if (logging()) reserve_standard_descriptors();
}

// PBLAS cannot return an error, so one ends the job, as it does there.
void pgemm(const char* routine, matmill_type type, int m, int n, int k, matmill_scalar alpha,
           const Operand& a, const Operand& b, matmill_scalar beta, const Operand& c) noexcept {
  // Fortran programs report, or trap on, the exceptions that planning may raise.
  std::fenv_t environment;
  std::feholdexcept(&environment);
  const Grid* grid = nullptr;
  const matmill_status status = guarded([&] {
    grid = &grid_of(a.context());
    const Outcome outcome = gemm(*grid, [&] {
      std::array<matmill_mpi_layout, 3> layouts{};
      const std::array matrices{matrix_of(a, type, m, k, a.context(), layouts[0]),
                                matrix_of(b, type, k, n, a.context(), layouts[1]),
                                matrix_of(c, type, m, n, a.context(), layouts[2])};
      matmill_mpi_gemm_options options{};
      options.struct_size = sizeof options;
      options.alpha = &alpha;
      options.beta = &beta;
      return checked_call(*grid, &matrices[0], &matrices[1], &matrices[2], &options);
    });
    if (!logging() || grid->all().rank() != 0) return;
    print_to_stderr(
        fmt::format(
            "matmill: {} {}{} {} x {} x {} on {} x {} ranks: {} panels of {}, {:.3g} s, of which "
            "rank 0 multiplied for {:.3g} s on {}\n",
            routine, a.trans, b.trans, m, n, k, grid->shape()[0], grid->shape()[1], outcome.panels,
            outcome.panel_depth, outcome.seconds, outcome.product_seconds, outcome.device)
            .c_str());
  });
  std::fesetenv(&environment);
  if (status == MATMILL_OK) return;
  // All ranks have the same message, unless there is no grid or MPI itself failed.
  const bool agreed = grid != nullptr && status != MATMILL_IO_ERROR;
  if (!agreed || grid->all().rank() == 0) {
    print_to_stderr(fmt::format("matmill: {}: {}\n", routine, last_message()).c_str());
  }
  if (agreed) MPI_Barrier(grid->all().get());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

template <class Real>
matmill_scalar scalar_of(const Real* parts, matmill_type type) {
  return {parts[0], is_complex(Type{type}) ? parts[1] : 0};
}

}  // namespace
}  // namespace mm::summa

// NOLINTBEGIN(bugprone-macro-parentheses): Real is a type.
#define MM_PGEMM(routine, Real, type)                                                             \
  MATMILL_API void routine##_(const char* transa, const char* transb, const int* m, const int* n, \
                              const int* k, const Real* alpha, const Real* a, const int* ia,      \
                              const int* ja, const int* desca, const Real* b, const int* ib,      \
                              const int* jb, const int* descb, const Real* beta, Real* c,         \
                              const int* ic, const int* jc, const int* descc) {                   \
    using namespace mm::summa;                                                                    \
    pgemm(#routine, type, *m, *n, *k, scalar_of(alpha, type), {'A', *transa, a, *ia, *ja, desca}, \
          {'B', *transb, b, *ib, *jb, descb}, scalar_of(beta, type),                              \
          {'C', 'N', c, *ic, *jc, descc});                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)

MM_PGEMM(psgemm, float, MATMILL_F32)
MM_PGEMM(pdgemm, double, MATMILL_F64)
MM_PGEMM(pcgemm, float, MATMILL_C64)
MM_PGEMM(pzgemm, double, MATMILL_C128)
