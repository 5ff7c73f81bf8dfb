// The types and scalars of a job: what the caller asked for, and the defaults for the rest.
#pragma once

#include <matmill/c/multiply.h>

#include <optional>

#include "ops/job.hpp"

namespace mm {

// The types of a product and of its result, if the caller names none.
Type usual_input(Type a, Type b);
Type usual_output(Type type, std::int64_t k, double alpha, double beta, std::optional<Type> addend);

// What the job's A and B are converted to.
Type input_type(const Job& job, const matmill_multiply_options& options);

// Sets how the inputs are centred and scaled, given the job's type.
void set_normalization(Job& job, const matmill_multiply_options& options);

// The type that a stored result was rounded to, if it shows that.
std::optional<Type> rounded_type(const SourceInfo& result, Type input);

// Sets the rest, given the job's type, and as its addend whatever beta would multiply. `stored` is
// the output's type, if it has one already.
void set_arithmetic(Job& job, const matmill_multiply_options& options, std::optional<Type> stored);

// Whether the caller gave only integers, and named no type that rounds or wraps them.
bool expects_exact_result(const Job& job, const matmill_multiply_options& options);

// The type with this code, or `otherwise` if it is unset.
Type type_or(matmill_type code, Type otherwise, std::string_view name);

}  // namespace mm
