// Reading vectors in units of 16 bytes, which a few neighbouring lanes take in turn.
#pragma once

#include <array>

#include "kernels/common/element.cuh"
#include "kernels/common/warp.cuh"

namespace mm::search {

inline constexpr int unit_bytes = 16;

template <class T>
using Unit = std::array<float, unit_bytes / sizeof(T)>;

// Calls function(T{}).
template <class Function>
__host__ __device__ __forceinline__ auto with_searched(Type type, Function&& function) {
  switch (type) {
    case Type::f16: return function(__half{});
    case Type::bf16: return function(__nv_bfloat16{});
    case Type::i8: return function(std::int8_t{});
    default: return function(float{});
  }
}

template <class T>
__device__ __forceinline__ Unit<T> widened(const uint4& raw) {
  const std::uint32_t words[] = {raw.x, raw.y, raw.z, raw.w};
  Unit<T> unit;
#pragma unroll
  for (int i = 0; i < static_cast<int>(unit.size()); ++i) {
    const std::uint32_t word = words[i * sizeof(T) / 4];
    if constexpr (std::is_same_v<T, float>) {
      unit[i] = __uint_as_float(word);
    } else if constexpr (std::is_same_v<T, __half>) {
      unit[i] = __half2float(__ushort_as_half(static_cast<std::uint16_t>(word >> i % 2 * 16)));
    } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
      unit[i] = __uint_as_float(i % 2 == 0 ? word << 16U : word & 0xffff0000U);
    } else {
      // As the last bits of 2^23, since converting an integer is slow.
      unit[i] = __uint_as_float(__byte_perm(word ^ 0x80808080U, 0x4b000000U, 0x7440 + i % 4)) -
                (0x1p23F + 128);
    }
  }
  return unit;
}

// Whether any entry is other than 0 and -0.
template <class T>
__device__ bool has_nonzero(const uint4& raw) {
  constexpr std::uint32_t unsigned_bits = sizeof(T) == 4   ? 0x7fffffffU
                                          : sizeof(T) == 2 ? 0x7fff7fffU
                                                           : ~0U;
  return ((raw.x | raw.y | raw.z | raw.w) & unsigned_bits) != 0;
}

// What a vector of so many bytes has after its whole units, and then zeros.
__device__ inline uint4 last_unit(const char* vector, int bytes) {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
#pragma unroll 1
  for (int i = bytes - 1; i >= bytes / unit_bytes * unit_bytes; --i) {
    high = high << 8U | low >> 56U;
    low = low << 8U | static_cast<std::uint8_t>(vector[i]);
  }
  return {static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32U),
          static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32U)};
}

// Zeros past the end.
__device__ __forceinline__ uint4 unit_at(const char* vector, int index, int bytes) {
  if (index < bytes / unit_bytes) return reinterpret_cast<const uint4*>(vector)[index];
  return index * unit_bytes < bytes ? last_unit(vector, bytes) : uint4{};
}

// Calls visit(index, that unit of each vector) for this lane's share, with four loads of each in
// flight. `lanes` is a power of two.
template <int count, class Visit>
__device__ __forceinline__ void for_each_unit(const char* const (&vectors)[count], int bytes,
                                              int lanes, const Visit& visit) {
  constexpr int ahead = 4;
  const int whole = bytes / unit_bytes;
  const int own = lane() & (lanes - 1);
#pragma unroll 1
  for (int first = own; first < whole; first += ahead * lanes) {
    uint4 raw[ahead][count];
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
#pragma unroll
      for (int v = 0; v < count; ++v) {
        raw[i][v] = first + i * lanes < whole
                        ? reinterpret_cast<const uint4*>(vectors[v])[first + i * lanes]
                        : uint4{};
      }
    }
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      if (first + i * lanes < whole) visit(first + i * lanes, raw[i]);
    }
  }
  if (bytes % unit_bytes == 0 || own != (whole & (lanes - 1))) return;
  uint4 raw[count];
#pragma unroll
  for (int v = 0; v < count; ++v) raw[v] = last_unit(vectors[v], bytes);
  visit(whole, raw);
}

// The whole warp calls it.
template <class Number>
__device__ __forceinline__ Number sum_over(int lanes, Number part) {
  for (int gap = lanes / 2; gap > 0; gap /= 2) part += __shfl_xor_sync(~0U, part, gap);
  return part;
}

__device__ inline const char* vector_of(const View& vectors, int row) {
  return static_cast<const char*>(vectors.address(row, 0));
}

}  // namespace mm::search
