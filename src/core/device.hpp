// What the GPU and the CPU both offer. gemm needs only Device::choose and Device::product. The
// streaming executor uses the rest, and so runs the same code on either. Every method throws Error
// on failure, and a Device is safe to use from several threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "core/generator.hpp"
#include "core/problem.hpp"

namespace mm {

// The arguments that lie in the device's memory, and so are known only when a product runs. In the
// Problem, such a scalar is 1. With pointer arrays, the data of its four matrices are those arrays,
// and a batch stride counts pointers.
struct Indirect {
  const void* alpha = nullptr;  // Of the sum type.
  const void* beta = nullptr;
  bool pointer_arrays = false;

  [[nodiscard]] bool any() const { return alpha != nullptr || beta != nullptr || pointer_arrays; }
};

// What a caller asks of one product, beyond the arithmetic.
struct Request {
  const char* kernel = nullptr;  // Forces a kernel by name.
  void* workspace = nullptr;     // Holds workspace_limit bytes. If null, the device allocates.
  std::size_t workspace_limit = std::numeric_limits<std::size_t>::max();
  CUstream_st* stream = nullptr;  // Of a GPU. A queue uses its own.

  // If set, a GPU gets its workspace from this. It gives null if it has no such memory.
  void* (*allocate)(std::size_t bytes, void* user) = nullptr;
  void* allocate_user = nullptr;

  Indirect indirect{};
  double time_limit = std::numeric_limits<double>::infinity();  // On Choice::seconds.
};

struct Choice {
  const char* kernel;  // Lives as long as the process.
  std::size_t workspace_bytes;
  double seconds = 0;  // Both are modelled, and only for a GPU.
  double cublas_seconds = 0;
};

// The kernel that is reported when there is no product to form, and C is at most scaled.
inline constexpr const char* no_kernel = "none";

struct KernelInfo {
  const char* name;
  const char* summary;
  const char* unusable;  // Why it cannot run on this device, or null.
};

struct DeviceInfo {
  std::string name;
  int gpu = -1;  // CUDA's index, or -1 for the CPU.
  int capability = 0;
  int processors = 0;
  std::uint64_t memory_bytes = 0;
  std::string id{};  // The bytes of a GPU's UUID, which processes that number it differently share.
};

// Memory that is aligned to 256 bytes and freed with its owner. No queue may still be using it.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

// A point in a queue.
class Event {
 public:
  virtual ~Event() = default;
  // Blocks until all that came before has run, and throws if any of it failed. Any threads may call
  // it at once, while the queue is in use.
  virtual void synchronize() = 0;
};

// Work within a device's memory, as each kind of device does it.
struct Pass {
  std::function<void()> on_cpu;              // It blocks.
  std::function<void(CUstream_st*)> on_gpu;  // It only enqueues.
  std::vector<View> memory;                  // What it reads or writes.
};

// Runs operations in order, apart from the calling thread and from other queues. One thread at a
// time may use a queue. Destroying it waits for its work, and ignores errors.
class Queue {
 public:
  virtual ~Queue() = default;

  // dst = src, between device memory and staging memory in any direction. The views have one type
  // and shape. Either both have a col_stride of 1 or both a row_stride of 1, and the other stride
  // is at least the length of a line.
  virtual void copy(const View& dst, const View& src) = 0;

  // As copy(), from device memory into any host memory, and it waits. For small results.
  virtual void read_back(const View& dst, const View& src) = 0;

  // dst = src, within device memory, for any types and any strides. An entry that dst's type cannot
  // hold is an error on the CPU, and goes unnoticed on a GPU.
  virtual void convert(const View& dst, const View& src) = 0;

  // Fills dst, in device memory, with the block whose first entry is (row, col). It is fastest when
  // dst runs along its rows.
  virtual void generate(const View& dst, const Generator& generator, std::int64_t row,
                        std::int64_t col) = 0;

  virtual void run(Pass pass) = 0;

  // As Device::product.
  virtual Choice product(const Problem& problem, const Request& request) = 0;

  virtual std::shared_ptr<Event> record() = 0;

  // Holds later operations back until an event of the same device has passed.
  virtual void wait(const std::shared_ptr<Event>& event) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual std::vector<KernelInfo> kernels() const = 0;

  // What could be allocated now. For the CPU, that is within the cgroup's limit.
  [[nodiscard]] virtual std::uint64_t free_bytes() const = 0;

  // The problem is normalized, and may be empty or have k = 0. choose() reads no memory, and looks
  // at pointers only for their alignment. Less workspace means a slower method, never a failure.
  [[nodiscard]] virtual Choice choose(const Problem& problem, const Request& request) const = 0;

  // A GPU enqueues on the request's stream. The CPU blocks.
  virtual Choice product(const Problem& problem, const Request& request) = 0;

  virtual Buffer allocate(std::size_t bytes) = 0;

  // Host memory that queues can copy to and from: pinned, for a GPU.
  virtual Buffer allocate_staging(std::size_t bytes) = 0;

  // Whether the caller has pinned all of this host memory, so that it can stand in for staging.
  [[nodiscard]] virtual bool is_pinned(const void* /*data*/, std::size_t /*bytes*/) const {
    return false;
  }

  // The queue must not outlive the device.
  virtual std::unique_ptr<Queue> make_queue() = 0;

  // For a GPU, these two are in the order of a caller's stream, and wait for nothing. The first
  // gives workspace as a product would get it, or null.
  virtual Buffer lease(std::size_t bytes, const Request& /*request*/) { return allocate(bytes); }
  virtual std::unique_ptr<Queue> queue_on(CUstream_st* /*stream*/) { return make_queue(); }
};

}  // namespace mm
