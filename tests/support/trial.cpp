#include "support/trial.hpp"

#include <cmath>
#include <ostream>

namespace matmill::test {

Case Case::with_normal_data() const {
  Case other = *this;
  other.fill_a = normal(1);
  other.fill_b = normal(2);
  other.fill_c = normal(3);
  other.sum_error = classical_error(types.in, shape.k);
  other.fits_tf32 = false;
  return other;
}

Case with_orders(Case spec, Index bits) {
  spec.a.order = bits % 2 == 0 ? Order::row_major : Order::col_major;
  spec.b.order = bits / 2 % 2 == 0 ? Order::row_major : Order::col_major;
  spec.c.order = bits / 4 % 2 == 0 ? Order::row_major : Order::col_major;
  return spec;
}

std::ostream& operator<<(std::ostream& out, const Case& spec) {
  const auto [m, n, k, batch] = spec.shape;
  return out << name(spec.types.in) << " to " << name(spec.types.out) << ", m " << m << ", n " << n
             << ", k " << k << ", batch " << batch << ", alpha " << spec.alpha << ", beta "
             << spec.beta << ", A (" << spec.a << (spec.single_a ? ", single" : "") << "), B ("
             << spec.b << (spec.single_b ? ", single" : "") << "), C (" << spec.c << ")";
}

Trial::Trial(Where where, Case given)
    : spec(std::move(given)),
      a(where, Role::input, spec.types.in,
        {spec.shape.m, spec.shape.k, spec.single_a ? 1 : spec.shape.batch}, spec.a, spec.fill_a),
      b(where, Role::input, spec.types.in,
        {spec.shape.k, spec.shape.n, spec.single_b ? 1 : spec.shape.batch}, spec.b, spec.fill_b),
      c(where, Role::output, spec.types.out, {spec.shape.m, spec.shape.n, spec.shape.batch}, spec.c,
        spec.beta == 0 ? constant(NAN) : spec.fill_c),
      checker(spec.types, spec.sum_error, spec.alpha, a.initial_values(), b.initial_values(),
              spec.beta, spec.beta == 0 ? Matrix() : c.initial_values(), spec.shape.batch) {}

testing::AssertionResult Trial::check() {
  Bytes image = c.current_image();
  if (image == passed_) return testing::AssertionSuccess();
  testing::AssertionResult verdict = checker(c.values(image));
  if (verdict) verdict = c.guards_intact(image);
  if (!verdict) return verdict << "\n  in " << spec;
  passed_ = std::move(image);
  return verdict;
}

}  // namespace matmill::test
