// Sinks for the result of top_k or a threshold. Include <matmill/matmill.hpp>.
//
// create() serves too, with a path that ends in .npz or .csv.
#pragma once

#include <matmill/cpp/operand.hpp>

#include <span>
#include <string_view>

namespace matmill {

// Some selected entries, at least one. They are in RAM, and last until the callback returns.
struct Entries {
  std::span<const std::int64_t> rows;  // Zero-based, like `cols`.
  std::span<const std::int64_t> cols;
  ConstView values;  // One contiguous row.
};

// Gives every entry to the callback, row after row, on the thread that made the call. Within a row
// top_k's come best first, and a threshold's from left to right. They come before any verification
// has ended. An exception from the callback ends the call and is thrown from it.
inline Sink entry_sink(std::function<void(const Entries&)> callback) {
  using State = detail::Held<decltype(callback)>;
  const auto state = std::make_shared<State>(std::move(callback));
  const auto call = [](const matmill_entries* given, void* user) {
    State& self = *static_cast<State*>(user);
    const auto count = static_cast<std::size_t>(given->count);
    return self.guard([&] {
      if (!self.held) return;
      self.held(
          {{given->rows, count},
           {given->cols, count},
           {given->values, static_cast<Type>(given->type), 1, given->count, given->count, 1}});
    });
  };
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_entries(call, state.get(), &handle));
  return Sink(handle, state);
}

// Gives the callback, in parts that are whole lines, what a .csv file would hold. It is called as
// entry_sink's is.
inline Sink csv_sink(std::function<void(std::string_view)> callback) {
  using State = detail::Held<decltype(callback)>;
  const auto state = std::make_shared<State>(std::move(callback));
  const auto call = [](const char* text, std::size_t bytes, void* user) {
    State& self = *static_cast<State*>(user);
    return self.guard([&] {
      if (self.held) self.held({text, bytes});
    });
  };
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_csv(call, state.get(), &handle));
  return Sink(handle, state);
}

// Two matrices of m x top_k, both in RAM or both in one GPU's memory; `indices` is i64. A row with
// too few entries ends in indices of -1, and values of NaN or the integer 0.
inline Sink top_k_sink(const View& values, const View& indices) {
  const matmill_view c_values = detail::to_c(values);
  const matmill_view c_indices = detail::to_c(indices);
  matmill_sink* handle = nullptr;
  detail::check(matmill_sink_top_k(&c_values, &c_indices, &handle));
  return Sink(handle);
}

}  // namespace matmill
