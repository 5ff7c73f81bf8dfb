// What reading and writing HDF5 share: safe use of the library, and its names for our encodings.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "io/arrays/array.hpp"

namespace mm::hdf5 {

// Must be held during every call: the library is seldom built for threads. It also keeps the
// library from printing its errors.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

// Owns an identifier of any kind. A negative one, from a call that failed, makes the next fail too.
class Id {
 public:
  explicit Id(hid_t id) : id_(id) {}
  Id(Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Id& operator=(Id&&) = delete;
  ~Id();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Throws "cannot ACTION PATH: REASON", with the library's reason, if the result is negative.
void check(std::int64_t result, matmill_status status, std::string_view action,
           std::string_view path);

inline void check_read(std::int64_t result, std::string_view path) {
  check(result, MATMILL_INVALID_ARGUMENT, "read", path);
}

// For reading, whatever has become of its name. The cache of its metadata has this size, or with 0,
// the library's default.
Id open_file(const File& file, std::size_t cache_bytes = 0);

// As h5py stores it. Negative for bool, and for e4m3, which is not a float as HDF5 knows them.
Id type_of(const Encoding& encoding);

// Nothing, if it is not a number that matmill reads.
std::optional<Encoding> encoding_of(hid_t type);

}  // namespace mm::hdf5
