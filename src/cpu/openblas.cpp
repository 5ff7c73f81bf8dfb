#include "cpu/openblas.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <complex>
#include <cstdlib>
#include <cstring>

#include "core/convert.hpp"
#include "core/error.hpp"
#include "cpu/cores.hpp"

namespace mm::openblas {
namespace {

// CBLAS's constants.
constexpr int row_major = 101;
constexpr int as_stored = 111;
constexpr int transposed = 112;
constexpr int conjugate_transposed = 113;
constexpr int conjugated = 114;  // OpenBLAS's own.
constexpr int upper = 121;
constexpr int lower = 122;

template <class T>
using Gemm = void (*)(int order, int transa, int transb, int m, int n, int k, T alpha,
                      const void* a, int lda, const void* b, int ldb, T beta, void* c, int ldc);

template <class T>
using Gemv = void (*)(int order, int trans, int m, int n, T alpha, const void* a, int lda,
                      const void* x, int incx, T beta, void* y, int incy);

template <class T>
using Syrk = void (*)(int order, int uplo, int trans, int n, int k, T alpha, const void* a, int lda,
                      T beta, void* c, int ldc);

// T is how the type's scalars are passed.
template <class T>
struct Routines {
  Gemm<T> gemm;
  Gemv<T> gemv;
  Syrk<T> syrk;
};

struct Library {
  Routines<float> f32;
  Routines<double> f64;
  Routines<const void*> c64;
  Routines<const void*> c128;
  int (*thread_count)();
};

[[noreturn]] void fail_to_load() {
  fail(MATMILL_NO_DEVICE,
       "the CPU device needs OpenBLAS ({}); install it (libopenblas0 on Debian and Ubuntu), or add "
       "its directory to LD_LIBRARY_PATH",
       dlerror());  // NOLINT(concurrency-mt-unsafe): glibc keeps one message for each thread.
}

template <class Function>
Function symbol(void* handle, const char* name) {
  void* address = dlsym(handle, name);
  if (address == nullptr) fail_to_load();
  return reinterpret_cast<Function>(address);
}

template <class T>
Routines<T> routines(void* handle, char letter) {
  const auto name = [&](const char* routine) { return fmt::format("cblas_{}{}", letter, routine); };
  return {symbol<Gemm<T>>(handle, name("gemm").c_str()),
          symbol<Gemv<T>>(handle, name("gemv").c_str()),
          symbol<Syrk<T>>(handle, name("syrk").c_str())};
}

// OpenBLAS starts a thread for each CPU, whatever the cgroup's quota. A number that the user asks
// for stands.
void limit_threads(void* handle) {
  const auto is_set = [](const char* name) {
    return std::getenv(name) != nullptr;  // NOLINT(concurrency-mt-unsafe)
  };
  if (std::ranges::any_of(std::array{"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS"},
                          is_set)) {
    return;
  }
  const int threads = host_threads();
  if (threads >= symbol<int (*)()>(handle, "openblas_get_num_threads")()) return;
  symbol<void (*)(int)>(handle, "openblas_set_num_threads")(threads);
}

// Never closed: its threads live as long as the process.
const Library& library() {
  static const Library loaded = [] {
    // The program's own comes first: its symbols would override those of a second copy.
    void* handle = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
    const bool programs_own = handle != nullptr;
    const Unbound unbound;  // It counts the CPUs and starts its threads as it loads.
    for (const char* path :
         {"$ORIGIN/matmill/libopenblas.so.0", MATMILL_OPENBLAS, "libopenblas.so.0"}) {
      if (handle == nullptr) handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle == nullptr) fail_to_load();
    if (!programs_own) limit_threads(handle);
    return Library{routines<float>(handle, 's'), routines<double>(handle, 'd'),
                   routines<const void*>(handle, 'c'), routines<const void*>(handle, 'z'),
                   symbol<int (*)()>(handle, "openblas_get_num_threads")};
  }();
  return loaded;
}

// The leading dimension of a view that is row-major as BLAS means it, or 0.
std::int64_t row_major_ld(const View& view) {
  if (view.cols > 1 && view.col_stride != 1) return 0;
  if (view.rows == 1) return std::min(view.cols, max_size);
  return view.row_stride >= view.cols && view.row_stride <= max_size ? view.row_stride : 0;
}

struct Layout {
  int trans;
  int ld;  // 0 if there is none.
};

Layout layout_of(const View& view) {
  if (const std::int64_t ld = row_major_ld(view)) {
    return {view.conjugate ? conjugated : as_stored, static_cast<int>(ld)};
  }
  return {view.conjugate ? conjugate_transposed : transposed,
          static_cast<int>(row_major_ld(view.transposed()))};
}

// Calls use(routines, alpha, beta) with those of the type.
template <class Use>
void with_routines(Type type, Scalar alpha, Scalar beta, const Use& use) {
  const auto complex = [&]<class Real>(const Routines<const void*>& routines, Real /*part*/) {
    const std::complex<Real> first(alpha.real, alpha.imag);
    const std::complex<Real> second(beta.real, beta.imag);
    use(routines, &first, &second);
  };
  switch (type) {
    case Type::c128: return complex(library().c128, 0.0);
    case Type::c64: return complex(library().c64, 0.0F);
    case Type::f64: return use(library().f64, alpha.real, beta.real);
    default:
      return use(library().f32, static_cast<float>(alpha.real), static_cast<float>(beta.real));
  }
}

constexpr std::int64_t run_columns = 512;

// x and y are columns.
void gemv_at_once(Scalar alpha, const View& a, const View& x, Scalar beta, const View& y) {
  // Some releases scale y even by 0, and so keep a NaN that it held.
  const std::int64_t together = y.row_stride == 1 ? y.rows : 1;
  for (std::int64_t i = 0; beta == 0 && i < y.rows; i += together) {
    std::memset(y.address(i, 0), 0, together * size_of(y.type));
  }
  const Layout in_a = layout_of(a);
  const View stored = row_major_ld(a) != 0 ? a : a.transposed();
  const auto step = [](const View& column) {
    return column.rows == 1 ? 1 : static_cast<int>(column.row_stride);
  };
  with_routines(y.type, alpha, beta == 0 ? 1 : beta, [&](auto& routines, auto first, auto second) {
    routines.gemv(row_major, in_a.trans, static_cast<int>(stored.rows),
                  static_cast<int>(stored.cols), first, a.data, in_a.ld, x.data, step(x), second,
                  y.data, step(y));
  });
}

// OpenBLAS adds each stored column straight to y, so that a long sum would lose many more digits
// than gemm's. Here, as there, runs of columns are summed apart.
void gemv_by_columns(Scalar alpha, const View& a, const View& x, Scalar beta, const View& y,
                     void* room) {
  const View sums = View::row_major(room, y.type, y.rows, 1, 1);
  std::complex<double> stored_one;
  const View one = View::row_major(&stored_one, y.type, 1, 1, 1);
  double unit = 1;
  convert(one, View::row_major(&unit, Type::f64, 1, 1, 1));
  for (std::int64_t col = 0; col < a.cols; col += run_columns) {
    const std::int64_t width = std::min(run_columns, a.cols - col);
    gemv_at_once(alpha, a.block(0, col, a.rows, width), x.block(col, 0, width, 1), 0, sums);
    gemv_at_once(1, sums, one, col == 0 ? beta : 1, y);
  }
}

// A small matrix, as a streamed panel is, goes in parts that OpenBLAS leaves to one thread. Its
// other threads would save little, and then spin on cores that the readers need.
void gemv(Scalar alpha, const View& a, const View& x, Scalar beta, const View& y) {
  constexpr std::int64_t small_entries = 1 << 22;
  constexpr std::int64_t part_entries = 1 << 18;
  alignas(64) std::array<std::byte, 64 << 10> room;
  const bool by_rows = row_major_ld(a) != 0;
  std::int64_t height = by_rows ? a.rows : std::ssize(room) / size_of(y.type);
  if (a.rows * a.cols <= small_entries) {
    height =
        std::min(height, ceil_div(part_entries, by_rows ? a.cols : std::min(a.cols, run_columns)));
  }
  for (std::int64_t row = 0; row < a.rows; row += height) {
    const View part = a.block(row, 0, std::min(height, a.rows - row), a.cols);
    const View result = y.block(row, 0, part.rows, 1);
    by_rows ? gemv_at_once(alpha, part, x, beta, result)
            : gemv_by_columns(alpha, part, x, beta, result, room.data());
  }
}

}  // namespace

int thread_count() { return library().thread_count(); }

bool can_address(const View& view) { return layout_of(view).ld != 0; }

void gemm(Scalar alpha, const View& a, const View& b, Scalar beta, const View& c) {
  // gemv cannot conjugate its vector.
  if (c.cols == 1 && !b.conjugate) return gemv(alpha, a, b, beta, c);
  if (c.rows == 1 && !a.conjugate) {
    return gemv(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  }
  // The result takes no transpose flag, so a column-major one swaps the operands.
  if (row_major_ld(c) == 0)
    return gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  const Layout in_a = layout_of(a);
  const Layout in_b = layout_of(b);
  with_routines(c.type, alpha, beta, [&](auto& routines, auto first, auto second) {
    routines.gemm(row_major, in_a.trans, in_b.trans, static_cast<int>(c.rows),
                  static_cast<int>(c.cols), static_cast<int>(a.cols), first, a.data, in_a.ld,
                  b.data, in_b.ld, second, c.data, layout_of(c).ld);
  });
}

void syrk(Triangle triangle, Scalar alpha, const View& a, Scalar beta, const View& c) {
  const bool is_upper = (triangle == Triangle::upper) == (row_major_ld(c) != 0);
  const Layout in_a = layout_of(a);
  with_routines(c.type, alpha, beta, [&](auto& routines, auto first, auto second) {
    routines.syrk(row_major, is_upper ? upper : lower, in_a.trans, static_cast<int>(c.rows),
                  static_cast<int>(a.cols), first, a.data, in_a.ld, second, c.data,
                  layout_of(c).ld);
  });
}

}  // namespace mm::openblas
