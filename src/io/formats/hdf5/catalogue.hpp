// Finds the dataset that an operand means, by the conventions of the program that wrote the file.
#pragma once

#include "io/arrays/array.hpp"
#include "io/formats/hdf5/library.hpp"

namespace mm::hdf5 {

// Negative if there is none. Offsets would be another file's, if a link were allowed to lead there.
Id open_object(hid_t root, const std::string& name);

struct Member {
  Array array;
  Matrix matrix;
};

// Throws unless it is a matrix that can be read.
Member find_member(const File& file, hid_t root, const FileOptions& options);

}  // namespace mm::hdf5
