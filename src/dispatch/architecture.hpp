// What each kind of GPU can do, and how fast. Nothing else compares a compute capability.
//
// The drop-ins read it too, so it needs neither CUDA nor the C++ runtime.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/type.hpp"

namespace mm {

// The dense multiply-adds that one multiprocessor does in a cycle, with sums of 16-bit types in
// f32. docs/reference/gpus.md has the sources. A unit that it lacks has 0.
struct Peaks {
  int f32;
  int f64;
  int tensor_f64;
  int tensor_tf32;
  int tensor_16_bit;
  int tensor_8_bit;
};

// On a card that has not been measured, what a method of ours must be predicted to gain on cuBLAS.
inline constexpr double least_predicted_gain = 1.3;

// The share of a unit's peak at the top clock that cuBLAS reaches at best, as on an H100.
constexpr double cublas_share(Type type) { return real_type(type) == Type::f64 ? 0.92 : 0.8; }

struct Architecture {
  int capability;  // 90 for compute capability 9.0.
  Peaks peaks;

  // If not empty, the row is only for cards that have this in their name, and no digit after it.
  std::string_view word{};

  // Which kernels its tensor cores get. The first are sm_90a code: wgmma, TMA, clusters and
  // programmatic dependent launch. The others are on mma.sync, which reaches a share of the peaks.
  bool wgmma = false;
  bool mma = false;
  bool turing_mma = false;
  double mma_share = 1;

  // Whether its FP64 tensor cores are worth using, and have the shared memory to feed them.
  bool dmma = false;

  // Whether the cost models have been fitted to it. cuBLAS is then never loaded unless it is
  // forced.
  bool measured = false;

  // The multiply-adds of f32 or f64 in a cycle that emulation keeps up in a large product.
  [[nodiscard]] constexpr double emulated_peak(Type type, Precision precision) const {
    if (precision == Precision::strict || is_16_bit(type) || is_8_bit(type)) return 0;
    const bool tf32 = precision == Precision::tf32;
    if (wgmma) {
      return type == Type::f64 ? 0.068 * peaks.tensor_8_bit
                               : (tf32 ? 0.76 : 0.32) * peaks.tensor_16_bit;
    }
    if (!mma && !turing_mma) return 0;
    return mma_share * (type == Type::f64 ? 0.05 * peaks.tensor_8_bit : 0.24 * peaks.tensor_16_bit);
  }

  // Whether large products of a real type are emulated.
  [[nodiscard]] constexpr bool emulates(Type type, Precision precision) const {
    const double rival = least_predicted_gain * cublas_share(type) * peak(type, precision);
    return emulated_peak(type, precision) > (measured ? 0 : rival);
  }

  // Of the unit that multiplies a real type without emulation.
  [[nodiscard]] constexpr int peak(Type type, Precision precision) const {
    if (type == Type::f64) return std::max(peaks.f64, peaks.tensor_f64);
    if (precision == Precision::strict && type != Type::i8) return peaks.f32;
    return std::max(peaks.f32, is_8_bit(type)                 ? peaks.tensor_8_bit
                               : is_16_bit(type)              ? peaks.tensor_16_bit
                               : precision == Precision::tf32 ? peaks.tensor_tf32
                                                              : 0);
  }

  // Roughly, the flops a second that one multiprocessor keeps up in a large product of a real type.
  // The shares are an H100's, at its limit of power.
  [[nodiscard]] constexpr double sustained_flops(Type type, Precision precision) const {
    constexpr double for_each_unit = 5e12 / 2048;
    if (!emulates(type, precision)) {
      const double share = is_16_bit(type) ? 1 : is_8_bit(type) ? 0.9 : 1.12;
      const bool narrow = is_16_bit(type) || is_8_bit(type);
      return for_each_unit * share * peak(type, narrow ? Precision::automatic : precision);
    }
    return for_each_unit * emulated_peak(type, precision);
  }
};

// In order of capability.
inline constexpr std::array<Architecture, 16> architectures{{
    {50, {128, 4, 0, 0, 0, 0}},
    {60, {64, 32, 0, 0, 0, 0}},
    {61, {128, 4, 0, 0, 0, 0}},
    {70, {64, 32, 0, 0, 512, 0}},
    {75, {64, 2, 0, 0, 0, 0}},  // The smaller Turing chips have no tensor cores.
    {.capability = 75, .peaks = {64, 2, 0, 0, 512, 1024}, .word = "T4", .turing_mma = true},
    {.capability = 75, .peaks = {64, 2, 0, 0, 512, 1024}, .word = "RTX", .turing_mma = true},
    {.capability = 75,
     .peaks = {64, 2, 0, 0, 256, 1024},
     .word = "GeForce RTX",
     .turing_mma = true},
    {.capability = 80, .peaks = {64, 32, 64, 512, 1024, 2048}, .mma = true, .dmma = true},
    {.capability = 86, .peaks = {128, 2, 0, 256, 512, 1024}, .mma = true},
    {.capability = 86, .peaks = {128, 2, 0, 128, 256, 1024}, .word = "GeForce", .mma = true},
    {.capability = 90,
     .peaks = {128, 64, 128, 1024, 2048, 4096},
     .wgmma = true,
     .dmma = true,
     .measured = true},
    {.capability = 90,
     .peaks = {128, 3, 3, 256, 512, 1024},
     .word = "H20",
     .wgmma = true,
     .dmma = true},
    {.capability = 100,
     .peaks = {128, 64, 64, 2048, 4096, 8192},
     .mma = true,
     .mma_share = 0.25,
     .dmma = true},
    {.capability = 101, .peaks = {128, 2, 0, 256, 512, 1024}, .mma = true},
    {.capability = 101, .peaks = {128, 2, 0, 128, 256, 1024}, .word = "GeForce", .mma = true},
}};

// A GPU that is not listed is like the last one before it. So 8.9 has the rows of 8.6, and all from
// 10.1 on have modest ones, with no instructions that they might lack.
constexpr const Architecture& architecture_of(int capability, std::string_view name = {}) {
  const auto is_named = [&](std::string_view word) {
    const std::size_t at = name.find(word);
    const std::size_t end = at + word.size();
    return at != std::string_view::npos &&
           (end == name.size() || name[end] < '0' || name[end] > '9');
  };
  const Architecture* found = architectures.data();
  for (const Architecture& each : architectures) {
    if (each.capability <= capability && (each.word.empty() || is_named(each.word))) found = &each;
  }
  return *found;
}

struct Rates;
extern const Rates fitted_rates;

// One GPU, or the part of it that a CUDA context has. All but the architecture and the rates are
// asked of CUDA.
struct Gpu {
  int index = 0;
  const Architecture* architecture = nullptr;
  int processors = 0;
  double cycles_per_second = 0;
  double bytes_per_second = 0;  // The peak of its memory.
  int cache_bytes = 0;          // Of its L2 cache.
  int shared_bytes = 0;         // Of one multiprocessor.
  int largest_cluster = 1;      // In blocks. No kernel asks for more than 8.
  const Rates* rates = &fitted_rates;
  const char* rounding_fault = nullptr;  // Why its mma.sync may not stand in for f32, or null.
};

}  // namespace mm
