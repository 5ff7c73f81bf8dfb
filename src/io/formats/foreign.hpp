// Files that are easily mistaken for ones that matmill reads.
#pragma once

#include <string>

#include "io/files/file.hpp"

namespace mm {

// What the file is and how to convert it, such as "compressed with xz; unpack it with unxz". Empty
// if it is none of those.
std::string foreign_format(const File& file);

[[noreturn]] void refuse_directory(const std::string& path);

}  // namespace mm
