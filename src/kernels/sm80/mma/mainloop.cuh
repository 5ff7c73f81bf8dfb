// The main loops, each as what a warp does with one stage:
//
//   stage(a, b, sums, meanwhile, clock)
//   drain(sums)                           after the last
//
// a(step, index, words) and b read 16 vectors. meanwhile(quarter) starts a part of a later stage's
// copies, and `clock` falls by one with each stage. `sums` has a row for each 16 rows of the
// warp's.
//
// Each holds its last products over to the next stage, so that the tensor cores have work while the
// first reads after the barrier are in flight. The first stage finds zeros there.
#pragma once

#include "kernels/common/hi_lo.hpp"
#include "kernels/sm80/mma/ptx.cuh"

namespace mm::mma {
inline namespace MM_FORM {

// The operands of two steps: one is multiplied while the next is being read.
template <int slabs, int count>
class Steps {
  static_assert(count / 8 <= slabs);

 public:
  // Calls multiply(a, b, sums) for each 16 x 8 of the step that was held over, and of all this
  // stage's but the last.
  template <class A, class B, class Sum, class Meanwhile, class Multiply>
  __device__ __forceinline__ void stage(const A& a, const B& b, Sum (&sums)[slabs][count],
                                        const Meanwhile& meanwhile, Multiply multiply) {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
#pragma unroll
      for (int i = 0; i < slabs; ++i) {
        if (i < count / 8) b(step, i, b_[step % 2][i]);
        a(step, i, a_[step % 2][i]);
        slab(1 - step % 2, i, sums[i], multiply);
        if (i == 1) meanwhile(step);
      }
    }
  }

  template <class Sum, class Multiply>
  __device__ __forceinline__ void drain(Sum (&sums)[slabs][count], Multiply multiply) const {
#pragma unroll
    for (int i = 0; i < slabs; ++i) slab(1, i, sums[i], multiply);
  }

 private:
  template <class Sum, class Multiply>
  __device__ __forceinline__ void slab(int buffer, int i, Sum* sums, Multiply multiply) const {
#pragma unroll
    for (int turn = 0; turn < count / 4; ++turn) {
      // Back and forth, so that one operand always stays in the reuse cache.
      const int j = i % 2 == 0 ? turn : count / 4 - 1 - turn;
      multiply(a_[buffer][i], b_[buffer][j / 2] + j % 2 * 2, sums + 4 * j);
    }
  }

  Word a_[2][slabs][4] = {};
  Word b_[2][count / 8][4] = {};
};

template <Type type, bool promoted = false, bool is_unsigned = false>
struct Plain {
  using Sum = std::conditional_t<type == Type::i8, Word, float>;
  static constexpr Input input = type == Type::i8 ? Input::int8 : Input::half;
  static constexpr bool promotes = promoted;

  struct Multiply {
    __device__ __forceinline__ void operator()(const Word (&x)[4], const Word* y, Sum* four) const {
      if constexpr (is_unsigned) {
        multiply_add<type, true>(x, y, four);
      } else {
        multiply_add<type>(x, y, four);
      }
    }
  };

  template <int slabs, int count>
  struct Warp {
    template <class A, class B, class Meanwhile>
    __device__ __forceinline__ void stage(const A& a, const B& b, Sum (&sums)[slabs][count],
                                          const Meanwhile& meanwhile, unsigned) {
      sum_into(sums, [&](auto& run) { steps.stage(a, b, run, meanwhile, Multiply{}); });
    }

    __device__ __forceinline__ void drain(Sum (&sums)[slabs][count]) const {
      sum_into(sums, [&](auto& run) { steps.drain(run, Multiply{}); });
    }

    template <class Products>
    static __device__ __forceinline__ void sum_into(Sum (&sums)[slabs][count], Products products) {
      if constexpr (!promoted) {
        products(sums);
      } else {
        Sum run[slabs][count] = {};
        products(run);
#pragma unroll
        for (int i = 0; i < slabs * count; ++i)
          sums[i / count][i % count] += run[i / count][i % count];
      }
    }

    Steps<slabs, count> steps;
  };
};

using Integers = Plain<Type::i8>;
using UnsignedIntegers = Plain<Type::i8, false, true>;

// e5m2 is the upper half of f16. The order of the terms does not matter, if A and B have the same.
struct Magnitudes {
  using Sum = float;
  static constexpr Input input = Input::magnitudes;
  static constexpr bool promotes = false;

  struct Multiply {
    __device__ __forceinline__ void operator()(const Word (&x)[4], const Word* y, Sum* four) const {
#pragma unroll
      for (const Word bytes : {0x1404U, 0x3424U}) {
        const auto widened = [&](Word word) { return __byte_perm(word, 0, bytes); };
        const Word of_b[2] = {widened(y[0]), widened(y[1])};
        multiply_add<Type::f16>({widened(x[0]), widened(x[1]), widened(x[2]), widened(x[3])}, of_b,
                                four);
      }
    }
  };

  template <int slabs, int count>
  struct Warp {
    template <class A, class B, class Meanwhile>
    __device__ __forceinline__ void stage(const A& a, const B& b, float (&sums)[slabs][count],
                                          const Meanwhile& meanwhile, unsigned) {
      steps.stage(a, b, sums, meanwhile, Multiply{});
    }

    __device__ __forceinline__ void drain(float (&sums)[slabs][count]) const {
      steps.drain(sums, Multiply{});
    }

    Steps<slabs, count> steps;
  };
};

// hi * hi and the corrections are summed apart for each stage, and join a run by ordinary
// arithmetic, which joins the total now and then. docs/internals/emulation.md has what each loses.
struct HiLo {
  using Sum = float;
  static constexpr Input input = Input::hi_lo;
  static constexpr bool promotes = true;

  // It goes by squares of 16 x 16, each over the whole stage. The last is held over.
  template <int slabs, int count>
  class Warp {
    static_assert(slabs % 2 == 0 && count == 16);

   public:
    template <class A, class B, class Meanwhile>
    __device__ __forceinline__ void stage(const A& a, const B& b, float (&sums)[slabs][count],
                                          const Meanwhile& meanwhile, unsigned clock) {
      const auto read = [](const auto& operand, int index, Word(&words)[4][4]) {
#pragma unroll
        for (int step = 0; step < 4; ++step) operand(step, index, words[step]);
      };
      read(a, 0, a_[0]);
      read(b, 0, b_[0]);
      square(slabs - 1, 1);
      read(b, 1, b_[1]);
#pragma unroll
      for (int i = 0; i < slabs; ++i) {
        square(i, 0);
#pragma unroll
        for (int quarter = 4 * i / slabs; quarter < 4 * (i + 1) / slabs; ++quarter)
          meanwhile(quarter);
        if (i + 1 == slabs) break;
        read(a, i + 1, a_[(i + 1) % 2]);
        square(i, 1);
        // The later rows are a stage behind here, and all must have the same runs. The branches
        // also keep ptxas from reading so far ahead that it runs out of registers.
        if (i + 1 != slabs / 2) continue;
        if (clock % run_stages == 0) promote(sums, 0, slabs / 2);
        if (clock % run_stages == run_stages - 1) promote(sums, slabs / 2, slabs);
      }
    }

    __device__ __forceinline__ void drain(float (&sums)[slabs][count]) {
      square(slabs - 1, 1);
      promote(sums, 0, slabs);
    }

   private:
    static constexpr int run_stages = 4;

    __device__ __forceinline__ void square(int i, int half) {
      const Word(&rows)[4][4] = a_[i % 2];
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const auto column = [&](int step) { return b_[half][step] + 2 * j; };
        float large[4];
        float small[4] = {};
        multiply_pair(rows[0], column(0), rows[1], column(1), large);
#pragma unroll
        for (int step = 0; step < 4; ++step)
          multiply_add<Type::f16>(rows[step], column(step ^ 2), small);
#pragma unroll
        for (int e = 0; e < 4; ++e)
          run_[i][8 * half + 4 * j + e] += fmaf(small[e], 1 / lo_scale, large[e]);
      }
    }

    __device__ __forceinline__ void promote(float (&sums)[slabs][count], int first, int end) {
#pragma unroll
      for (int i = first * count; i < end * count; ++i) {
        sums[i / count][i % count] += run_[i / count][i % count];
        run_[i / count][i % count] = 0;
      }
    }

    Word a_[2][4][4] = {};
    Word b_[2][4][4] = {};
    float run_[slabs][count] = {};
  };
};

}  // namespace MM_FORM
}  // namespace mm::mma
