/* Sources and sinks of the caller's own. Include <matmill/matmill.h>.
 *
 * A callback returns 0, or anything else to end the call with MATMILL_IO_ERROR. `user` must stay
 * valid while calls use the handle, or a transpose of it. */
#ifndef MATMILL_C_CUSTOM_H
#define MATMILL_C_CUSTOM_H

#include <matmill/c/multiply.h>

/* `block` is in RAM, is not empty, and lasts until the callback returns. Its first entry is
 * (row, col) of the matrix. Its col_stride is 1, or its row_stride if col_major was set. The
 * callback may run on any of the library's threads. */
typedef int32_t (*matmill_block_callback)(const matmill_view* block, int64_t row, int64_t col,
                                          void* user);

typedef struct matmill_custom_source {
  size_t struct_size;
  int64_t rows;
  int64_t cols;
  /* Fills a block, which has the source's type. An entry may be asked for many times, and must be
   * the same each time. */
  matmill_block_callback read;
  void* user;
  matmill_type type;  /* Default f32. */
  int32_t col_major;  /* Nonzero if it is faster to give columns than rows. */
  int64_t concurrent; /* Nonzero lets several threads call `read` at once. */
  /* Text that changes whenever the entries do. With it, a job on this source can be resumed. */
  const char* identity;
} matmill_custom_source;

MATMILL_API matmill_status matmill_source_custom(const matmill_custom_source* custom,
                                                 matmill_source** source);

typedef struct matmill_custom_sink {
  size_t struct_size;
  /* Is given each entry of the result once, in blocks of its type that come in any order. */
  matmill_block_callback write;
  void* user;
  /* These two may be NULL, and run on the thread that made the call: `begin` before any block, and
   * `finish` only if the whole result has been written, and has passed any verification. */
  int32_t (*begin)(int64_t rows, int64_t cols, matmill_type type, void* user);
  int32_t (*finish)(void* user);
  int32_t col_major;  /* Nonzero if it is faster to take columns than rows. */
  int32_t concurrent; /* Nonzero lets several threads call `write` at once. */
} matmill_custom_sink;

MATMILL_API matmill_status matmill_sink_custom(const matmill_custom_sink* custom,
                                               matmill_sink** sink);

#endif
