// The header of a .npy file, which a member of a .npz has too.
#pragma once

#include <functional>

#include "io/arrays/array.hpp"

namespace mm {

// Gives the next bytes of a stream; fewer if it ends first.
using NextBytes = std::function<std::string(std::int64_t bytes)>;

// The array's offset is the header's length. `name` is for messages.
Array read_npy_header(const std::string& name, const NextBytes& next);

// For an array in C order. `descr` is a Python literal, such as npy_descr gives.
std::string npy_header(std::string_view descr, const std::vector<std::int64_t>& shape);
std::string npy_descr(Type type);

}  // namespace mm
