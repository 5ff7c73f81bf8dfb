// The guard decides on the GPU, so one captured graph must serve any data.
#include "algorithms/fixture.hpp"
#include "support/cuda.hpp"

namespace matmill::test {
namespace {

using Graph = Accuracy;

TEST_P(Graph, ReplaysFollowTheData) {
  const Shape shape = medium();
  const Trial& fixed = prepare(flawed(Flaw::none, shape, false));
  const Trial* one_piece = &prepare(tightened(from_families("halves", "counts", shape)));
  const Trial* scattered = &prepare(flawed(Flaw::scattered, shape, false));
  const Trial* block = &prepare(flawed(Flaw::block, shape, false));
  const Trial* everything = &prepare(flawed(Flaw::everything, shape, false));
  const auto stream = make_stream();

  // The limit cuts the product into panels.
  for (const std::size_t limit :
       {SIZE_MAX, tested_types().in == Type::f64 ? 6'000'000UL : 1'500'000UL}) {
    bool captured = false;
    const auto graph = capture(stream.get(), [&] {
      captured = launch(fixed, {.stream = stream.get(), .workspace_limit = limit});
    });
    if (!captured) continue;
    int replay = 0;
    for (const Trial* data :
         {&fixed, everything, &fixed, scattered, one_piece, block, scattered, &fixed}) {
      fixed.a.memory().write(data->a.initial_image());
      fixed.b.memory().write(data->b.initial_image());
      fixed.c.restore();
      cuda(cudaGraphLaunch(graph.get(), stream.get()));
      EXPECT_TRUE(data->checker(fixed.c.values(fixed.c.current_image())))
          << "in replay " << replay << " with a limit of " << limit;
      ++replay;
    }
  }
}

std::vector<Target> capturing_targets(std::string_view kernels) {
  std::vector<Target> targets = targets_with({kernels});
  std::erase_if(targets, [](const Target& target) { return target.where == Where::cpu; });
  return targets;
}

MATMILL_TEST_ON(Graph, capturing_targets("split-"));
MATMILL_TEST_IN_F64(Graph, capturing_targets("ozaki"));

}  // namespace
}  // namespace matmill::test
