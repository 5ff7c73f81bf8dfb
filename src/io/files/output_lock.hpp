// The locks that keep two runs from writing one partial file. They last until the descriptor is
// closed, so the file of a killed run can be claimed again.
#pragma once

#include "io/files/file.hpp"

namespace mm {

// False if another run, or a guest of one, has the file. True on a file system without locks, as
// some clusters have.
bool lock_as_owner(const File& file);

// The guests of a killed run can outlive it, so they hold a lock of their own.
void lock_as_guest(const File& file);

}  // namespace mm
