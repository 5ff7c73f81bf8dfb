/* Products of any size, on matrices anywhere, inside memory budgets. Include <matmill/matmill.h>.
 */
#ifndef MATMILL_C_MULTIPLY_H
#define MATMILL_C_MULTIPLY_H

#include <matmill/c/gemm.h>

/* A matrix that can be read block by block: a file, memory or a generator. A call that is given a
 * source does not need the handle once it has returned. */
typedef struct matmill_source matmill_source;

/* Where a result goes. Making one touches nothing; each call that is given it writes it anew. */
typedef struct matmill_sink matmill_sink;

typedef int32_t matmill_distribution;
enum { MATMILL_DISTRIBUTION_UNIFORM = 0, MATMILL_DISTRIBUTION_NORMAL = 1 };

typedef struct matmill_open_options {
  size_t struct_size;
  const uint64_t* seed; /* For a generated operand that names none. Default 1. */
  uint64_t host_memory; /* The budget of the job to come, since text is parsed as it is opened. */
} matmill_open_options;

typedef struct matmill_source_info {
  size_t struct_size;
  int64_t rows;
  int64_t cols;
  matmill_type type;
  int32_t col_major;       /* Nonzero if columns, not rows, are stored in one piece. */
  const char* description; /* Valid while the source lives. */
  int32_t axes;            /* 2; or 1 for a vector, which opens as a column; or 0 for one number. */
  int32_t integers;        /* Nonzero if integers or booleans are stored, even if `type` is f64. */
  const char* notes;       /* What the reader skipped or assumed, a line each. Valid as long. */
} matmill_source_info;

/* Opens an operand as the command line writes it: "a.npy", "a.npy:type=bf16", "normal:9x9:7". */
MATMILL_API matmill_status matmill_source_open(const char* operand,
                                               const matmill_open_options* options,
                                               matmill_source** source);

/* The rows of each shard in turn, as "rows:GLOB" joins files. None can be in memory. */
MATMILL_API matmill_status matmill_source_join(const matmill_source* const* shards, size_t count,
                                               matmill_source** joined);

/* One matrix in RAM or in a GPU's memory, which must outlive the source. */
MATMILL_API matmill_status matmill_source_memory(const matmill_view* view, matmill_source** source);

/* Uniform in [0, 1], or standard normal. An entry depends only on seed, row and column. */
MATMILL_API matmill_status matmill_source_generate(matmill_distribution distribution, int64_t rows,
                                                   int64_t cols, uint64_t seed,
                                                   matmill_source** source);

MATMILL_API matmill_status matmill_source_transpose(const matmill_source* source,
                                                    matmill_source** transposed);
/* The complex conjugate. A real matrix is its own. */
MATMILL_API matmill_status matmill_source_conjugate(const matmill_source* source,
                                                    matmill_source** conjugated);
/* The rows x cols entries from (row, col) on, which must lie inside the source. */
MATMILL_API matmill_status matmill_source_window(const matmill_source* source, int64_t row,
                                                 int64_t col, int64_t rows, int64_t cols,
                                                 matmill_source** window);
MATMILL_API matmill_status matmill_source_describe(const matmill_source* source,
                                                   matmill_source_info* info);

/* Gives the callback the label of each row (axis 0) or column (axis 1) in turn, as `bytes` of
 * UTF-8. A matrix without labels on that axis gives none. */
typedef void (*matmill_label_callback)(const char* label, size_t bytes, void* user);
MATMILL_API matmill_status matmill_source_labels(const matmill_source* source, int32_t axis,
                                                 matmill_label_callback callback, void* user);

/* The source with copies of these labels, in UTF-8, on one axis. With a count of 0 it has none. */
MATMILL_API matmill_status matmill_source_with_labels(const matmill_source* source, int32_t axis,
                                                      const char* const* labels, size_t count,
                                                      matmill_source** labelled);

MATMILL_API void matmill_source_destroy(matmill_source* source);

/* A file, in the format that its extension names. It appears under that name only when whole.
 * matmill_multiply continues what an interrupted call of the same job left of it. */
MATMILL_API matmill_status matmill_sink_create(const char* path, matmill_sink** sink);

/* One matrix in RAM or in a GPU's memory. Its contents are unspecified after a failed call. */
MATMILL_API matmill_status matmill_sink_memory(const matmill_view* view, matmill_sink** sink);

/* Keeps nothing but the sum of each block. */
typedef struct matmill_block_sum {
  size_t struct_size;
  int64_t row;
  int64_t col;
  int64_t rows;
  int64_t cols;
  matmill_scalar sum;
} matmill_block_sum;
typedef void (*matmill_block_sum_callback)(const matmill_block_sum* block, void* user);
MATMILL_API matmill_status matmill_sink_checksum(matmill_block_sum_callback callback, void* user,
                                                 matmill_sink** sink);

MATMILL_API void matmill_sink_destroy(matmill_sink* sink);

typedef struct matmill_progress {
  size_t struct_size;
  double fraction;   /* Of the whole job, resumed blocks included, from 0 to 1. */
  double seconds;    /* Since the call began. */
  double operations; /* Two for each real multiply-add that this call has done. */
} matmill_progress;

/* Called often, on the thread that made the call. Nonzero cancels, with MATMILL_CANCELLED. */
typedef int32_t (*matmill_progress_callback)(const matmill_progress* progress, void* user);

/* What is done to each row of A and each column of B before they are multiplied. */
typedef int32_t matmill_normalize;
enum {
  MATMILL_NORMALIZE_NONE = 0,
  MATMILL_NORMALIZE_CENTER = 1,     /* Its mean is subtracted. */
  MATMILL_NORMALIZE_COSINE = 2,     /* It is divided by its length. */
  MATMILL_NORMALIZE_CORRELATION = 3 /* Both, in that order. */
};

/* What stands for the product of a row of A and a column of B. With a distance, top_k keeps the
 * least entries, and threshold those at or below it. */
typedef int64_t matmill_metric;
enum {
  MATMILL_METRIC_NONE = 0,
  MATMILL_METRIC_EUCLIDEAN = 1,  /* The length of their difference. */
  MATMILL_METRIC_SQEUCLIDEAN = 2 /* Its square. */
};

typedef struct matmill_multiply_options {
  size_t struct_size;
  const matmill_scalar* alpha; /* Default 1. */
  const matmill_scalar* beta;  /* Default 1 with `add`, else 0. */
  const matmill_source* add;   /* What beta multiplies. Default: a memory sink's own contents. */
  matmill_type type;           /* Converts A and B. Default: the narrowest that holds both. */
  matmill_type out_type;       /* Default: a memory sink's type, else the usual one for `type`. */
  matmill_precision precision;
  int32_t verify;       /* Nonzero checks the result as it is produced. */
  const char* device;   /* "auto" (the default), "cpu", "all", or GPUs' indices: "0" or "0,1". */
  uint64_t gpu_memory;  /* Most bytes to allocate on the GPU. Default: a share of what is free. */
  uint64_t host_memory; /* Most bytes of host buffers. Default: a share of what is free. */
  matmill_progress_callback progress;
  void* progress_user;
  int64_t from_scratch; /* Nonzero discards an unfinished output file instead of continuing it. */
  matmill_normalize normalize;
  int32_t standardize_features; /* Nonzero gives each column of gram's A mean 0 and variance 1. */
  const double* missing;        /* The value, which may be NaN, of entries that are missing. */
  int64_t top_k;                /* Nonzero keeps only this many of each row's largest entries. */
  const double* threshold;      /* Keeps only the entries at or above this. */
  int64_t absolute;             /* Nonzero makes those two select by magnitude. */
  int64_t overwrite; /* Nonzero may replace a container that holds more than an earlier result. */
  int64_t labels;    /* Nonzero gives a .csv or .tsv the labels of A's rows and of B's columns. */
  int64_t kinship;   /* Nonzero makes gram give PLINK's relationship matrix of A's genotypes. */
  matmill_metric metric;
  int64_t enqueue;            /* Nonzero only enqueues, for matrices that are all on one GPU. */
  struct CUstream_st* stream; /* These three are for that, and mean what they do to matmill_gemm. */
  matmill_workspace_callback allocate;
  void* allocate_user;
} matmill_multiply_options;

/* Its strings are valid until the calling thread's next call that fills a report or a forecast. */
typedef struct matmill_report {
  size_t struct_size;
  int64_t m;
  int64_t n;
  int64_t k;
  matmill_type type;
  matmill_type out_type;
  const char* device;
  const char* device_reason; /* Why that device was used. */
  const char* kernel;        /* The one that did most of the work. */
  double seconds;
  int64_t blocks;
  int64_t blocks_resumed; /* Those of `blocks` that earlier calls had finished. */
  uint64_t uploaded_bytes;
  uint64_t gpu_bytes_peak;
  uint64_t host_bytes_peak;
  int64_t verified;        /* 1 if the result was checked and passed, else 0. */
  double detectable_error; /* The smallest error in any one entry that the check would catch. */
  const char* warnings;    /* Such as a row that has no correlation. Each line ends in a newline. */
  int64_t selected;        /* The entries that a threshold kept, or m * top_k; else 0. */
  int64_t overflowed;      /* The entries that are infinite though their inputs are finite. */
} matmill_report;

/* C = alpha * A * B + beta * add. Blocks until done, unless it is to enqueue. `options` and
 * `report` may be NULL. */
MATMILL_API matmill_status matmill_multiply(const matmill_source* a, const matmill_source* b,
                                            matmill_sink* c,
                                            const matmill_multiply_options* options,
                                            matmill_report* report);

/* The same, with A's conjugate transpose as B. The product takes half the work, and is exactly
 * symmetric, or Hermitian. */
MATMILL_API matmill_status matmill_gram(const matmill_source* a, matmill_sink* c,
                                        const matmill_multiply_options* options,
                                        matmill_report* report);

/* Fields that a report has too mean the same, and strings last as long. */
typedef struct matmill_forecast {
  size_t struct_size;
  int64_t m;
  int64_t n;
  int64_t k;
  matmill_type type;
  matmill_type out_type;
  const char* device;
  const char* device_reason;
  const char* kernel;
  int64_t block_rows; /* These three are smaller at the far edges. */
  int64_t block_cols;
  int64_t panel_depth;
  int64_t blocks;
  int64_t blocks_resumed;
  uint64_t read_bytes; /* From files. These four are estimates, for the blocks that are left. */
  uint64_t uploaded_bytes;
  uint64_t downloaded_bytes;
  uint64_t written_bytes;
  uint64_t gpu_bytes_peak;
  uint64_t host_bytes_peak;
  uint64_t disk_bytes;     /* Free space that the result's entries need. */
  double expected_seconds; /* From a rough model, and without verification. */
  const char* bound;       /* What takes longest: "compute", "input" or "output". */
} matmill_forecast;

/* Says what matmill_multiply would do with these arguments. It changes nothing. */
MATMILL_API matmill_status matmill_dry_run(const matmill_source* a, const matmill_source* b,
                                           const matmill_sink* c,
                                           const matmill_multiply_options* options,
                                           matmill_forecast* forecast);
MATMILL_API matmill_status matmill_dry_run_gram(const matmill_source* a, const matmill_sink* c,
                                                const matmill_multiply_options* options,
                                                matmill_forecast* forecast);

/* Checks that `c` is what matmill_multiply would give with these options, up to rounding. Returns
 * MATMILL_VERIFICATION_FAILED if it is not, with the place in the message. */
MATMILL_API matmill_status matmill_verify(const matmill_source* a, const matmill_source* b,
                                          const matmill_source* c,
                                          const matmill_multiply_options* options,
                                          matmill_report* report);
MATMILL_API matmill_status matmill_verify_gram(const matmill_source* a, const matmill_source* c,
                                               const matmill_multiply_options* options,
                                               matmill_report* report);

typedef struct matmill_convert_options {
  size_t struct_size;
  uint64_t host_memory;
  matmill_progress_callback progress;
  void* progress_user;
  matmill_type type;     /* Default: a memory sink's type, else the source's. */
  int32_t reserved;      /* Must be 0. */
  int64_t overwrite;     /* As for matmill_multiply. */
  const char** warnings; /* Unless NULL, is set to lines such as a report's, valid as long. */
} matmill_convert_options;

/* Copies a matrix, rounding each entry to nearest. An entry that an 8-bit, integer or real type
 * cannot hold is refused. */
MATMILL_API matmill_status matmill_convert(const matmill_source* from, matmill_sink* to,
                                           const matmill_convert_options* options);

#endif
