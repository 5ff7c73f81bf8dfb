// The filter that h5py has built in, and HDF5 itself lacks.
#pragma once

namespace mm::hdf5 {

// Does nothing in a build without liblzf. The caller holds the Lock.
void register_lzf();

}  // namespace mm::hdf5
