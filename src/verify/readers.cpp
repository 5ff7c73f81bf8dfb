#include "verify/readers.hpp"

#include "core/convert.hpp"

namespace mm::verify {
namespace {

// Unwinds a task that is no longer wanted.
struct Stopped : std::exception {};

}  // namespace

Reader::Reader(const Grid& grid, const Indices& loop)
    : grid_(grid),
      loop_(loop),
      tile_(grid.tile_rows * grid.tile_cols),
      strip_(grid.tile_rows * strip_cols) {}

void Reader::scan(const Source& source, Type type, const Window& window,
                  const std::function<void(const Strip&)>& visit) {
  // Narrow types get wider tiles, and so longer reads.
  const std::int64_t tile_cols = grid_.tile_cols * size_of(Type::f64) / size_of(type);
  for (std::int64_t top = 0; top < window.rows; top += grid_.tile_rows) {
    for (std::int64_t left = 0; left < window.cols; left += tile_cols) {
      if (loop_.stopped()) throw Stopped();
      const std::int64_t rows = std::min(grid_.tile_rows, window.rows - top);
      const std::int64_t cols = std::min(tile_cols, window.cols - left);
      const View tile = source.info().column_major
                            ? View{tile_.data(), type, rows, cols, 1, rows}
                            : View::row_major(tile_.data(), type, rows, cols, cols);
      source.read(tile, window.row + top, window.col + left);
      for (std::int64_t j = 0; j < cols; j += strip_cols) {
        const std::int64_t width = std::min(strip_cols, cols - j);
        convert(View::row_major(strip_.data(), grid_.strip_type, rows, width, width),
                tile.block(0, j, rows, width));
        visit({{window.row + top, window.col + left + j, rows, width}, strip_.data()});
      }
    }
  }
}

void for_each_strip(const Grid& grid, const View& piece, std::int64_t row, std::int64_t col,
                    const std::function<void(const Strip&)>& visit) {
  constexpr std::int64_t height = 32;
  const std::int64_t width = strip_cols / grid.parts;
  const Type type = grid.parts == 2 ? Type::c128 : grid.strip_type;
  std::array<double, height * strip_cols> buffer{};
  for (std::int64_t i = 0; i < piece.rows; i += height) {
    for (std::int64_t j = 0; j < piece.cols; j += width) {
      const View part =
          piece.block(i, j, std::min(height, piece.rows - i), std::min(width, piece.cols - j));
      convert(View::row_major(buffer.data(), type, part.rows, part.cols, part.cols), part);
      visit({{row + i, (col + j) * grid.parts, part.rows, part.cols * grid.parts}, buffer.data()});
    }
  }
}

void Readers::run(std::int64_t count, Stage stage,
                  const std::function<void(std::int64_t, Reader&)>& task) const {
  std::atomic<std::int64_t> done = 0;
  const auto work = [&](Indices& indices) {
    try {
      Reader reader(grid_, indices);
      for (; const std::optional<std::int64_t> index = indices.take(); ++done) task(*index, reader);
    } catch (const Stopped&) {
      return;
    }
  };
  run_parallel(count, grid_.threads, work, [&] { report(stage.at(done, count)); });
}

void Readers::scan(const Source& source, Type type, const Window& window, std::int64_t group,
                   Stage stage, const std::function<void(const Strip&)>& visit) const {
  const std::int64_t share = ceil_div(window.rows, grid_.threads);
  const std::int64_t band = round_up(std::clamp(share, product_rows, grid_.tile_rows), group);
  run(ceil_div(window.rows, band), stage, [&](std::int64_t index, Reader& reader) {
    const std::int64_t top = index * band;
    reader.scan(source, type,
                {window.row + top, window.col, std::min(band, window.rows - top), window.cols},
                visit);
  });
}

}  // namespace mm::verify
