/* The C interface from C99, with structs of earlier and later releases. */
#include <matmill/matmill.h>

#include <stdio.h>
#include <string.h>

static int failures = 0;

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  printf("line %d: expected %s; the last error is \"%s\"\n", line, text, matmill_last_error());
  ++failures;
}
#define EXPECT(condition) expect(condition, #condition, __LINE__)

static int refused(matmill_status status, matmill_status expected, const char* text) {
  return status == expected && strstr(matmill_last_error(), text) != NULL;
}

static const double numbers[3] = {1, 2, 3};
static double result;
static const matmill_scalar two = {2, 0};
static const matmill_view a = {sizeof a, numbers, MATMILL_F64, 0, 1, 3, 0, 1, 0, 0};
static const matmill_view b = {sizeof b, numbers, MATMILL_F64, 0, 3, 1, 1, 0, 0, 0};
static const matmill_view c = {sizeof c, &result, MATMILL_F64, 0, 1, 1, 0, 0, 0, 0};

static void test_rules(void) {
  const matmill_scalar one = {1, 0};
  const matmill_scalar half = {0.5, 0};
  const int64_t k = MATMILL_MAX_I32_K;
  uint64_t bytes = 0;
  EXPECT(matmill_common_type(MATMILL_F16, MATMILL_BF16) == MATMILL_F32);
  EXPECT(matmill_common_type(MATMILL_I32, MATMILL_I32) == MATMILL_F64);
  EXPECT(matmill_common_type(MATMILL_F16, 99) == 0);
  EXPECT(matmill_result_type(MATMILL_E4M3, k, one, one, 0) == MATMILL_BF16);
  EXPECT(matmill_result_type(MATMILL_I8, k, one, one, 0) == MATMILL_I32);
  EXPECT(matmill_result_type(MATMILL_I8, k + 1, one, one, 0) == MATMILL_I64);
  EXPECT(matmill_result_type(MATMILL_I8, 1, one, one, MATMILL_I8) == MATMILL_I64);
  EXPECT(matmill_result_type(MATMILL_I8, 1, one, one, MATMILL_F16) == MATMILL_F32);
  EXPECT(matmill_result_type(MATMILL_I8, 1, half, one, 0) == MATMILL_F32);
  EXPECT(matmill_compute_type(MATMILL_I8, MATMILL_I32) == MATMILL_I32);
  EXPECT(matmill_compute_type(MATMILL_I8, MATMILL_F16) == MATMILL_F32);
  EXPECT(matmill_gemm_supports(MATMILL_F16, MATMILL_F32));
  EXPECT(!matmill_gemm_supports(MATMILL_F32, MATMILL_F16));
  EXPECT(!matmill_gemm_supports(MATMILL_I64, MATMILL_I64));
  EXPECT(matmill_parse_size("1.5 gib", "room", &bytes) == MATMILL_OK && bytes == 1610612736);
  EXPECT(
      refused(matmill_parse_size("3G", "room", &bytes), MATMILL_INVALID_ARGUMENT, "room is '3G'"));
  EXPECT(refused(matmill_parse_size("-1", "room", &bytes), MATMILL_INVALID_ARGUMENT, "1 byte"));
  EXPECT(refused(matmill_parse_size(NULL, "room", &bytes), MATMILL_INVALID_ARGUMENT, "null"));
}

static void test_defaults(matmill_context* cpu) {
  const matmill_gemm_options unset = {.struct_size = sizeof unset};
  matmill_view none = c;
  result = 5;
  EXPECT(matmill_gemm(cpu, &a, &b, &c, NULL) == MATMILL_OK && result == 14);
  result = 5;
  EXPECT(matmill_gemm(cpu, &a, &b, &c, &unset) == MATMILL_OK && result == 14);
  EXPECT(matmill_gemm_blas(cpu, 't', 'n', 1, 1, 3, two, numbers, 3, numbers, 3, two, &result, 1,
                           MATMILL_F64, MATMILL_F64, NULL) == MATMILL_OK &&
         result == 56);
  none.batch = MATMILL_EMPTY_BATCH;
  EXPECT(matmill_gemm(cpu, &a, &b, &none, NULL) == MATMILL_OK && result == 56);
}

/* What lies past an earlier release's struct is neither read nor written. */
static void test_smaller_structs(matmill_context* cpu) {
  const matmill_gemm_options options = {
      .struct_size = offsetof(matmill_gemm_options, beta), .alpha = &two, .beta = &two};
  matmill_gemm_choice choice = {offsetof(matmill_gemm_choice, workspace_bytes), NULL, 77, 0, 0};
  matmill_view early = a;
  early.struct_size = offsetof(matmill_view, batch);
  early.batch = -1;
  result = 5;
  EXPECT(matmill_gemm(cpu, &early, &b, &c, &options) == MATMILL_OK && result == 28);
  EXPECT(matmill_gemm_choose(cpu, &a, &b, &c, NULL, &choice) == MATMILL_OK);
  EXPECT(choice.kernel != NULL && choice.workspace_bytes == 77);
}

/* A later release's field is harmless while it is unset, and is never silently ignored. */
static void test_larger_structs(matmill_context* cpu) {
  struct {
    matmill_gemm_options known;
    int64_t later;
  } options = {{.struct_size = sizeof options, .alpha = &two}, 0};
  struct {
    matmill_device_info known;
    int64_t later;
  } info = {{.struct_size = sizeof info}, 0};
  result = 5;
  EXPECT(matmill_gemm(cpu, &a, &b, &c, &options.known) == MATMILL_OK && result == 28);
  options.later = 1;
  EXPECT(refused(matmill_gemm(cpu, &a, &b, &c, &options.known), MATMILL_UNSUPPORTED, "a field"));
  options.later = 0;
  options.known.reserved = 1;
  EXPECT(refused(matmill_gemm(cpu, &a, &b, &c, &options.known), MATMILL_UNSUPPORTED, "a field"));
  EXPECT(matmill_context_device(cpu, &info.known) == MATMILL_OK);
  EXPECT(info.known.gpu == -1 && info.known.struct_size == sizeof info && info.later == 0);
}

static void test_bias(matmill_context* cpu) {
  matmill_view bias = {
      offsetof(matmill_view, row_stride), &numbers[2], MATMILL_F64, 0, 1, 1, 0, 0, 7, 0};
  const matmill_gemm_options options = {
      .struct_size = sizeof options, .bias = &bias, .activation = MATMILL_ACTIVATION_RELU};
  EXPECT(matmill_gemm(cpu, &a, &b, &c, &options) == MATMILL_OK && result == 17);
  bias.struct_size = 0;
  EXPECT(refused(matmill_gemm(cpu, &a, &b, &c, &options), MATMILL_INVALID_ARGUMENT, "of the bias"));
}

static void test_mistakes(matmill_context* cpu) {
  const matmill_status invalid = MATMILL_INVALID_ARGUMENT;
  matmill_kernel_info kernel = {.struct_size = sizeof kernel};
  matmill_view unsized = b;
  unsized.struct_size = 0;
  EXPECT(refused(matmill_gemm(cpu, &a, &unsized, &c, NULL), invalid, "struct_size of B is 0"));
  EXPECT(refused(matmill_gemm(cpu, &a, &b, NULL, NULL), invalid, "C is a null pointer"));
  EXPECT(refused(matmill_gemm_choose(cpu, &a, &b, &c, NULL, NULL), invalid, "choice is a null"));
  EXPECT(refused(matmill_context_kernel(cpu, -1, &kernel), invalid, "no kernel -1"));
  EXPECT(refused(matmill_context_create_cpu(NULL), invalid, "context is a null pointer"));
  EXPECT(refused(matmill_gpu_count(NULL), invalid, "count is a null pointer"));
}

static void test_names(void) {
  EXPECT(strcmp(matmill_version(), MATMILL_EXPECTED_VERSION) == 0);
  EXPECT(strcmp(matmill_type_name(MATMILL_BF16), "bf16") == 0);
  EXPECT(matmill_type_size(MATMILL_BF16) == 2 && matmill_type_size(MATMILL_C128) == 16);
  EXPECT(matmill_type_name(99) == NULL && matmill_type_size(MATMILL_TYPE_DEFAULT) == 0);
}

int main(void) {
  matmill_context* cpu = NULL;
  EXPECT(matmill_context_create_cpu(&cpu) == MATMILL_OK);
  test_rules();
  test_defaults(cpu);
  test_smaller_structs(cpu);
  test_larger_structs(cpu);
  test_bias(cpu);
  test_mistakes(cpu);
  test_names();
  matmill_context_destroy(cpu);
  matmill_context_destroy(NULL);
  return failures != 0;
}
