#include "gpu/queue.hpp"

#include "core/error.hpp"
#include "gpu/context.hpp"
#include "kernels/common/layout.hpp"
#include "kernels/passes/convert.hpp"

namespace mm {
namespace {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(CUcontext context) : context_(context) {}

  [[nodiscard]] cudaEvent_t get() const { return event_.get(); }

  void synchronize() override {
    const ContextScope scope(context_);
    check_cuda(cudaEventSynchronize(get()), "complete work on the GPU");
  }

 private:
  CUcontext context_;
  // Waiting threads sleep, since the cores are needed for reading and writing.
  OwnedEvent event_ = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(Device& device, CUcontext context, std::optional<cudaStream_t> stream)
      : device_(device),
        context_(context),
        owned_(stream ? nullptr : make_stream()),
        stream_(stream.value_or(owned_.get())) {}

  ~CudaQueue() override {
    if (!owned_) return;
    const RelaxedCapture relaxed;
    Destroyer<cudaStreamSynchronize>{}(stream_);
  }

  void copy(const View& dst, const View& src) override {
    if (dst.empty()) return;
    const bool by_rows = row_pitch(dst) && row_pitch(src);
    const View to = by_rows ? dst : dst.transposed();
    const View from = by_rows ? src : src.transposed();
    const auto bytes = [&](std::optional<std::int64_t> elements) {
      if (!elements) fail(MATMILL_INTERNAL_ERROR, "a copy was asked between unlike layouts");
      return static_cast<std::size_t>(*elements * size_of(dst.type));
    };
    const ContextScope scope(context_);
    const bool one_piece = to.rows == 1 || (to.row_stride == to.cols && from.row_stride == to.cols);
    check_cuda(one_piece ? cudaMemcpyAsync(to.data, from.data, bytes(to.rows * to.cols),
                                           cudaMemcpyDefault, stream_)
                         : cudaMemcpy2DAsync(to.data, bytes(row_pitch(to)), from.data,
                                             bytes(row_pitch(from)), bytes(to.cols),
                                             static_cast<std::size_t>(to.rows), cudaMemcpyDefault,
                                             stream_),
               "copy to or from the GPU");
  }

  void read_back(const View& dst, const View& src) override {
    copy(dst, src);
    record()->synchronize();
  }

  void convert(const View& dst, const View& src) override {
    const ContextScope scope(context_);
    launch_convert(dst, src, stream_);
  }

  void generate(const View& dst, const Generator& generator, std::int64_t row,
                std::int64_t col) override {
    const ContextScope scope(context_);
    launch_generate(dst, generator, row, col, stream_);
  }

  void run(Pass pass) override {
    const ContextScope scope(context_);
    pass.on_gpu(stream_);
  }

  Choice product(const Problem& problem, const Request& request) override {
    Request own = request;
    own.stream = stream_;
    return device_.product(problem, own);
  }

  std::shared_ptr<Event> record() override {
    const ContextScope scope(context_);
    auto event = std::make_shared<CudaEvent>(context_);
    check_cuda(cudaEventRecord(event->get(), stream_), "record an event");
    return event;
  }

  void wait(const std::shared_ptr<Event>& event) override {
    const ContextScope scope(context_);
    check_cuda(cudaStreamWaitEvent(stream_, static_cast<const CudaEvent&>(*event).get()),
               "wait for an event");
  }

 private:
  Device& device_;
  CUcontext context_;
  OwnedStream owned_;
  cudaStream_t stream_;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(Device& device, CUcontext context,
                                       std::optional<cudaStream_t> stream) {
  const ContextScope scope(context);
  return std::make_unique<CudaQueue>(device, context, stream);
}

}  // namespace mm
