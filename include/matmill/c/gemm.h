/* C = alpha * A * B + beta * C on memory that one device can read. Include <matmill/matmill.h>. */
#ifndef MATMILL_C_GEMM_H
#define MATMILL_C_GEMM_H

#include <matmill/c/context.h>

typedef int32_t matmill_activation;
enum {
  MATMILL_ACTIVATION_NONE = 0,
  MATMILL_ACTIVATION_RELU = 1,      /* NaN stays NaN. */
  MATMILL_ACTIVATION_GELU = 2,      /* x * (1 + erf(x / sqrt(2))) / 2 */
  MATMILL_ACTIVATION_GELU_TANH = 3, /* x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2 */
  MATMILL_ACTIVATION_SILU = 4       /* x / (1 + exp(-x)) */
};

typedef int32_t matmill_triangle;
enum {
  MATMILL_TRIANGLE_BOTH = 0,
  MATMILL_TRIANGLE_LOWER = 1, /* The entries (i, j) with j <= i. */
  MATMILL_TRIANGLE_UPPER = 2  /* Those with j >= i. */
};

/* The side of a grouped product that its offsets divide. */
typedef int32_t matmill_group_axis;
enum {
  MATMILL_GROUP_AXIS_M = 0, /* B is a batch, and each group of A's rows meets its own matrix. */
  MATMILL_GROUP_AXIS_N = 1, /* A is a batch, and likewise for B's columns. */
  MATMILL_GROUP_AXIS_K = 2  /* C is a batch, and each matrix is the sum over one group of terms. */
};

/* Gives GPU memory that is aligned to 256 bytes, or NULL to be asked for less. It is called on the
 * calling thread, only if the product wants workspace, and not again once it has given some. The
 * caller frees the memory once the call has returned, in the order of the product's stream. */
typedef void* (*matmill_workspace_callback)(size_t bytes, void* user);

/* With every option, C = activation(alpha * scale_a * scale_b * (A * B) + beta * C + bias), entry
 * by entry. The bias and the scales are in the device's memory, and may be batches.
 *
 * For fp8, scale_a may also have a column for each 128 terms, and a row for each 128 rows. scale_b
 * is then like its transpose. */
typedef struct matmill_gemm_options {
  size_t struct_size;
  const matmill_scalar* alpha; /* Default 1. */
  const matmill_scalar* beta;  /* Default 0. */
  struct CUstream_st* stream;  /* Default: CUDA's legacy default stream. Unused on the CPU. */
  const char* kernel;          /* Forces a kernel by name. Default: the library chooses. */
  void* workspace;             /* The caller's own workspace. Default: the context's pool. */
  size_t workspace_bytes;
  const size_t* workspace_limit; /* Most bytes to use. Default: the pool gives what it can spare. */
  matmill_precision precision;
  int32_t reserved;            /* Must be 0. */
  const matmill_view* bias;    /* m x 1, 1 x n or 1 x 1. Of C's type, or f32 if that has 16 bits. */
  const matmill_view* scale_a; /* m x 1 or 1 x 1, f32. For 8-bit inputs and a floating-point C. */
  const matmill_view* scale_b; /* 1 x n or 1 x 1, likewise. */
  matmill_activation activation;       /* For a real C; for an integer one, only relu. */
  matmill_triangle triangle;           /* The rest of C is neither read nor written. */
  matmill_workspace_callback allocate; /* The caller's allocator, in place of the context's pool. */
  void* allocate_user;
  const matmill_view* addend; /* What beta multiplies, of C's shape and type. Default: C. */
  const void* device_alpha;   /* In place of alpha: one value of the type that sums are kept in,
                               * in the device's memory. Not for 8-bit inputs. */
  const void* device_beta;    /* Likewise for beta. */
  int64_t pointer_arrays;   /* 1 if the `data` of A, B, C and the addend are arrays in the device's
                             * memory, with a pointer to each matrix. Not for 8-bit inputs. */
  const double* time_limit; /* Refuses a method that is modelled to take more seconds on a GPU. */
  const matmill_view* offsets; /* Makes it a grouped product: a vector of i32 or i64 in the device's
                                * memory, with the end of each group. */
  matmill_group_axis group_axis;
  int32_t batch_invariant; /* 1 if a row of C is to have the same bits whatever the other rows are,
                            * and however many. */
} matmill_gemm_options;

/* What a call with the same arguments would do. */
typedef struct matmill_gemm_choice {
  size_t struct_size;
  const char* kernel; /* Valid while the context lives. */
  size_t workspace_bytes;
  double seconds;        /* As modelled for a GPU, and 0 on the CPU. */
  double cublas_seconds; /* The same for cuBLAS, at about the best rates that it reaches. */
} matmill_gemm_choice;

/* On a GPU this only enqueues work, and can be captured in a CUDA graph. On the CPU it blocks.
 * In all these calls, a NULL context means the calling thread's current GPU, and NULL options mean
 * the defaults. */
MATMILL_API matmill_status matmill_gemm(matmill_context* context, const matmill_view* a,
                                        const matmill_view* b, const matmill_view* c,
                                        const matmill_gemm_options* options);

/* The same in BLAS order, on column-major matrices. transa and transb are 'N', 'T' or 'C', in
 * either case. The alpha and beta in `options` are not used. */
MATMILL_API matmill_status matmill_gemm_blas(matmill_context* context, char transa, char transb,
                                             int64_t m, int64_t n, int64_t k, matmill_scalar alpha,
                                             const void* a, int64_t lda, const void* b, int64_t ldb,
                                             matmill_scalar beta, void* c, int64_t ldc,
                                             matmill_type input_type, matmill_type output_type,
                                             const matmill_gemm_options* options);

/* Checks the arguments and chooses a kernel, but runs nothing and reads no matrix. */
MATMILL_API matmill_status matmill_gemm_choose(matmill_context* context, const matmill_view* a,
                                               const matmill_view* b, const matmill_view* c,
                                               const matmill_gemm_options* options,
                                               matmill_gemm_choice* choice);

#endif
