// Multiplies a matrix by its own transpose, on the CPU. For a GPU, use Context::gpu(0) and pointers
// to its memory.
#include <matmill/matmill.hpp>

#include <iostream>
#include <vector>

int main() {
  const std::vector<float> a{1, 2, 3, 4, 5, 6};
  std::vector<float> c(4);
  try {
    const auto context = matmill::Context::cpu();
    const auto view = matmill::row_major(a.data(), 2, 3);
    matmill::gemm(context, view, view.transposed(), matmill::row_major(c.data(), 2, 2),
                  {.alpha = 2});
  } catch (const matmill::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  std::cout << c[0] << ' ' << c[1] << '\n' << c[2] << ' ' << c[3] << '\n';
}
