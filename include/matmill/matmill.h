/* matmill's C interface, which is also its whole binary interface.
 *
 * Conventions:
 *  - A function that can fail returns a status; matmill_last_error() has the message.
 *  - A struct starts with its own size. Zero it, set struct_size, then set what you need: a field
 *    left at zero means the default. Later releases only append fields.
 *  - The library never exits, aborts or prints unasked.
 */
#ifndef MATMILL_MATMILL_H
#define MATMILL_MATMILL_H

#include <matmill/c/base.h>
#include <matmill/c/context.h>
#include <matmill/c/custom.h>
#include <matmill/c/gemm.h>
#include <matmill/c/multiply.h>
#include <matmill/c/rules.h>
#include <matmill/c/select.h>

#endif
