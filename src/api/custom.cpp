// A caller's callbacks, as a source or a sink.
#include <mutex>

#include "api/boundary.hpp"
#include "api/operand.hpp"
#include "core/checked.hpp"
#include "core/convert.hpp"
#include "io/tiles.hpp"

using namespace mm;

namespace {

// Gives a callback its blocks as they were promised: one type, one order, and one at a time.
class BlockCallback {
 public:
  BlockCallback(const char* name, matmill_block_callback function, void* user, bool column_major,
                bool concurrent)
      : name_(name),
        function_(&required(function, name)),
        user_(user),
        column_major_(column_major),
        concurrent_(concurrent) {}

  // Calls visit(block, part, top, left) for blocks that cover `view`. If `block` is not `part` of
  // the view itself, it is a buffer that stands in for it.
  template <class Visit>
  void cover(const View& view, Type type, Visit visit) const {
    if (view.empty()) return;
    const View lines = as_lines(view);
    if (has_plain_rows(lines, type)) return visit(view, view, 0, 0);
    for_each_scratch_tile(lines, type, [&](const View& tile, std::int64_t top, std::int64_t left) {
      const View part = as_lines(lines.block(top, left, tile.rows, tile.cols));
      visit(as_lines(tile), part, column_major_ ? left : top, column_major_ ? top : left);
    });
  }

  void operator()(View block, std::int64_t row, std::int64_t col) const {
    (column_major_ ? block.row_stride : block.col_stride) = 1;  // Lines of one entry have any.
    const matmill_view view{sizeof view,
                            block.data,
                            static_cast<matmill_type>(block.type),
                            0,
                            block.rows,
                            block.cols,
                            block.row_stride,
                            block.col_stride,
                            1,
                            0};
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!concurrent_) lock.lock();
    if (const std::int32_t code = function_(&view, row, col, user_); code != 0) {
      fail(MATMILL_IO_ERROR, "{} returned {} for the {} x {} block at ({}, {})", name_, code,
           block.rows, block.cols, row, col);
    }
  }

 private:
  [[nodiscard]] View as_lines(const View& view) const {
    return column_major_ ? view.transposed() : view;
  }

  const char* name_;
  matmill_block_callback function_;
  void* user_;
  bool column_major_;
  bool concurrent_;
  mutable std::mutex mutex_;
};

class CustomSource final : public Source {
 public:
  explicit CustomSource(const matmill_custom_source& custom)
      : read_("the source's read callback", custom.read, custom.user, custom.col_major != 0,
              custom.concurrent != 0) {
    if (custom.rows < 0 || custom.cols < 0 ||
        !checked_product({custom.rows, custom.cols, size_of(Type::f64)})) {
      fail(MATMILL_INVALID_ARGUMENT, "the source is {} x {}, which is negative or too large",
           custom.rows, custom.cols);
    }
    info_.name = fmt::format("the caller's {} x {} source", custom.rows, custom.cols);
    info_.description = "read by a callback";
    info_.rows = custom.rows;
    info_.cols = custom.cols;
    if (custom.type != MATMILL_TYPE_DEFAULT) {
      info_.type = checked_type(custom.type, "the source's type");
    }
    info_.column_major = custom.col_major != 0;
    if (custom.identity != nullptr && *custom.identity != '\0') {
      identity_ =
          fmt::format("{} x {} {} by {} from {:?}", custom.rows, custom.cols, name(info_.type),
                      info_.column_major ? "columns" : "rows", std::string_view(custom.identity));
    }
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] std::string identity() const override { return identity_; }

  void read(const View& dst, std::int64_t row, std::int64_t col) const override {
    read_.cover(dst, info_.type,
                [&](const View& block, const View& part, std::int64_t top, std::int64_t left) {
                  read_(block, row + top, col + left);
                  if (block.data != part.data) convert(part, block);
                });
  }

 private:
  BlockCallback read_;
  SourceInfo info_;
  std::string identity_;
};

class CustomSink final : public Sink {
 public:
  explicit CustomSink(const matmill_custom_sink& custom)
      : custom_(custom),
        write_("the sink's write callback", custom.write, custom.user, custom.col_major != 0,
               custom.concurrent != 0) {
    info_.name = "the caller's sink";
    info_.column_major = custom.col_major != 0;
  }

  [[nodiscard]] const SinkInfo& info() const override { return info_; }

  void check_distinct_from(const Source& /*input*/) const override {}

  [[nodiscard]] std::unique_ptr<Writer> begin(std::int64_t rows, std::int64_t cols,
                                              Type type) const override {
    call("begin", custom_.begin, rows, cols, static_cast<matmill_type>(type));
    return std::make_unique<CustomWriter>(*this);
  }

 private:
  struct CustomWriter final : Writer {
    explicit CustomWriter(const CustomSink& owner) : sink(owner) {}

    void write(const View& piece, std::int64_t row, std::int64_t col) override {
      sink.write_.cover(
          piece, piece.type,
          [&](const View& block, const View& part, std::int64_t top, std::int64_t left) {
            if (block.data != part.data) convert(block, part);
            sink.write_(block, row + top, col + left);
          });
    }
    void finish_block(const Window& /*block*/) override {}
    void commit() override { sink.call("finish", sink.custom_.finish); }

    const CustomSink& sink;
  };

  template <class Function, class... Arguments>
  void call(std::string_view name, Function function, Arguments... arguments) const {
    const std::int32_t code = function != nullptr ? function(arguments..., custom_.user) : 0;
    if (code != 0) fail(MATMILL_IO_ERROR, "the sink's {} callback returned {}", name, code);
  }

  matmill_custom_sink custom_;
  BlockCallback write_;
  SinkInfo info_;
};

}  // namespace

matmill_status matmill_source_custom(const matmill_custom_source* custom, matmill_source** source) {
  return create(source, "source", [&] {
    return std::make_shared<CustomSource>(read_struct(&required(custom, "custom"), "custom"));
  });
}

matmill_status matmill_sink_custom(const matmill_custom_sink* custom, matmill_sink** sink) {
  return create(sink, "sink", [&] {
    return std::make_shared<CustomSink>(read_struct(&required(custom, "custom"), "custom"));
  });
}
