#include "cpu/parts.hpp"

namespace mm {

Problem Part::of(Problem whole) const {
  whole.groups = {};
  Problem part = whole.matrices(matrix, 1).block(row, col, rows, cols);
  const std::int64_t terms = end_k - first_k;
  part.a = part.a.block(0, terms > 0 ? first_k : 0, rows, terms);
  part.b = part.b.block(terms > 0 ? first_k : 0, 0, terms, cols);
  return terms > 0 ? part : part.unscaled();
}

void for_each_part(const Problem& problem, const std::function<void(const Part&)>& visit) {
  if (problem.dst.empty()) return;
  const Groups& groups = problem.groups;
  const std::int64_t length = groups.along == Along::m   ? problem.m()
                              : groups.along == Along::n ? problem.n()
                                                         : problem.k();
  const auto visit_range = [&](std::int64_t matrix, std::int64_t begin, std::int64_t end,
                               std::int64_t terms) {
    Part part{matrix, 0, problem.m(), 0, problem.n(), 0, terms};
    if (groups.are(Along::m)) std::tie(part.row, part.rows) = std::pair(begin, end - begin);
    if (groups.are(Along::n)) std::tie(part.col, part.cols) = std::pair(begin, end - begin);
    if (groups.are(Along::k)) std::tie(part.first_k, part.end_k) = std::pair(begin, end);
    if (part.rows > 0 && part.cols > 0) visit(part);
  };
  std::int64_t begin = 0;
  for (std::int64_t matrix = 0; matrix < problem.batch(); ++matrix) {
    const std::int64_t end = groups.any() ? groups.end(matrix, begin, length) : length;
    visit_range(matrix, begin, end, problem.k());
    begin = end;
  }
  if (!groups.are(Along::k) && begin < length) visit_range(problem.batch() - 1, begin, length, 0);
}

}  // namespace mm
