// Makes a GPU current for a while, and leaves the calling thread as it was found.
#pragma once

#include "kernels/cuda.hpp"

namespace mm {

// This goes through the driver's contexts. The runtime's cudaSetDevice could not restore "none" or
// a context of the caller's own, and would start up whichever GPU it was given.
class ContextScope {
 public:
  // With null, it only restores.
  explicit ContextScope(CUcontext context) : wanted_(context) {
    check_cuda(driver().get_context(&previous_), "find the current CUDA context");
    if (context != nullptr && context != previous_) {
      check_cuda(driver().set_context(context), "make a GPU current");
    }
  }

  ~ContextScope() {
    if (wanted_ == nullptr || wanted_ != previous_) restore_(previous_);
  }

  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  decltype(Driver::set_context) restore_ = driver().set_context;
  CUcontext wanted_;
  CUcontext previous_ = nullptr;
};

}  // namespace mm
