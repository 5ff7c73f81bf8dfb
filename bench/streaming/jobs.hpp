// The whole jobs that matmill-streaming measures. Each result is checked.
#pragma once

#include <matmill/matmill.hpp>

#include <optional>

#include "bench/streaming/data.hpp"
#include "bench/streaming/watch.hpp"

namespace mm::bench {

struct Setup {
  matmill::MultiplyOptions options{.device = "0", .gpu_memory = 3'000'000'000};
  std::uint64_t disk_host_memory = 24'000'000'000;
  std::uint64_t tall_host_memory = 8'000'000'000;
  std::string directory = ".";
  Index sample_bytes = 4'000'000'000;
  std::vector<int> blocks{4096, 6144, 8192, 10944};
};

// The jobs of one invocation, which share their operands in RAM.
class Jobs {
 public:
  // No job in RAM will have a larger side than `ram_side`.
  Jobs(Setup setup, Index ram_side);

  // Each takes the side of its matrices, or for `tall` and a Gram matrix the rows of A.
  Json generated(Index side);
  Json summed(Index side);
  Json pageable(Index side) { return in_ram(side, false); }
  Json pinned(Index side) { return in_ram(side, true); }
  Json cublasxt(Index side);
  Json cublasxt_untuned(Index side);
  Json prepare(Index side);
  Json disk(Index side);
  Json tall(Index rows);
  Json gram_f32(Index rows);
  Json gram_f64(Index rows);

 private:
  Json multiply(const matmill::Source& a, const matmill::Source& b, const matmill::Sink& c,
                std::uint64_t host_memory = 0);
  Json multiply_to_sums(const matmill::Source& a, const matmill::Source& b, const Entry& a_entry,
                        const Entry& b_entry);
  Json in_ram(Index side, bool pin);
  Json run_cublasxt(int block, Index m, Index n, Index side);
  Json checked_in_ram(Json line, Index m, Index n, Index side, double input_error);
  void ready_inputs();
  void ready_ram(Index side, bool pin);
  double disk_read_rate();
  [[nodiscard]] double disk_write_rate() const;
  [[nodiscard]] double input_error() const;
  [[nodiscard]] int needed_gpu() const;
  [[nodiscard]] std::string path(const char* name) const { return setup_.directory + "/" + name; }

  Setup setup_;
  Index ram_side_;
  int gpu_;
  bool warm_ = false;
  std::optional<double> read_rate_;
  std::shared_ptr<float> a_;
  std::shared_ptr<float> b_;
  std::shared_ptr<float> c_;
  Index c_side_ = 0;
  std::vector<std::shared_ptr<void>> pins_;  // Last, so that they go before their memory.
};

}  // namespace mm::bench
