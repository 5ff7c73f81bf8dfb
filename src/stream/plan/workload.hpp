// A product as the planner and the executor see it: how its matrices reach the device, and the
// traits that its plug-ins give it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stream/plugin.hpp"
#include "stream/product.hpp"

namespace mm {

// How a matrix's entries travel between their home and the device.
enum class Route {
  staged,     // Through host slots, moved by several threads.
  on_device,  // Generated there, or converted from or to the caller's memory there.
  in_place,   // Not at all: products read or write it where it lies.
};

struct Operand {
  Route route = Route::staged;
  bool column_major = false;
  double bytes_per_second = 1e10;
  double seconds_per_line = 0;  // For each jump, when only a part of every line is wanted.
  bool from_disk = false;       // The page cache cannot be counted on to hold it.
  bool packed = false;  // Its panels travel in Form::packed, and are unpacked on the device.
};

// Which blocks are formed and stored. With any but `all`, B is the conjugate transpose of A, blocks
// are square, and those below the diagonal are not formed.
enum class Blocks {
  all,
  upper,
  mirrored_sums,    // Each block above the diagonal gives its sums to the one that it faces,
  mirrored_result,  // or its result.
};

// A consumer that reduces blocks on the device, so that only what it makes of them takes the route
// of C, in pieces of i64. Blocks then go row by row, and one device forms a whole strip of them,
// unless the plan splits its strips.
struct Reduction {
  Type value_type = Type::f32;
  std::int64_t download_bytes = 0;  // For each row of C, as far as can be foreseen.
  std::int64_t file_bytes = 0;
  bool holds_block = true;  // Whether its transfer may still read the block.
};

struct Workload {
  Product product;
  std::vector<PluginPtr> plugins{};
  std::int64_t m = product.m();
  std::int64_t n = product.n();
  std::int64_t k = product.alpha == 0 ? 0 : product.k();

  Operand a{};
  Operand b{};
  Operand c{};
  std::optional<Operand> addend{};
  bool to_file = false;          // Finished blocks then outlast an interruption.
  bool shared = false;           // Between several devices.
  std::int64_t cache_bytes = 0;  // RAM for operands that are read from disk.
  bool folds = false;            // Whether a product skips a triangle that is not needed.
  bool tight_panels = false;  // Their lines are not padded, so that sources can fill them directly.

  // The traits.
  Blocks formed = Blocks::all;
  std::optional<Reduction> reduction{};
  std::optional<Type> transformed{};  // What a transform rewrites the panels as.
  bool scaled = false;          // A transform has a factor for each vector, which products apply.
  bool defers_scalars = false;  // An epilogue needs the sums without alpha and the addend.
  bool rough_sums = false;      // They need only be as accurate as a result of the inputs' type.
  bool in_place = false;        // Matrices in a GPU's memory are worth using where they lie.
  bool watched = false;         // The leader's writer must see every piece that comes to the host.
  bool enqueued = false;        // Nothing can be read back, so plug-ins have no findings.

  // If not null, a transform does all of each step, under this name. There are then no products and
  // no blocks of C, and a panel covers k.
  const char* fused_kernel = nullptr;

  // Another way to the same result, with such a transform. It has the identity of this one.
  std::shared_ptr<const Workload> fused{};
  bool prefers_fused = false;

  [[nodiscard]] bool upper() const { return formed != Blocks::all; }
  [[nodiscard]] bool mirrors() const { return upper() && formed != Blocks::upper; }
  [[nodiscard]] Type product_type() const { return transformed.value_or(product.type); }

  // Whether each row of A, or column of B, lies in one piece in the panels.
  [[nodiscard]] bool has_contiguous_vectors(Factor factor) const;

  [[nodiscard]] HostDemand host_demand() const;
};

// The device must be able to reach whatever operands are in a GPU's memory.
Workload make_workload(const Product& product, std::vector<PluginPtr> plugins, const SinkInfo& sink,
                       const DeviceInfo& device);

// If the files of A and B are larger than the host's budget, marks them as read from disk, with
// `cache_bytes` of RAM to spare it. An output file is then marked too, as it is if it alone is
// larger.
void allow_for_disk(Workload& work, std::int64_t host_budget, std::int64_t cache_bytes);

// Rates for all of the moving threads together.
inline constexpr Operand in_ram{.bytes_per_second = 28e9, .seconds_per_line = 2e-8};

// A vector is one long line, whichever order it claims.
Operand ordered(Operand operand, bool column_major, std::int64_t rows, std::int64_t cols);

// How an input gets to a device that does not use it in place.
Operand input_operand(const SourceInfo& source, bool on_gpu);

// A CPU device that works alone forms a result in RAM where it lies. Several could not: their
// blocks are made small enough to share by taking memory away. Nor does a job with an addend, which
// may be that memory, and would be lost to the first bad panel.
void allow_for_one_cpu(Workload& work, const SinkInfo& sink);

}  // namespace mm
