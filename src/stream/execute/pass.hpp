// Gives a queue a pass over device memory. A pass is a struct of plain data with three members:
//
//   void run() const;                   does it on the CPU
//   void launch(CUstream_st*) const;    enqueues it on any GPU, and is defined in a .cu file
//   std::vector<View> memory() const;   what it reads or writes
#pragma once

#include "core/device.hpp"

namespace mm {

template <class Arguments>
void enqueue(Queue& queue, const Arguments& arguments) {
  Pass pass{[arguments] { arguments.run(); }, nullptr, arguments.memory()};
#ifdef MATMILL_HAS_CUDA
  pass.on_gpu = [arguments](CUstream_st* stream) { arguments.launch(stream); };
#endif
  queue.run(std::move(pass));
}

// An array, which is empty if it is null, as a row of bytes.
template <class T>
View bytes_of(const T* array, std::int64_t count) {
  const std::int64_t bytes = array != nullptr ? count * std::int64_t{sizeof(T)} : 0;
  return View::row_major(const_cast<T*>(array), Type::i8, 1, bytes, bytes);
}

}  // namespace mm
