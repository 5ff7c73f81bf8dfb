/* The trace of A times its transpose, where A is made on demand and the product is never stored. */
#include <matmill/matmill.h>

#include <stdio.h>

/* Entry (i, j) is 1 on and below the diagonal, and 0 above it. */
static int32_t read_triangle(const matmill_view* block, int64_t row, int64_t col, void* user) {
  (void)user;
  float* entries = (float*)block->data;
  for (int64_t i = 0; i < block->rows; ++i) {
    for (int64_t j = 0; j < block->cols; ++j) {
      entries[i * block->row_stride + j] = col + j <= row + i ? 1.0F : 0.0F;
    }
  }
  return 0;
}

static int32_t add_diagonal(const matmill_view* block, int64_t row, int64_t col, void* trace) {
  const float* entries = block->data;
  for (int64_t i = 0; i < block->rows; ++i) {
    const int64_t j = row + i - col;
    if (j >= 0 && j < block->cols) *(double*)trace += entries[i * block->row_stride + j];
  }
  return 0;
}

int main(void) {
  double trace = 0;
  const matmill_custom_source triangle = {
      .struct_size = sizeof triangle, .rows = 1000, .cols = 1000, .read = read_triangle};
  const matmill_custom_sink diagonal = {
      .struct_size = sizeof diagonal, .write = add_diagonal, .user = &trace};
  matmill_source* a = NULL;
  matmill_source* transposed = NULL;
  matmill_sink* c = NULL;
  const int failed =
      matmill_source_custom(&triangle, &a) || matmill_source_transpose(a, &transposed) ||
      matmill_sink_custom(&diagonal, &c) || matmill_multiply(a, transposed, c, NULL, NULL);
  if (failed) {
    fprintf(stderr, "%s\n", matmill_last_error());
  } else {
    printf("%.0f\n", trace);
  }
  matmill_source_destroy(a);
  matmill_source_destroy(transposed);
  matmill_sink_destroy(c);
  return failed;
}
