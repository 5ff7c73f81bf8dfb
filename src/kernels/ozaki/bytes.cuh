#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace mm::ozaki {

// Sixteen bytes as one access. Each byte(i) is below 256.
template <class Byte>
__device__ __forceinline__ uint4 pack_bytes(Byte&& byte) {
  const auto word = [&](int i) {
    return __byte_perm(__byte_perm(byte(i), byte(i + 1), 0x40),
                       __byte_perm(byte(i + 2), byte(i + 3), 0x40), 0x5410);
  };
  return {word(0), word(4), word(8), word(12)};
}

}  // namespace mm::ozaki
