// For tests that call CUDA themselves.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace matmill::test {

inline void cuda(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorName(error));
}

// It does not wait for the default stream, so work that strays there shows as a wrong result.
inline std::shared_ptr<CUstream_st> make_stream() {
  cudaStream_t stream = nullptr;
  cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

// Captures what enqueue() puts on the stream, in the mode that forbids the most.
template <class Enqueue>
std::shared_ptr<CUgraphExec_st> capture(cudaStream_t stream, const Enqueue& enqueue) {
  cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  enqueue();
  cudaGraph_t graph = nullptr;
  cuda(cudaStreamEndCapture(stream, &graph));
  const std::shared_ptr<CUgraph_st> owner(graph, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  cuda(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  return {executable, cudaGraphExecDestroy};
}

}  // namespace matmill::test
