#include "cpu/onednn.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <memory>
#include <string_view>

#include "core/clones.hpp"
#include "cpu/openblas.hpp"
#include "cpu/share.hpp"

namespace mm::onednn {
namespace {

// The C interface of version 3. A status of 0 is success.
using Handle = void*;
using Dims = std::array<std::int64_t, 12>;
using Destroy = int (*)(Handle);

struct Argument {
  int role;
  Handle memory;
};

constexpr std::array roles{1, 33, 17};  // The source, the weights and the destination.
constexpr int cpu_engine = 1;
constexpr unsigned in_order = 1;
constexpr int implementation_name = 8;

// Without these, oneDNN's sums of i8 saturate, and its bf16 is slower than f32.
constexpr unsigned avx2_vnni = 0xf;
constexpr unsigned avx512_vnni = 0x67;
constexpr unsigned avx512_bf16 = 0xe7;

constexpr int bf16_code = 2;
constexpr int f32_code = 3;

// A view as BLAS would take it.
struct Lines {
  bool by_rows;
  std::int64_t stride;

  explicit Lines(const View& view)
      : by_rows(view.cols == 1 ||
                (view.col_stride == 1 && (view.rows == 1 || view.row_stride >= view.cols))),
        stride(!by_rows         ? view.col_stride
               : view.rows == 1 ? view.cols
                                : view.row_stride) {}
};

struct Library {
  void* handle;
  bool whole = handle != nullptr;

  // It takes the type of the pointer that it is assigned to.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol optional(const char* name) const {
    return {handle != nullptr ? dlsym(handle, name) : nullptr};
  }
  Symbol required(const char* name) {
    const Symbol symbol = optional(name);
    whole = whole && symbol.address != nullptr;
    return symbol;
  }

  unsigned (*instructions)() = required("dnnl_get_effective_cpu_isa");
  int (*make_engine)(Handle*, int kind, std::size_t index) = required("dnnl_engine_create");
  int (*make_stream)(Handle*, Handle engine, unsigned flags) = required("dnnl_stream_create");
  int (*describe)(Handle*, int axes, const Dims* sizes, int type,
                  const Dims* strides) = required("dnnl_memory_desc_create_with_strides");
  int (*make_memory)(Handle*, Handle layout, Handle engine,
                     void* data) = required("dnnl_memory_create");
  int (*plan)(Handle*, Handle engine, Handle a, Handle b, Handle bias, Handle c,
              Handle attributes) = required("dnnl_matmul_primitive_desc_create");
  int (*query)(Handle plan, int what, int index,
               void* result) = required("dnnl_primitive_desc_query");
  int (*make_primitive)(Handle*, Handle plan) = required("dnnl_primitive_create");
  int (*execute)(Handle primitive, Handle stream, int count,
                 const Argument*) = required("dnnl_primitive_execute");
  int (*wait)(Handle stream) = required("dnnl_stream_wait");
  int (*gemm_i8)(char trans_a, char trans_b, char offsets, std::int64_t m, std::int64_t n,
                 std::int64_t k, float alpha, const void* a, std::int64_t lda, std::int8_t offset_a,
                 const void* b, std::int64_t ldb, std::int8_t offset_b, float beta, void* c,
                 std::int64_t ldc, const std::int32_t* offset_c) = required("dnnl_gemm_s8s8s32");
  Destroy destroy_stream = required("dnnl_stream_destroy");
  Destroy destroy_layout = required("dnnl_memory_desc_destroy");
  Destroy destroy_memory = required("dnnl_memory_destroy");
  Destroy destroy_plan = required("dnnl_primitive_desc_destroy");
  Destroy destroy_primitive = required("dnnl_primitive_destroy");

  // Of the OpenMP runtime that it links, if any.
  int (*openmp_threads)() = optional("omp_get_max_threads");
  void (*set_openmp_threads)(int) = optional("omp_set_num_threads");

  Handle engine = nullptr;
};

// The loader does not look in a conda environment, whose Python lies in its bin. That one's copy
// comes first, since packages there that are imported later would be given whichever is loaded.
void* open_library() {
  const auto open = [](const std::string& path) {
    return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  };
  if (const char* given = secure_getenv("MATMILL_ONEDNN"); given != nullptr && *given != '\0') {
    return std::string_view(given) == "off" ? nullptr : open(given);
  }
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  void* own = error || program.parent_path().filename() != "bin"
                  ? nullptr
                  : open(program.parent_path() / "../lib/libdnnl.so.3");
  return own != nullptr ? own : open("libdnnl.so.3");
}

// Never closed. OpenMP may bind the thread that loads it to one core, so that is not the caller's.
const Library& library() {
  static const Library loaded =
      std::async(std::launch::async, [] {
        Library found{open_library()};
        found.whole = found.whole && found.make_engine(&found.engine, cpu_engine, 0) == 0;
        return found;
      }).get();
  return loaded;
}

// Our own threads share a product, since those of GNU OpenMP would hang a child after a fork.
class WithoutOpenMp {
 public:
  WithoutOpenMp() {
    if (before_ > 1) library().set_openmp_threads(1);
  }
  WithoutOpenMp(const WithoutOpenMp&) = delete;
  WithoutOpenMp& operator=(const WithoutOpenMp&) = delete;
  ~WithoutOpenMp() {
    if (before_ > 1) library().set_openmp_threads(before_);
  }

 private:
  int before_ = library().openmp_threads != nullptr ? library().openmp_threads() : 1;
};

// Holds what create(&handle, arguments...) makes, which is nothing if that fails.
template <class Create, class... Arguments>
std::unique_ptr<void, Destroy> made(Destroy destroy, Create create, Arguments... arguments) {
  Handle handle = nullptr;
  return {create(&handle, arguments...) == 0 ? handle : nullptr, destroy};
}

// Not by the matmul primitive, which rounds its integer sums to f32.
bool multiply_i8(const View& dst, const View& a, const View& b) {
  const auto letter = [](const View& view) { return Lines(view).by_rows ? 'N' : 'T'; };
  const std::int32_t zero = 0;
  return library().gemm_i8(letter(a), letter(b), 'F', dst.rows, dst.cols, a.cols, 1, a.data,
                           Lines(a).stride, 0, b.data, Lines(b).stride, 0, 0, dst.data,
                           Lines(dst).stride, &zero) == 0;
}

// Tries sums that would saturate 16 bits on their way, and that no f32 holds.
bool is_exact() {
  constexpr std::int64_t side = 40;
  constexpr std::int64_t depth = 2001;
  const WithoutOpenMp alone;
  std::vector<std::int8_t> entries(side * depth, 127);
  for (const auto& [m, n] : {std::pair<int, int>{side, side}, {1, side}, {side, 1}}) {
    std::vector<std::int32_t> sums(static_cast<std::size_t>(m) * n);
    if (!multiply_i8(View::row_major(sums.data(), Type::i32, m, n, n),
                     View::row_major(entries.data(), Type::i8, m, depth, depth),
                     View::row_major(entries.data(), Type::i8, depth, n, n)) ||
        std::ranges::count(sums, depth * 127 * 127) != std::ssize(sums)) {
      return false;
    }
  }
  return true;
}

bool multiply_bf16(const View& dst, const View& a, const View& b) {
  const Library& dnnl = library();
  std::vector<std::unique_ptr<void, Destroy>> layouts;
  std::vector<std::unique_ptr<void, Destroy>> memories;
  std::vector<Argument> arguments;
  for (const View& view : {a, b, dst}) {
    const Dims sizes{view.rows, view.cols};
    const auto [by_rows, stride] = Lines(view);
    const Dims strides = by_rows ? Dims{stride, 1} : Dims{1, stride};
    layouts.push_back(made(dnnl.destroy_layout, dnnl.describe, 2, &sizes,
                           view.type == Type::f32 ? f32_code : bf16_code, &strides));
    if (!layouts.back()) return false;
    memories.push_back(
        made(dnnl.destroy_memory, dnnl.make_memory, layouts.back().get(), dnnl.engine, view.data));
    if (!memories.back()) return false;
    arguments.push_back({roles.at(arguments.size()), memories.back().get()});
  }
  const auto plan = made(dnnl.destroy_plan, dnnl.plan, dnnl.engine, layouts[0].get(),
                         layouts[1].get(), nullptr, layouts[2].get(), nullptr);
  const char* name = nullptr;
  if (!plan || dnnl.query(plan.get(), implementation_name, 0, static_cast<void*>(&name)) != 0 ||
      std::string_view(name).starts_with("ref")) {
    return false;
  }
  const auto primitive = made(dnnl.destroy_primitive, dnnl.make_primitive, plan.get());
  const auto stream = made(dnnl.destroy_stream, dnnl.make_stream, dnnl.engine, in_order);
  return primitive && stream &&
         dnnl.execute(primitive.get(), stream.get(), 3, arguments.data()) == 0 &&
         dnnl.wait(stream.get()) == 0;
}

// One less than the bits of the least magnitude but zero.
MM_CLONED std::uint16_t least_in(const std::uint16_t* line, std::int64_t length) {
  std::uint16_t least = UINT16_MAX;
  for (std::int64_t i = 0; i < length; ++i) {
    least = std::min(least, static_cast<std::uint16_t>((line[i] & 0x7fffU) - 1));
  }
  return least;
}

// The exponent field of the least magnitude but zero, in a matrix of bf16.
int least_exponent(const View& matrix) {
  const View lines = Lines(matrix).by_rows ? matrix : matrix.transposed();
  std::atomic<int> least = UINT16_MAX;
  share(0, lines.rows, lines.cols, [&](std::int64_t i) {
    const int own = least_in(static_cast<const std::uint16_t*>(lines.address(i, 0)), lines.cols);
    for (int seen = least; own < seen && !least.compare_exchange_weak(seen, own);) {
    }
  });
  return (least + 1) >> 7;
}

// The bf16 instructions take subnormals for zeros, and flush sums to zero. Neither can happen if
// no entry is subnormal, and the last bit of every term is at least the least normal f32.
bool stays_normal(const View& a, const View& b) {
  constexpr int last_bit = 127 + 7;  // An exponent field, less the exponent of the last bit.
  const int of_a = least_exponent(a);
  const int of_b = least_exponent(b);
  return of_a > 0 && of_b > 0 && of_a + of_b - 2 * last_bit >= -126;
}

}  // namespace

const char* unusable(Type type) {
  if (!library().whole) return "libdnnl.so.3 was not found";
  const auto has = [](unsigned set) { return (library().instructions() & set) == set; };
  if (type == Type::bf16) return has(avx512_bf16) ? nullptr : "this CPU has no bf16 instructions";
  if (!has(avx2_vnni) && !has(avx512_vnni)) return "this CPU has no VNNI instructions";
  static const bool exact = is_exact();
  return exact ? nullptr : "this oneDNN's sums of i8 are not exact";
}

const char* refusal(const Problem& problem) {
  if (problem.type() != Type::i8 && problem.type() != Type::bf16) return "it takes i8 and bf16";
  if (!openblas::can_address(problem.a) || !openblas::can_address(problem.b)) {
    return "it needs A and B each to have a stride of 1";
  }
  return unusable(problem.type());
}

bool multiply(const View& dst, const View& a, const View& b, const Needed& needed) {
  if (a.type == Type::bf16 && !stays_normal(a, b)) return false;
  // A part should be worth a thread, and those of a triangle small enough to leave most of it out.
  constexpr double least_terms = 0x1p24;
  constexpr std::int64_t multiple = 64;
  const std::int64_t threads = openblas::thread_count();
  const std::int64_t wanted =
      needed.triangle != Triangle::both ? std::max<std::int64_t>(64, 4 * threads)
      : std::has_single_bit(static_cast<std::uint64_t>(threads)) ? threads
                                                                 : 4 * threads;
  // oneDNN copies a part's rows of an i8 A, outside any budget.
  const std::int64_t most_rows =
      a.type == Type::i8 ? round_up((4 << 20) / a.cols, multiple) : dst.rows;
  std::int64_t height = std::min(dst.rows, most_rows);
  std::int64_t width = dst.cols;
  const auto parts = [&] { return ceil_div(dst.rows, height) * ceil_div(dst.cols, width); };
  while (parts() < wanted && std::max(height, width) > 2 * multiple &&
         static_cast<double>(height * width) * static_cast<double>(a.cols) > least_terms) {
    std::int64_t& longer = height > width ? height : width;
    longer = round_up(ceil_div(longer, 2), multiple);
  }

  std::atomic<bool> done = true;
  const Unbound unbound;
  run_parallel(parts(), threads, [&](Indices& indices) {
    const WithoutOpenMp alone;
    while (const std::optional<std::int64_t> index = indices.take()) {
      const std::int64_t row = *index / ceil_div(dst.cols, width) * height;
      const std::int64_t col = *index % ceil_div(dst.cols, width) * width;
      const View part =
          dst.block(row, col, std::min(height, dst.rows - row), std::min(width, dst.cols - col));
      if (!needed.meets(row, col, part.rows, part.cols)) continue;
      if (!(a.type == Type::i8 ? multiply_i8 : multiply_bf16)(
              part, a.block(row, 0, part.rows, a.cols), b.block(0, col, b.rows, part.cols))) {
        done = false;
        indices.stop();
      }
    }
  });
  return done;
}

}  // namespace mm::onednn
