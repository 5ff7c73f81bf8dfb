// Products of matrices that are spread over the RAM of MPI ranks: inline code over <matmill/mpi.h>.
// A collective call that fails throws the same Error on every rank.
#pragma once

#include <matmill/mpi.h>
#include <matmill/matmill.hpp>

#include <array>
#include <memory>
#include <vector>

namespace matmill::mpi {

// As a source_row or source_col: every row, or column, of the grid has all the blocks.
inline constexpr int replicated = MATMILL_MPI_REPLICATED;

// How a matrix is dealt out. Block (i, j) belongs to row (source_row + i) % rows and column
// (source_col + j) % cols of the grid. Each rank keeps its blocks in order, as one array.
struct Layout {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t block_rows = 0;
  std::int64_t block_cols = 0;
  int source_row = 0;
  int source_col = 0;
  std::int64_t first_block_rows = 0;  // 0 means block_rows.
  std::int64_t first_block_cols = 0;
};

// The place in the whole matrix of each row and column of one rank's array.
struct Share {
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> cols;
};

// An operand: a window of a matrix, and then perhaps its transpose. It owns nothing.
template <class Void>
struct BasicMatrix {
  Void* data = nullptr;  // This rank's array, in RAM.
  Type type = Type::automatic;
  Layout layout = {};
  std::int64_t ld = 0;  // Elements from one column of the array to the next; 0 means no gap.
  bool row_major = false;
  std::int64_t row = 0;  // The window, before any transpose.
  std::int64_t col = 0;
  std::int64_t rows = layout.rows;
  std::int64_t cols = layout.cols;
  bool transpose = false;
  bool conjugate = false;

  [[nodiscard]] BasicMatrix transposed() const noexcept {
    BasicMatrix matrix = *this;
    matrix.transpose = !transpose;
    return matrix;
  }

  [[nodiscard]] BasicMatrix conjugated() const noexcept {
    BasicMatrix matrix = *this;
    matrix.conjugate = !conjugate;
    return matrix;
  }

  // The height x width entries whose first is (top, left). It is gemm that checks them, so that
  // every rank hears of a mistake.
  [[nodiscard]] BasicMatrix block(std::int64_t top, std::int64_t left, std::int64_t height,
                                  std::int64_t width) const noexcept {
    BasicMatrix matrix = *this;
    matrix.row += transpose ? left : top;
    matrix.col += transpose ? top : left;
    matrix.rows = transpose ? width : height;
    matrix.cols = transpose ? height : width;
    return matrix;
  }

  template <class Target>
  operator BasicMatrix<Target>() const noexcept requires std::is_const_v<Target> {
    return {data, type, layout, ld, row_major, row, col, rows, cols, transpose, conjugate};
  }
};

using Matrix = BasicMatrix<void>;             // Can be an output.
using ConstMatrix = BasicMatrix<const void>;  // Can only be read.

template <Element T>
using MatrixOf = std::conditional_t<std::is_const_v<T>, ConstMatrix, Matrix>;

// The whole matrix, of which this rank's array is at `data`.
template <Element T>
MatrixOf<T> col_major(T* data, const Layout& layout, std::int64_t ld = 0) noexcept {
  return {data, type_of<T>, layout, ld, false};
}

template <Element T>
MatrixOf<T> row_major(T* data, const Layout& layout, std::int64_t ld = 0) noexcept {
  return {data, type_of<T>, layout, ld, true};
}

// The first three must be the same on every rank. Of the last two, the least of any rank holds.
struct GemmOptions {
  Scalar alpha = 1;
  Scalar beta = 0;
  Precision precision = Precision::automatic;
  std::string device = "auto";      // A GPU by local rank. Or "cpu", or a GPU's index.
  std::uint64_t gpu_memory = 0;     // Most bytes on the GPU; 0 is this rank's share of the free.
  std::uint64_t host_memory = 0;    // Likewise, for host buffers.
  std::int64_t panel_depth = 0;     // Most of k in one step; 0 is what suits the device.
  std::uint64_t message_bytes = 0;  // Most bytes in one message of a panel; 0, and at most, 2^30.
};

// What the calling rank did.
struct Report {
  std::string device;  // "none" if the rank had nothing to compute.
  std::int64_t panel_depth = 0;
  std::int64_t panels = 0;
  double seconds = 0;
  double product_seconds = 0;  // The part of `seconds` in which a local product was running.
};

namespace detail {

using matmill::detail::sized;

inline void check(matmill_status status) {
  if (status != MATMILL_OK) throw Error(static_cast<Status>(status), matmill_mpi_last_error());
}

inline matmill_mpi_layout to_c(const Layout& layout) noexcept {
  auto c = sized<matmill_mpi_layout>();
  c.rows = layout.rows;
  c.cols = layout.cols;
  c.block_rows = layout.block_rows;
  c.block_cols = layout.block_cols;
  c.source_row = layout.source_row;
  c.source_col = layout.source_col;
  c.first_block_rows = layout.first_block_rows;
  c.first_block_cols = layout.first_block_cols;
  return c;
}

// It points to `layout`.
inline matmill_mpi_matrix to_c(const ConstMatrix& matrix, const matmill_mpi_layout& layout) {
  auto c = sized<matmill_mpi_matrix>();
  c.data = matrix.data;
  c.layout = &layout;
  c.rows = matrix.rows;
  c.cols = matrix.cols;
  c.row = matrix.row;
  c.col = matrix.col;
  c.ld = matrix.ld;
  c.type = static_cast<matmill_type>(matrix.type);
  c.row_major = matrix.row_major ? 1 : 0;
  c.transpose = matrix.transpose ? 1 : 0;
  c.conjugate = matrix.conjugate ? 1 : 0;
  return c;
}

}  // namespace detail

// The ranks of a communicator, as rows and columns. Copies share it, and it serves one call at a
// time. Making one is collective, and so is dropping the last copy before MPI_Finalize.
class Grid {
 public:
  // A count of 0 is chosen, and if both are, the grid is as square as can be.
  explicit Grid(MPI_Comm comm, int rows = 0, int cols = 0) {
    matmill_mpi_grid* made = nullptr;
    detail::check(matmill_mpi_grid_create(comm, rows, cols, &made));
    handle_.reset(made, matmill_mpi_grid_destroy);
    detail::check(matmill_mpi_grid_describe(made, &info_));
  }

  [[nodiscard]] int rows() const noexcept { return info_.rows; }
  [[nodiscard]] int cols() const noexcept { return info_.cols; }

  // The caller's place. Its rank is row() * cols() + col().
  [[nodiscard]] int row() const noexcept { return info_.row; }
  [[nodiscard]] int col() const noexcept { return info_.col; }

  // What the caller holds of a matrix.
  [[nodiscard]] Share share(const Layout& layout) const {
    const matmill_mpi_layout c = detail::to_c(layout);
    std::int64_t height = 0;
    std::int64_t width = 0;
    detail::check(matmill_mpi_share(handle(), &c, &height, &width, nullptr, nullptr));
    Share held{std::vector<std::int64_t>(height), std::vector<std::int64_t>(width)};
    detail::check(
        matmill_mpi_share(handle(), &c, &height, &width, held.rows.data(), held.cols.data()));
    return held;
  }

  // For the C interface.
  [[nodiscard]] matmill_mpi_grid* handle() const noexcept { return handle_.get(); }

 private:
  std::shared_ptr<matmill_mpi_grid> handle_;
  matmill_mpi_grid_info info_ = detail::sized<matmill_mpi_grid_info>();
};

// C = alpha * A * B + beta * C. Collective, and blocks until done.
inline Report gemm(const Grid& grid, const ConstMatrix& a, const ConstMatrix& b, const Matrix& c,
                   const GemmOptions& options = {}) {
  using detail::to_c;
  const std::array layouts{to_c(a.layout), to_c(b.layout), to_c(c.layout)};
  const std::array matrices{to_c(a, layouts[0]), to_c(b, layouts[1]), to_c(c, layouts[2])};
  auto given = detail::sized<matmill_mpi_gemm_options>();
  given.alpha = &options.alpha;
  given.beta = &options.beta;
  given.precision = static_cast<matmill_precision>(options.precision);
  given.device = options.device.c_str();
  given.gpu_memory = options.gpu_memory;
  given.host_memory = options.host_memory;
  given.panel_depth = options.panel_depth;
  given.message_bytes = options.message_bytes;
  auto report = detail::sized<matmill_mpi_report>();
  detail::check(
      matmill_mpi_gemm(grid.handle(), &matrices[0], &matrices[1], &matrices[2], &given, &report));
  return {report.device, report.panel_depth, report.panels, report.seconds, report.product_seconds};
}

}  // namespace matmill::mpi
