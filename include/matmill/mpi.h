/* Products of matrices that are spread over the RAM of MPI ranks. Link libmatmill_mpi, which must
 * have been built with the program's MPI.
 *
 * The conventions are those of <matmill/matmill.h>, but messages come from matmill_mpi_last_error.
 * A collective call is made by every rank of the grid, and gives all of them the same status and
 * message. */
#ifndef MATMILL_MPI_H
#define MATMILL_MPI_H

#include <matmill/matmill.h>

#include <mpi.h>

/* The ranks of a communicator, as rows and columns. It serves one call at a time. */
typedef struct matmill_mpi_grid matmill_mpi_grid;

typedef struct matmill_mpi_grid_info {
  size_t struct_size;
  int32_t rows;
  int32_t cols;
  int32_t row; /* The caller's place. Its rank is row * cols + col. */
  int32_t col;
} matmill_mpi_grid_info;

/* As a source_row or source_col: every row, or column, of the grid has all the blocks. */
#define MATMILL_MPI_REPLICATED (-1)

/* How a matrix is dealt out. Block (i, j) belongs to row (source_row + i) % rows and column
 * (source_col + j) % cols of the grid. Each rank keeps its blocks in order, as one array. */
typedef struct matmill_mpi_layout {
  size_t struct_size;
  int64_t rows;
  int64_t cols;
  int64_t block_rows;
  int64_t block_cols;
  int32_t source_row;
  int32_t source_col;
  int64_t first_block_rows; /* Default: block_rows. */
  int64_t first_block_cols; /* Default: block_cols. */
} matmill_mpi_layout;

/* An operand: the window of rows x cols entries at (row, col) of a matrix, and then perhaps its
 * transpose. Only data, ld and row_major may differ between ranks. */
typedef struct matmill_mpi_matrix {
  size_t struct_size;
  const void* data; /* This rank's array, in RAM. Written through when it is the output. */
  const matmill_mpi_layout* layout;
  int64_t rows;
  int64_t cols;
  int64_t row;
  int64_t col;
  int64_t ld; /* Elements from one column of the array to the next. Default: no gap. */
  matmill_type type;
  int32_t row_major; /* Nonzero if the array, and ld, go by rows instead. */
  int32_t transpose;
  int32_t conjugate;
} matmill_mpi_matrix;

/* The first three must be the same on every rank. Of the last two, the least of any rank holds. */
typedef struct matmill_mpi_gemm_options {
  size_t struct_size;
  const matmill_scalar* alpha; /* Default 1. */
  const matmill_scalar* beta;  /* Default 0. */
  matmill_precision precision;
  int32_t reserved;       /* Must be 0. */
  const char* device;     /* "auto" (the default: a GPU by local rank), "cpu" or a GPU's index. */
  uint64_t gpu_memory;    /* Most bytes on the GPU. Default: this rank's share of what is free. */
  uint64_t host_memory;   /* Most bytes of host buffers. Default: likewise. */
  int64_t panel_depth;    /* Most of k in one step. Default: what suits the device. */
  uint64_t message_bytes; /* Most bytes in one message of a panel. Default, and at most, 2^30. */
} matmill_mpi_gemm_options;

/* What the calling rank did. Its string is valid until the thread's next report. */
typedef struct matmill_mpi_report {
  size_t struct_size;
  const char* device; /* "none" if the rank had nothing to compute. */
  int64_t panel_depth;
  int64_t panels;
  double seconds;
  double product_seconds; /* The part of `seconds` in which a local product was running. */
} matmill_mpi_report;

/* The message of this thread's latest failed matmill_mpi_ call, valid until its next one fails. */
MATMILL_API const char* matmill_mpi_last_error(void);

/* Collective. A count of 0 is chosen, and if both are, the grid is as square as can be. */
MATMILL_API matmill_status matmill_mpi_grid_create(MPI_Comm comm, int32_t rows, int32_t cols,
                                                   matmill_mpi_grid** grid);

/* Collective, unless MPI has been finalized. NULL is allowed. */
MATMILL_API void matmill_mpi_grid_destroy(matmill_mpi_grid* grid);

MATMILL_API matmill_status matmill_mpi_grid_describe(const matmill_mpi_grid* grid,
                                                     matmill_mpi_grid_info* info);

/* Sets the shape of the caller's array for a layout. Unless NULL, row_indices and col_indices get
 * the place in the whole matrix of each of the array's rows and columns. */
MATMILL_API matmill_status matmill_mpi_share(const matmill_mpi_grid* grid,
                                             const matmill_mpi_layout* layout, int64_t* rows,
                                             int64_t* cols, int64_t* row_indices,
                                             int64_t* col_indices);

/* C = alpha * A * B + beta * C. Collective, and blocks until done. `options` and `report` may be
 * NULL. Bad arguments leave C as it was; after a later failure its window is unspecified. */
MATMILL_API matmill_status matmill_mpi_gemm(matmill_mpi_grid* grid, const matmill_mpi_matrix* a,
                                            const matmill_mpi_matrix* b,
                                            const matmill_mpi_matrix* c,
                                            const matmill_mpi_gemm_options* options,
                                            matmill_mpi_report* report);

#endif
