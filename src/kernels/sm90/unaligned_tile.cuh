// K-tiles of an operand whose lines TMA cannot take, because they are not aligned to 16 bytes.
//
// A warpgroup copies the aligned units that cover each line, so the line starts up to 15 bytes into
// its place in shared memory. Consumers then read it into registers an element at a time. For an
// operand that comes from memory and is used once, shared memory has the bandwidth to spare.
#pragma once

#include "kernels/common/unaligned.cuh"
#include "kernels/sm90/ptx.cuh"

namespace mm::sm90 {

// For elements of `size` bytes.
template <int size, Major major>
class UnalignedTile {
  static constexpr UnalignedShape shape{size, major};
  static constexpr int units = shape.line_bytes() / 16;
  static constexpr int pitch = shape.pitch();
  static constexpr int lines = shape.lines();

 public:
  // From an element to that of the next vector, and of the next term. Each holds only for steps in
  // multiples of 8, which leave a line's misalignment as it is.
  static constexpr int vector_step = major == Major::k ? pitch : size;
  static constexpr int term_step = major == Major::k ? size : pitch;

  __device__ UnalignedTile(const operands::Lines& source, int matrix)
      : source_(source), data_(source.data + matrix * source.batch_pitch) {}

  // By a warpgroup, from this vector and term on. What is past the edges becomes zeros.
  __device__ __forceinline__ void copy(ptx::SharedAddress to, int vector, int term) const {
    constexpr int lines_at_once = 128 / units;
    static_assert(lines_at_once * size % 16 == 0);
    const auto thread = static_cast<int>(threadIdx.x % 128);
    const int first_line = major == Major::k ? vector : term;
    const std::int64_t first_byte = std::int64_t{major == Major::k ? term : vector} * size;
    const int length = static_cast<int>(min(source_.length - first_byte, std::int64_t{units * 16}));
    const int count = source_.count - first_line;
    const auto copy_units = [&](int line, int unit, auto times) {
      const char* start = data_ + (first_line + line) * source_.pitch + first_byte;
      const int offset = 16 * unit - misalignment(start);
      const int bytes = max(0, min(length - offset, 16));
      const char* from = start + offset;
#pragma unroll
      for (int i = 0; i < times; ++i, from += lines_at_once * source_.pitch) {
        const int own = line + i * lines_at_once;
        ptx::copy_unit(to + own * pitch + 16 * unit, from, own < count ? bytes : 0);
      }
    };
    copy_units(thread / units, thread % units,
               std::integral_constant<int, lines / lines_at_once>{});
    if (thread < lines) copy_units(thread, units, std::integral_constant<int, 1>{});
  }

  // Of an element of any k-tile.
  __device__ int offset(int vector, int term) const {
    const int line = major == Major::k ? vector : term;
    return vector * vector_step + term * term_step + misalignment(data_ + line * source_.pitch);
  }

 private:
  const operands::Lines& source_;
  const char* data_;
};

}  // namespace mm::sm90
