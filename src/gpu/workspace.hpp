// Workspace for kernels, from a stream-ordered pool. Taking it and giving it back are operations in
// the stream, so they neither synchronise nor break a graph capture.
#pragma once

#include <cstddef>

#include "kernels/cuda.hpp"

namespace mm {

class WorkspacePool {
 public:
  struct Return {
    cudaStream_t stream;
    void operator()(void* memory) const;
  };
  using Lease = std::unique_ptr<void, Return>;

  // The GPU must be current. The pool keeps what it has once allocated.
  explicit WorkspacePool(int gpu);

  // Null if the memory is not to be had, or the GPU has no pools.
  [[nodiscard]] Lease take(std::size_t bytes, cudaStream_t stream) const;

 private:
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

}  // namespace mm
