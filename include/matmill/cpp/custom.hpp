// Sources and sinks of the caller's own. Include <matmill/matmill.hpp>.
//
// A block is in RAM, is not empty, and lasts until its callback returns. Its first entry is
// (row, col) of the matrix. Its col_stride is 1, or its row_stride if col_major was set. An
// exception from a callback ends the call, and is thrown from it.
#pragma once

#include <matmill/cpp/operand.hpp>

namespace matmill {

struct CustomSource {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  // Fills a block, which has the source's type, on any of the library's threads. An entry may be
  // asked for many times, and must be the same each time.
  std::function<void(const View& block, std::int64_t row, std::int64_t col)> read = nullptr;
  Type type = Type::f32;
  bool col_major = false;   // It is faster to give columns than rows.
  bool concurrent = false;  // Several threads may call `read` at once.
  // Text that changes whenever the entries do. With it, a job on this source can be resumed.
  std::string identity = {};
};

struct CustomSink {
  // Is given each entry of the result once, in blocks of its type that come in any order, on any of
  // the library's threads.
  std::function<void(const ConstView& block, std::int64_t row, std::int64_t col)> write = nullptr;
  // These two are optional, and run on the thread that made the call: `begin` before any block, and
  // `finish` only if the whole result has been written, and has passed any verification.
  std::function<void(std::int64_t rows, std::int64_t cols, Type type)> begin = nullptr;
  std::function<void()> finish = nullptr;
  bool col_major = false;   // It is faster to take columns than rows.
  bool concurrent = false;  // Several threads may call `write` at once.
};

namespace detail {

inline View from_c(const matmill_view& block) noexcept {
  return {const_cast<void*>(block.data),
          static_cast<Type>(block.type),
          block.rows,
          block.cols,
          block.row_stride,
          block.col_stride};
}

// Calls a member of the CustomSource or CustomSink that `user` holds, if that member is set.
template <class Custom, class Function, class... Arguments>
std::int32_t relay(void* user, Function Custom::*member, const Arguments&... arguments) noexcept {
  auto& state = *static_cast<Held<Custom>*>(user);
  return state.guard([&] {
    if (state.held.*member) (state.held.*member)(arguments...);
  });
}

}  // namespace detail

inline Source custom_source(const CustomSource& custom) {
  const auto state = std::make_shared<detail::Held<CustomSource>>(custom);
  auto c = detail::sized<matmill_custom_source>();
  c.rows = custom.rows;
  c.cols = custom.cols;
  if (custom.read) {
    c.read = [](const matmill_view* block, std::int64_t row, std::int64_t col, void* user) {
      return detail::relay(user, &CustomSource::read, detail::from_c(*block), row, col);
    };
  }
  c.user = state.get();
  c.type = static_cast<matmill_type>(custom.type);
  c.col_major = custom.col_major ? 1 : 0;
  c.concurrent = custom.concurrent ? 1 : 0;
  c.identity = custom.identity.c_str();
  matmill_source* handle = nullptr;
  detail::check(matmill_source_custom(&c, &handle));
  return Source(handle, state);
}

inline Sink custom_sink(const CustomSink& custom) {
  const auto state = std::make_shared<detail::Held<CustomSink>>(custom);
  auto c = detail::sized<matmill_custom_sink>();
  if (custom.write) {
    c.write = [](const matmill_view* block, std::int64_t row, std::int64_t col, void* user) {
      return detail::relay(user, &CustomSink::write, detail::from_c(*block), row, col);
    };
  }
  c.user = state.get();
  c.begin = [](std::int64_t rows, std::int64_t cols, matmill_type type, void* user) {
    return detail::relay(user, &CustomSink::begin, rows, cols, static_cast<Type>(type));
  };
  c.finish = [](void* user) { return detail::relay(user, &CustomSink::finish); };
  c.col_major = custom.col_major ? 1 : 0;
  c.concurrent = custom.concurrent ? 1 : 0;
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_custom(&c, &handle));
  return Sink(handle, state);
}

}  // namespace matmill
