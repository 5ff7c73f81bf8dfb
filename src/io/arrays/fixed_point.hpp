// Short decimals as small integers, n / scale. Most of the cost of reading a text of counts would
// otherwise be to store 8 bytes for each digit. Every f64 comes back with the same bits.
#pragma once

#include <cstdint>
#include <span>

namespace mm {

// `packed` has `bytes` for each number: 1, 2 or 4. False if one of them would not come back.
bool pack_fixed(std::span<const double> numbers, void* packed, std::int64_t bytes,
                std::int64_t scale);

// The packed numbers can lie at the end of the room for the others.
void unpack_fixed(const void* packed, std::span<double> numbers, std::int64_t bytes,
                  std::int64_t scale);

}  // namespace mm
