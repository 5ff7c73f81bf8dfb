/* Sinks for the result of top_k or a threshold. Include <matmill/matmill.h>.
 *
 * matmill_sink_create serves too, with a path that ends in .npz or .csv. */
#ifndef MATMILL_C_SELECT_H
#define MATMILL_C_SELECT_H

#include <matmill/c/multiply.h>

enum { MATMILL_MAX_TOP_K = 4096 };

/* Some selected entries, at least one. The arrays are in RAM, and last until the callback returns.
 */
typedef struct matmill_entries {
  size_t struct_size;
  int64_t count;
  const int64_t* rows; /* Zero-based, like `cols`. */
  const int64_t* cols;
  const void* values;
  matmill_type type; /* Of the values. */
  int32_t reserved;
} matmill_entries;

/* Runs on the thread that made the call. Nonzero ends that with MATMILL_IO_ERROR. */
typedef int32_t (*matmill_entries_callback)(const matmill_entries* entries, void* user);

/* Gives every entry to the callback, row after row. Within a row top_k's come best first, and a
 * threshold's from left to right. They come before any verification has ended. */
MATMILL_API matmill_status matmill_sink_entries(matmill_entries_callback callback, void* user,
                                                matmill_sink** sink);

/* As matmill_entries_callback. The text is whole lines of UTF-8, with no NUL at its end. */
typedef int32_t (*matmill_text_callback)(const char* text, size_t bytes, void* user);

/* Gives the callback, in parts, what a .csv file would hold. */
MATMILL_API matmill_status matmill_sink_csv(matmill_text_callback callback, void* user,
                                            matmill_sink** sink);

/* Two matrices of m x top_k, both in RAM or both in one GPU's memory; `indices` is i64. A row with
 * too few entries ends in indices of -1, and values of NaN or the integer 0. */
MATMILL_API matmill_status matmill_sink_top_k(const matmill_view* values,
                                              const matmill_view* indices, matmill_sink** sink);

#endif
