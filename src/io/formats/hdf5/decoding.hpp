// What a dataset's attributes say that its numbers stand for: the CF conventions for packed and
// missing data, as netCDF files use them, and the marks that R's writers leave for NA.
#pragma once

#include "io/arrays/array.hpp"
#include "io/formats/hdf5/library.hpp"

namespace mm::hdf5 {

// Sets the matrix's decoding, if it needs one, and the sign of its integers. Throws if an attribute
// cannot be followed.
void apply_attributes(hid_t root, hid_t set, const FileOptions& options, Matrix& matrix);

}  // namespace mm::hdf5
