// A product of matrices that no rank holds whole. Run it with `mpirun -n 4`, or any other number.
#include <matmill/mpi.hpp>

#include <cstdio>
#include <vector>

namespace mpi = matmill::mpi;

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const mpi::Grid grid(MPI_COMM_WORLD);
  const mpi::Layout layout{.rows = 300, .cols = 300, .block_rows = 64, .block_cols = 64};

  // A has ones on and below its diagonal. Each rank fills its own entries, column by column.
  const mpi::Share share = grid.share(layout);
  std::vector<double> a;
  for (const std::int64_t col : share.cols) {
    for (const std::int64_t row : share.rows) a.push_back(col <= row ? 1 : 0);
  }
  std::vector<double> c(a.size());

  const auto matrix = mpi::col_major(a.data(), layout);
  mpi::gemm(grid, matrix, matrix.transposed(), mpi::col_major(c.data(), layout));

  double sum = 0;
  for (const double entry : c) sum += entry;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (grid.row() == 0 && grid.col() == 0) std::printf("%.0f\n", sum);  // 1^2 + ... + 300^2
  MPI_Finalize();
}
