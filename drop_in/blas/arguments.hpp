// From BLAS's arguments to a Call, and what BLAS does about bad ones.
#pragma once

#include <optional>

#include "drop_in/level3/structured.hpp"

namespace mm::blas {

// Each takes Fortran's letter, or CBLAS's constant.
Order order_of(int constant);
Op op_of(char letter);
Op op_of(int constant);
Part part_of(char letter);
Part part_of(int constant);
Side side_of(char letter);
Side side_of(int constant);
Diagonal diagonal_of(char letter);
Diagonal diagonal_of(int constant);

matmill_scalar scalar_at(const void* address, matmill_type type);

// Completes a Call that holds the arguments as the caller gave them. For syrk and herk, that has
// no `m` and no `b`.
Call normalized(Call call);

// The call by columns, or nothing if an argument is bad or unusual. The program's BLAS judges
// those.
std::optional<Structured> checked(Structured call, Order order);

// The position in Fortran's list of the first bad argument, or 0. A bad order is at -1.
int bad_argument(const Call& call);

// Tells the program's xerbla, or else stderr.
void report_bad_argument(const Call& call, int position);

}  // namespace mm::blas
