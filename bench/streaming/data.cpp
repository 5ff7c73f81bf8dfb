#include "bench/streaming/data.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <numeric>
#include <thread>

#include "core/error.hpp"

namespace mm::bench {
namespace {

constexpr Index run_length = Index{1} << 20;
constexpr Index grid_side = 24;

std::uint32_t mixed(std::uint32_t x) {
  x = (x ^ (x >> 16U)) * 0x85ebca6bU;
  x = (x ^ (x >> 13U)) * 0xc2b2ae35U;
  return x ^ (x >> 16U);
}

void for_each_run(Index count, const std::function<void(Index first, Index length)>& task) {
  in_parallel((count + run_length - 1) / run_length,
              static_cast<int>(std::thread::hardware_concurrency()),
              [&](Index i) { task(i * run_length, std::min(run_length, count - i * run_length)); });
}

}  // namespace

std::vector<Index> spread_over(Index length) {
  const Index count = std::min(length, grid_side);
  std::vector<Index> places(count);
  for (Index i = 1; i < count; ++i) places[i] = (length - 1) * i / (count - 1);
  return places;
}

// Each run has a key, so that the inner loop is 32-bit arithmetic that vectorises.
void fill_uniform(float* values, Index count, std::uint32_t seed, Index first) {
  for (Index done = 0, length = 0; done < count; done += length) {
    const auto run = static_cast<std::uint32_t>((first + done) / run_length);
    const Index skip = (first + done) % run_length;
    const std::uint32_t key = mixed(mixed(seed) + run) + static_cast<std::uint32_t>(skip);
    length = std::min(run_length - skip, count - done);
    for (Index i = 0; i < length; ++i) {
      const auto bits = static_cast<std::int32_t>(mixed(key + static_cast<std::uint32_t>(i)) >> 8U);
      values[done + i] = static_cast<float>(bits) * 0x1p-24F;
    }
  }
}

void in_parallel(Index count, int threads, const std::function<void(Index)>& task) {
  std::atomic<Index> next = 0;
  std::vector<std::future<void>> parts(std::max(threads, 1));
  for (std::future<void>& part : parts) {
    part = std::async(std::launch::async, [&] {
      for (Index i = next++; i < count; i = next++) task(i);
    });
  }
  for (std::future<void>& part : parts) part.get();
}

std::shared_ptr<float> allocate_floats(Index count) {
  const std::size_t bytes = count * sizeof(float);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) fail(MATMILL_OUT_OF_MEMORY, "cannot allocate {} bytes", bytes);
  madvise(data, bytes, MADV_HUGEPAGE);
  return {static_cast<float*>(data), [bytes](float* owned) { munmap(owned, bytes); }};
}

std::shared_ptr<float> uniform_floats(Index count, std::uint32_t seed) {
  std::shared_ptr<float> values = allocate_floats(count);
  for_each_run(count, [&](Index first, Index length) {
    fill_uniform(values.get() + first, length, seed, first);
  });
  return values;
}

void poison(float* values, Index count) {
  for_each_run(count, [&](Index first, Index length) { std::fill_n(values + first, length, NAN); });
}

Entry uniform_matrix(std::uint32_t seed, Index cols) {
  return [=](Index row, Index col) {
    float value = 0;
    fill_uniform(&value, 1, seed, row * cols + col);
    return value;
  };
}

Samples::Samples(Index m, Index n)
    : rows_(spread_over(m)), cols_(spread_over(n)), values_(rows_.size() * cols_.size(), NAN) {}

void Samples::take(const float* piece, Index ld, Index row, Index col, Index rows, Index cols) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Index down = rows_[i / cols_.size()] - row;
    const Index across = cols_[i % cols_.size()] - col;
    if (down >= 0 && down < rows && across >= 0 && across < cols) {
      values_[i] = piece[down * ld + across];
    }
  }
}

void Samples::take(const Entry& result) {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    values_[i] = result(rows_[i / cols_.size()], cols_[i % cols_.size()]);
  }
}

double Samples::check(const Entry& a, const Entry& b, Index k, double input_error) const {
  std::vector<std::vector<double>> lines(rows_.size() + cols_.size(), std::vector<double>(k));
  in_parallel(std::ssize(lines), 8, [&](Index i) {
    const Index col = i - std::ssize(rows_);
    for (Index p = 0; p < k; ++p) lines[i][p] = col < 0 ? a(rows_[i], p) : b(p, cols_[col]);
  });
  const double bound = 2 * input_error + (64 + static_cast<double>(k) / 64) * 0x1p-24;
  double worst = 0;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const std::vector<double>& row = lines[i / cols_.size()];
    const double exact = std::inner_product(row.begin(), row.end(),
                                            lines[rows_.size() + i % cols_.size()].begin(), 0.0);
    const double error = std::abs(values_[i] - exact);
    if (!(error <= bound * exact)) {
      fail(MATMILL_VERIFICATION_FAILED, "the entry at ({}, {}) is {}, but should be {}",
           rows_[i / cols_.size()], cols_[i % cols_.size()], values_[i], exact);
    }
    worst = std::max(worst, error / exact);
  }
  return worst;
}

}  // namespace mm::bench
