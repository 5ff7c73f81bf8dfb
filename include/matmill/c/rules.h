/* The rules for types and sizes, for front ends that need an answer before they have a job.
 * Include <matmill/matmill.h>. Given a code that is no type, a rule for types answers 0. */
#ifndef MATMILL_C_RULES_H
#define MATMILL_C_RULES_H

#include <matmill/c/base.h>

/* The largest k for which an i32 holds every sum of products of i8. */
enum { MATMILL_MAX_I32_K = 131071 };

/* The type that matrices of these two types are multiplied in, unless another is asked for. */
MATMILL_API matmill_type matmill_common_type(matmill_type a, matmill_type b);

/* The default result of a product in `type` with this inner size. `addend` is the type of what beta
 * multiplies, or MATMILL_TYPE_DEFAULT if there is nothing. */
MATMILL_API matmill_type matmill_result_type(matmill_type type, int64_t k, matmill_scalar alpha,
                                             matmill_scalar beta, matmill_type addend);

/* The type in which alpha, beta and the addend are applied on the way to such a result. */
MATMILL_API matmill_type matmill_compute_type(matmill_type type, matmill_type result);

/* Nonzero if matmill_gemm gives this result from such inputs. */
MATMILL_API int32_t matmill_gemm_supports(matmill_type type, matmill_type result);

/* Reads a size such as "500MB", "1.5 GB" or "8GiB". A message calls it `name`. */
MATMILL_API matmill_status matmill_parse_size(const char* text, const char* name, uint64_t* bytes);

#endif
