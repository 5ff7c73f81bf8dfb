// The instructions of the kernels on mma.sync, in the form that this file is being compiled for.
#pragma once

#include "kernels/sm80/mma/variant.hpp"

// Each form has a namespace of its own, since the linker must not take one's templates for the
// other's.
#ifdef MATMILL_TURING
#define MM_FORM turing
#else
#define MM_FORM ampere
#endif

namespace mm::mma {
inline namespace MM_FORM {

inline constexpr Form form = Form::MM_FORM;

using Word = std::uint32_t;
using SharedAddress = std::uint32_t;

// Four matrices of 8 lines of 16 bytes. Each lane names one line.
template <bool transposes>
__device__ __forceinline__ void load_matrices(SharedAddress line, Word (&words)[4]) {
  if constexpr (transposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(line)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(line)
                 : "memory");
  }
}

// A warp adds 16 vectors times 8, over 32 bytes of each. With g = lane / 4 and t = lane % 4, a lane
// has
//   a[2 * q + h]     of vector g + 8 * h, from byte 16 * q + 4 * t,
//   b[q]             of vector g, likewise,
//   sums[2 * h + e]  at (g + 8 * h, 2 * t + e).
template <Type type>
__device__ __forceinline__ void multiply_add(const Word (&a)[4], const Word* b, float* sums) {
#define MM_SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#define MM_WHOLE(type)                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type             \
      ".f32"                                                             \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : MM_SUMS                                                          \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (form == Form::turing) {
    static_assert(form != Form::turing || type == Type::f16);
#pragma unroll
    for (int q = 0; q < 2; ++q) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, "
          "%1, %2, %3};"
          : MM_SUMS
          : "r"(a[2 * q]), "r"(a[2 * q + 1]), "r"(b[q]));
    }
  } else if constexpr (type == Type::f16) {
    MM_WHOLE("f16");
  } else {
    MM_WHOLE("bf16");
  }
#undef MM_WHOLE
#undef MM_SUMS
}

template <Type type, bool is_unsigned = false>
__device__ __forceinline__ void multiply_add(const Word (&a)[4], const Word* b, Word* sums) {
  static_assert(type == Type::i8);
#define MM_BYTES(TYPES)                                                                        \
  if constexpr (form == Form::turing) {                                                        \
    _Pragma("unroll") for (int i = 0; i < 4; ++i) {                                            \
      asm("mma.sync.aligned.m8n8k16.row.col.s32." TYPES ".s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
          : "+r"(sums[i % 2 * 2]), "+r"(sums[i % 2 * 2 + 1])                                   \
          : "r"(a[i]), "r"(b[i / 2]));                                                         \
    }                                                                                          \
  } else {                                                                                     \
    asm("mma.sync.aligned.m16n8k32.row.col.s32." TYPES                                         \
        ".s32"                                                                                 \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                   \
  }
  if constexpr (is_unsigned) {
    MM_BYTES("u8.u8")
  } else {
    MM_BYTES("s8.s8")
  }
#undef MM_BYTES
}

// The sum of two such products of f16, with as few terms truncated together as the f32 bound needs.
__device__ __forceinline__ void multiply_pair(const Word (&a0)[4], const Word* b0,
                                              const Word (&a1)[4], const Word* b1,
                                              float (&sums)[4]) {
  float second[4] = {};
  for (float& sum : sums) sum = 0;
  multiply_add<Type::f16>(a0, b0, sums);
  multiply_add<Type::f16>(a1, b1, form == Form::turing ? second : sums);
  for (int i = 0; form == Form::turing && i < 4; ++i) sums[i] += second[i];
}

// Copies of 16 bytes to shared memory, of which those past `bytes` are zeros and are not read. They
// are there once finish() has been called, and a later wait() has left none pending.
template <int count>
class Copies {
 public:
#ifdef MATMILL_TURING
  __device__ __forceinline__ void start(int index, SharedAddress, const char* from, int bytes) {
    uint4& unit = units_[index] = {};
    if (bytes >= 16) {
      unit = *reinterpret_cast<const uint4*>(from);
    } else if (bytes > 0) {
      unit = part_of_unit(from, bytes);
    }
  }

  __device__ __forceinline__ void finish(int index, SharedAddress to) const {
    const uint4& unit = units_[index];
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(unit.x), "r"(unit.y),
                 "r"(unit.z), "r"(unit.w)
                 : "memory");
  }

 private:
  static __device__ __forceinline__ uint4 part_of_unit(const char* from, int bytes) {
    uint4 unit{};
#pragma unroll 1
    while (bytes-- > 0) {
      unit = {unit.x << 8U | static_cast<std::uint8_t>(from[bytes]),
              __funnelshift_l(unit.x, unit.y, 8), __funnelshift_l(unit.y, unit.z, 8),
              __funnelshift_l(unit.z, unit.w, 8)};
    }
    return unit;
  }

  uint4 units_[count];
#else
  __device__ __forceinline__ void start(int, SharedAddress to, const char* from, int bytes) {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(bytes)
                 : "memory");
  }

  __device__ __forceinline__ void finish(int, SharedAddress) const {}
#endif
};

// A whole unit, or nothing. It takes far fewer instructions than a copy that may be short.
__device__ __forceinline__ void copy_unit_if(bool wanted, SharedAddress to, const char* from) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %2, 0;"
      " @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16; }" ::"r"(to),
      "l"(from), "r"(static_cast<int>(wanted))
      : "memory");
}

// Closes a group of this thread's copies.
__device__ __forceinline__ void commit_copies() {
  if constexpr (form != Form::turing) asm volatile("cp.async.commit_group;" ::: "memory");
}

// For all but the latest `pending` groups.
template <int pending>
__device__ __forceinline__ void wait_for_copies() {
  if constexpr (form != Form::turing)
    asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

}  // namespace MM_FORM
}  // namespace mm::mma
