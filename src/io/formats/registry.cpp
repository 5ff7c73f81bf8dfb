// Every format. Of two that take an input for equally strong reasons, the first wins.
#include "io/format.hpp"

namespace mm {

extern const Format npy_format, npz_format, safetensors_format, hdf5_format, raw_format,
    vectors_format, plink_format, matrix_market_format, delimited_format;

std::span<const Format* const> formats() {
  static constexpr std::array all{&npy_format,   &npz_format,           &safetensors_format,
                                  &hdf5_format,  &raw_format,           &vectors_format,
                                  &plink_format, &matrix_market_format, &delimited_format};
  return all;
}

}  // namespace mm
