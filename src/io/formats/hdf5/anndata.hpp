// What AnnData adds to HDF5: sparse matrices, and the names of cells and genes.
#pragma once

#include "io/formats/hdf5/library.hpp"

namespace mm::hdf5 {

// "csr" or "csc" if the object is a sparse matrix, and otherwise empty.
std::string sparse_layout(hid_t object);

// Of such a matrix. It is empty if the file does not say.
std::vector<std::int64_t> sparse_shape(hid_t group);

// Gives the matrix the labels that its place in the file implies, if any.
void label_anndata(hid_t root, const std::string& member, const FileOptions& options,
                   Matrix& matrix);

}  // namespace mm::hdf5
