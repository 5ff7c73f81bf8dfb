// Reads a dataset through the HDF5 library, in bounded memory.
#pragma once

#include <array>
#include <string>

#include "io/arrays/array.hpp"
#include "io/formats/hdf5/library.hpp"

namespace mm::hdf5 {

using Pair = std::array<hsize_t, 2>;

// A dataset with at most two axes, seen as lines of entries. A vector is one line, or lines of one
// entry.
struct Storage {
  std::string member;
  std::string name;  // For messages.
  int axes;
  hsize_t entry_bytes;
  Pair sizes;  // Lines, and entries in each.
  Pair chunk;  // Likewise; 1 x 1 if there are no chunks.
  bool is_chunked;
  Pair origin{};  // Of the part that is unpacked, which `sizes` are then those of.

  // The first of the two axes that is the file's.
  int first_axis = axes == 1 && sizes[0] == 1 ? 1 : 0;

  // Whether its chunks are so tall and narrow that a copy by lines would be written a few entries
  // at a time.
  [[nodiscard]] bool unpacks_transposed() const;
};

// An open file costs the library half a megabyte, so this lives only as long as one read.
class Dataset {
 public:
  Dataset(const File& file, Storage storage);

  // Entries as they are stored, into a view with plain lines.
  void read(const View& dst, hsize_t line, hsize_t position) const;

  // Goes by windows of whole chunks, so that each is unpacked once.
  [[nodiscard]] Temporary unpack(const Room& room, const Poll& poll) const;

 private:
  void read_at_once(const View& dst, Pair start) const;

  Storage storage_;
  Id set_;
};

}  // namespace mm::hdf5
