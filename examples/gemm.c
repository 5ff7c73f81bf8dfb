/* A product in BLAS order, on the CPU. For a GPU, use matmill_context_create_gpu and pointers to
 * its memory. */
#include <matmill/matmill.h>

#include <stdio.h>

int main(void) {
  const double a[] = {1, 2, 3, 4, 5, 6}; /* 3 x 2, column-major */
  double c[4];
  const matmill_scalar alpha = {2, 0};
  const matmill_scalar beta = {0, 0};

  matmill_context* context = NULL;
  matmill_status status = matmill_context_create_cpu(&context);
  if (status == MATMILL_OK) {
    status = matmill_gemm_blas(context, 'T', 'N', 2, 2, 3, alpha, a, 3, a, 3, beta, c, 2,
                               MATMILL_F64, MATMILL_F64, NULL);
  }
  matmill_context_destroy(context);
  if (status != MATMILL_OK) {
    fprintf(stderr, "%s\n", matmill_last_error());
    return 1;
  }
  printf("%g %g\n%g %g\n", c[0], c[2], c[1], c[3]);
  return 0;
}
