#include "bench/gemm/random_shapes.hpp"

#include "core/generator.hpp"

namespace mm::bench {
namespace {

// The random numbers of one shape. They use integers alone, since math libraries differ.
class Draws {
 public:
  Draws(std::uint64_t seed, std::int64_t shape)
      : seed_(seed), shape_(static_cast<std::uint32_t>(shape)) {}

  // The logarithm is uniform if the octave is, and the place x within it has a density of 1 / x.
  std::int64_t size() {
    for (;;) {
      const auto [octave, fraction, chance, spare] = next().value;
      const std::uint64_t x = (std::uint64_t{1} << 31U) | fraction >> 1U;  // 2^31 stands for 1.
      const auto drawn = static_cast<std::int64_t>(x >> (31 - octave % 16));
      if (chance * x < std::uint64_t{1} << 63U && drawn <= largest_random_size) return drawn;
    }
  }

  char one_of(std::string_view letters) { return letters[next().value[0] % letters.size()]; }

 private:
  Quad<std::uint32_t> next() { return philox({{calls_++, shape_, 0, 0}}, seed_); }

  std::uint64_t seed_;
  std::uint32_t shape_;
  std::uint32_t calls_ = 0;
};

Case draw(std::int64_t index, std::uint64_t seed, const std::string& type) {
  const bool aligned = index % 2 == 0;
  Case shape{aligned ? "aligned" : "drawn", type};
  const Type element = element_type(shape);
  Draws draws(seed, index);
  for (char& letter : shape.op) letter = draws.one_of(is_complex(element) ? "NTC" : "NT");
  do {
    for (std::int64_t* size : {&shape.m, &shape.n, &shape.k}) {
      *size = round_up(draws.size(), aligned ? 16 / size_of(element) : 1);
    }
  } while (bytes_of(describe(shape)) > most_random_bytes);
  return shape;
}

}  // namespace

std::vector<Case> random_shapes(std::int64_t count, std::uint64_t seed, const std::string& type) {
  std::vector<Case> shapes;
  shapes.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) shapes.push_back(draw(i, seed, type));
  return shapes;
}

}  // namespace mm::bench
