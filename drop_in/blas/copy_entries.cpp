// The exported names of ?copy. NumPy turns a matrix for LAPACK by one such call for each column,
// which on one thread takes longer than the factorisation on a GPU. Only such a run of calls is
// served; all others are handed straight on.
#include <algorithm>
#include <cstring>

#include "drop_in/blas/route.hpp"
#include "drop_in/blas/spellings.hpp"
#include "drop_in/blas/spinning_team.hpp"
#include "drop_in/common/symbol.hpp"

namespace mm::blas {
namespace {

constexpr std::int64_t shortest = 4096;      // In entries.
constexpr std::int64_t least_stride = 4096;  // In bytes. Each entry is then on a page of its own.
constexpr int shortest_run = 32;             // Of calls.

struct Copy {
  std::int64_t count;
  std::int64_t bytes;  // Of an entry.
  const char* from;
  std::int64_t from_step;  // In bytes.
  char* to;
  std::int64_t to_step;

  [[nodiscard]] bool gathers() const { return from_step > to_step; }
  [[nodiscard]] const char* strided() const { return gathers() ? from : to; }

  [[nodiscard]] bool overlaps() const {
    const auto end = [&](const char* start, std::int64_t step) {
      return reinterpret_cast<std::uintptr_t>(start + (count - 1) * step + bytes);
    };
    return reinterpret_cast<std::uintptr_t>(from) < end(to, to_step) &&
           reinterpret_cast<std::uintptr_t>(to) < end(from, from_step);
  }
};

template <std::size_t bytes>
void copy_slice(const void* job, int slice, int slices) {
  const Copy copy = *static_cast<const Copy*>(job);
  const std::int64_t end = copy.count * (slice + 1) / slices;
  for (std::int64_t i = copy.count * slice / slices; i < end; ++i)
    std::memcpy(copy.to + i * copy.to_step, copy.from + i * copy.from_step, bytes);
}

// Whether the calling thread has been stepping along the rows of a matrix, or starts to turn such a
// matrix back. Its first calls then meet every page of a new one, and take the longest.
bool continues_a_transposition(const Copy& copy) {
  static constinit thread_local Copy last{};
  static constinit thread_local int run = 0;
  const bool follows = copy.strided() == last.strided() + last.bytes;
  const bool turns_back = last.gathers() && !copy.gathers() && copy.count == last.count;
  run = follows ? std::min(run + 1, shortest_run) : turns_back ? run : 0;
  last = copy;
  return run == shortest_run;
}

template <matmill_type type>
void dispatch(Symbol& symbol, const void* caller, const auto* n, const void* x, const auto* incx,
              void* y, const auto* incy) {
  constexpr std::int64_t bytes = entry_bytes(type);
  void* next = symbol.next(caller);
  const Copy copy{
      *n, bytes, static_cast<const char*>(x), *incx * bytes, static_cast<char*>(y), *incy * bytes};
  if (copy.count >= shortest && std::min(copy.from_step, copy.to_step) == bytes &&
      std::max(copy.from_step, copy.to_step) >= least_stride && !copy.overlaps() &&
      continues_a_transposition(copy) &&
      run_on_team(copy_slice<bytes>, &copy,
                  static_cast<int>(std::min<std::int64_t>(copy.count / 1024, 64)))) {
    return;
  }
  if (next == nullptr) pass_on(symbol.name(), next);
  call_next(next, n, x, incx, y, incy);
}

}  // namespace
}  // namespace mm::blas

using namespace mm::blas;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define MM_COPY(name, Int, type)                                                           \
  MM_EXPORT name(const Int* n, const void* x, const Int* incx, void* y, const Int* incy) { \
    static constinit Symbol symbol(#name);                                                 \
    dispatch<type>(symbol, __builtin_return_address(0), n, x, incx, y, incy);              \
  }
// NOLINTEND(bugprone-macro-parentheses)

MM_FORTRAN_NAMES(MM_COPY, scopy, MATMILL_F32)
MM_FORTRAN_NAMES(MM_COPY, dcopy, MATMILL_F64)
MM_FORTRAN_NAMES(MM_COPY, ccopy, MATMILL_C64)
MM_FORTRAN_NAMES(MM_COPY, zcopy, MATMILL_C128)
