// Selected entries in a .npz. Top-k is the arrays `values` and `indices`. A threshold is a CSR
// matrix, in the members that scipy.sparse.load_npz reads.
#pragma once

#include "io/entries.hpp"

namespace mm {

// Its bytes depend on no clock.
void print_npz(const StoredEntries& stored, const File& out);

// Whether the file holds just what that writes.
bool is_npz_result(const File& file);

}  // namespace mm
