// The C entry points of libmatmill_mpi.
#include <matmill/mpi.h>

#include <memory>
#include <numeric>

#include "summa/summa.hpp"

using namespace mm;

struct matmill_mpi_grid {
  summa::Grid grid;
};

const char* matmill_mpi_last_error() { return last_message(); }

matmill_status matmill_mpi_grid_create(MPI_Comm comm, int32_t rows, int32_t cols,
                                       matmill_mpi_grid** grid) {
  return guarded([&] {
    if (grid != nullptr) *grid = nullptr;
    std::unique_ptr<matmill_mpi_grid> made(new matmill_mpi_grid{summa::Grid(comm, rows, cols)});
    made->grid.all().together([&] { required(grid, "grid"); });
    *grid = made.release();
  });
}

void matmill_mpi_grid_destroy(matmill_mpi_grid* grid) { delete grid; }

matmill_status matmill_mpi_grid_describe(const matmill_mpi_grid* grid,
                                         matmill_mpi_grid_info* info) {
  return guarded([&] {
    const auto [rows, cols] = required(grid, "grid").grid.shape();
    const auto [row, col] = grid->grid.place();
    write_struct(info, {0, rows, cols, row, col}, "info");
  });
}

matmill_status matmill_mpi_share(const matmill_mpi_grid* grid, const matmill_mpi_layout* layout,
                                 int64_t* rows, int64_t* cols, int64_t* row_indices,
                                 int64_t* col_indices) {
  return guarded([&] {
    const auto axes = summa::checked_axes(required(grid, "grid").grid, layout, "the matrix");
    const auto list = [&](const summa::Axis& axis, std::int64_t* indices) {
      const int place = grid->grid.place()[axis.dimension];
      if (indices != nullptr) {
        axis.for_each_run(place, 0, axis.size, [&](std::int64_t index, std::int64_t length) {
          std::iota(indices, indices + length, index);
          indices += length;
        });
      }
      return axis.count(place);
    };
    required(rows, "rows") = list(axes[0], row_indices);
    required(cols, "cols") = list(axes[1], col_indices);
  });
}

matmill_status matmill_mpi_gemm(matmill_mpi_grid* grid, const matmill_mpi_matrix* a,
                                const matmill_mpi_matrix* b, const matmill_mpi_matrix* c,
                                const matmill_mpi_gemm_options* options,
                                matmill_mpi_report* report) {
  return guarded([&] {
    thread_local summa::Outcome outcome;
    summa::Outcome latest = summa::gemm(required(grid, "grid").grid, [&] {
      if (report != nullptr) check_struct_size(report->struct_size, "report");
      return summa::checked_call(grid->grid, a, b, c, options);
    });
    if (report == nullptr) return;
    outcome = std::move(latest);
    write_struct(report,
                 {0, outcome.device.c_str(), outcome.panel_depth, outcome.panels, outcome.seconds,
                  outcome.product_seconds},
                 "report");
  });
}
