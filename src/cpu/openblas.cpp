#include "cpu/openblas.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "core/error.hpp"

namespace mm::openblas {
namespace {

// CBLAS's constants.
constexpr int row_major = 101;
constexpr int as_stored = 111;
constexpr int transposed = 112;

template <class T>
using Gemm = void (*)(int order, int transa, int transb, int m, int n, int k, T alpha,
                      const void* a, int lda, const void* b, int ldb, T beta, void* c, int ldc);

struct Library {
  Gemm<float> sgemm;
  Gemm<double> dgemm;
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

// Never closed: its threads live as long as the process.
const Library& library() {
  static const Library loaded = [] {
    void* handle = dlopen(MATMILL_OPENBLAS, RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) handle = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) fail_to_load();
    return Library{symbol<Gemm<float>>(handle, "cblas_sgemm"),
                   symbol<Gemm<double>>(handle, "cblas_dgemm"),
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
  if (const std::int64_t ld = row_major_ld(view)) return {as_stored, static_cast<int>(ld)};
  return {transposed, static_cast<int>(row_major_ld(view.transposed()))};
}

template <class T>
void call(Gemm<T> function, double alpha, const View& a, const View& b, double beta,
          const View& c) {
  const Layout in_a = layout_of(a);
  const Layout in_b = layout_of(b);
  function(row_major, in_a.trans, in_b.trans, static_cast<int>(c.rows), static_cast<int>(c.cols),
           static_cast<int>(a.cols), static_cast<T>(alpha), a.data, in_a.ld, b.data, in_b.ld,
           static_cast<T>(beta), c.data, layout_of(c).ld);
}

}  // namespace

int thread_count() { return library().thread_count(); }

bool can_address(const View& view) { return layout_of(view).ld != 0; }

void gemm(double alpha, const View& a, const View& b, double beta, const View& c) {
  // The result takes no transpose flag, so a column-major one swaps the operands.
  if (row_major_ld(c) == 0) {
    gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  } else if (c.type == Type::f64) {
    call(library().dgemm, alpha, a, b, beta, c);
  } else {
    call(library().sgemm, alpha, a, b, beta, c);
  }
}

}  // namespace mm::openblas
