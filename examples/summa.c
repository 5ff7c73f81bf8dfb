/* A product of matrices that no rank holds whole. Run it with `mpirun -n 4`, or any other number.
 */
#include <matmill/mpi.h>

#include <stdio.h>
#include <stdlib.h>

enum { side = 300 };

static void check(matmill_status status) {
  if (status == MATMILL_OK) return;
  fprintf(stderr, "%s\n", matmill_mpi_last_error());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  matmill_mpi_grid* grid = NULL;
  check(matmill_mpi_grid_create(MPI_COMM_WORLD, 0, 0, &grid));
  const matmill_mpi_layout layout = {
      .struct_size = sizeof layout, .rows = side, .cols = side, .block_rows = 64, .block_cols = 64};

  /* A has ones on and below its diagonal. Each rank fills its own entries, column by column. */
  int64_t rows, cols, row_index[side], col_index[side];
  check(matmill_mpi_share(grid, &layout, &rows, &cols, row_index, col_index));
  double* a_data = calloc(rows * cols, sizeof(double));
  double* c_data = calloc(rows * cols, sizeof(double));
  for (int64_t j = 0; j < cols; ++j) {
    for (int64_t i = 0; i < rows; ++i) a_data[j * rows + i] = col_index[j] <= row_index[i];
  }

  const matmill_mpi_matrix a = {.struct_size = sizeof a,
                                .data = a_data,
                                .layout = &layout,
                                .rows = side,
                                .cols = side,
                                .type = MATMILL_F64};
  matmill_mpi_matrix b = a;
  b.transpose = 1;
  matmill_mpi_matrix c = a;
  c.data = c_data;
  check(matmill_mpi_gemm(grid, &a, &b, &c, NULL, NULL));

  double sum = 0;
  for (int64_t i = 0; i < rows * cols; ++i) sum += c_data[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%.0f\n", sum); /* 1^2 + ... + 300^2 */

  free(c_data);
  free(a_data);
  matmill_mpi_grid_destroy(grid);
  MPI_Finalize();
  return 0;
}
