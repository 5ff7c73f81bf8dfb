#include "dispatch/choices.hpp"

#include <array>
#include <cstdlib>
#include <string_view>
#include <unordered_map>

#include "core/standard_streams.hpp"

namespace mm {
namespace {

constexpr std::size_t most_remembered = 512;

// All that an offer may depend on.
using Key = std::array<std::int64_t, 7 * 7 + 7>;

Key key_of(const Problem& problem, const Gpu& gpu, const Request& request) {
  Key key{};
  auto* next = key.begin();
  const auto pack = [](std::initializer_list<std::int64_t> bytes) {
    std::int64_t word = 0;
    for (const std::int64_t byte : bytes) word = word * 256 + byte;
    return word;
  };
  const Epilogue& epilogue = problem.epilogue;
  for (const View* view : {&problem.a, &problem.b, &problem.addend, &problem.dst, &epilogue.scale_a,
                           &epilogue.scale_b, &epilogue.bias}) {
    const auto alignment =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(view->data) % 256);
    const std::int64_t traits =
        pack({alignment, static_cast<std::int64_t>(view->type), view->conjugate,
              view->data == nullptr, view->data == problem.dst.data, view->data == problem.a.data});
    for (const std::int64_t word : {traits, view->rows, view->cols, view->row_stride,
                                    view->col_stride, view->batch, view->batch_stride}) {
      *next++ = word;
    }
  }
  const auto kind = [](const Scalar& x) {
    return x.imag != 0 ? 3 : x.real == 0 ? 0 : x.real == 1 ? 1 : 2;
  };
  *next++ =
      pack({kind(problem.alpha), kind(problem.beta), static_cast<std::int64_t>(problem.precision),
            problem.rounded_later, static_cast<std::int64_t>(epilogue.activation),
            static_cast<std::int64_t>(epilogue.triangle), gpu.index});
  *next++ = pack({static_cast<std::int64_t>(problem.needed.triangle), epilogue.filter != nullptr,
                  gpu.largest_cluster});
  *next++ = pack({problem.groups.any(), static_cast<std::int64_t>(problem.groups.along),
                  problem.blocks.any, problem.blocks.of_rows, problem.blocks.of_cols,
                  static_cast<std::int64_t>(problem.invariant)});
  *next++ = gpu.processors;
  *next++ = epilogue.diagonal;
  *next++ = problem.needed.diagonal;
  *next = static_cast<std::int64_t>(request.workspace_limit);
  return key;
}

struct Hash {
  std::size_t operator()(const Key& key) const {
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(key.data()), sizeof key});
  }
};

bool logs() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is read once, and matmill sets no variable.
  static const char* const setting = std::getenv("MATMILL_LOG");
  return setting != nullptr && std::string_view(setting) == "1";
}

// Before a program that lacks stderr can open a file of its own in its place.
[[gnu::constructor]] void start() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): logs() would settle it before the program could set it.
  if (std::getenv("MATMILL_LOG") != nullptr) reserve_standard_descriptors();
}

}  // namespace

Chosen recall_choice(const Problem& problem, const Gpu& gpu, const Request& request,
                     Operations kernels) {
  thread_local std::unordered_map<Key, Chosen, Hash> remembered;
  const Key key = key_of(problem, gpu, request);
  const bool free_choice = request.kernel == nullptr;
  if (const auto found = remembered.find(key); free_choice && found != remembered.end()) {
    return found->second;
  }
  Chosen chosen = choose_kernel(problem, gpu, request, kernels);
  if (logs()) print_to_stderr(explain_choice(chosen, problem, gpu, request, kernels).c_str());
  if (remembered.size() == most_remembered) remembered.clear();
  if (free_choice) remembered.emplace(key, chosen);
  return chosen;
}

}  // namespace mm
