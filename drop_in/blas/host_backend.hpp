// The recursions' backend for matrices in RAM. Products go to matmill, and leaves to the Fortran
// routines of the library that would have had the whole call.
#pragma once

#include "drop_in/level3/factor.hpp"

namespace mm::blas {

class HostBackend {
 public:
  // `name` is the one that was called, and `next` what it means to the program.
  HostBackend(const char* name, const void* next, matmill_type type)
      : name_(name), next_(next), type_(type) {}

  // These find the leaves, and are false if the library lacks one. One comes before any work.
  bool finds(Structured::Kind kind);
  bool finds_cholesky();
  bool finds_lu(void* pivots);

  [[nodiscard]] bool gains(const Call& product) const;
  void multiply(const Call& product) const;
  void leaf(const Structured& call) const;

  [[nodiscard]] std::int64_t getrf(const Factored& matrix, std::int64_t m, std::int64_t n,
                                   std::int64_t first_pivot) const;
  [[nodiscard]] std::int64_t potrf(const Factored& matrix, Part part, std::int64_t order) const;
  void swap_rows(const Corner& matrix, std::int64_t cols, std::int64_t first, std::int64_t end,
                 bool backwards) const;
  void shift_pivots(std::int64_t first, std::int64_t end, std::int64_t by) const;

  // Writes an integer of the library's width.
  void set(void* integer, std::int64_t value) const;

 private:
  [[nodiscard]] void* find(const char* routine) const;

  const char* name_;
  const void* next_;
  matmill_type type_;
  void* structured_ = nullptr;
  void* factor_ = nullptr;
  void* laswp_ = nullptr;
  char* pivots_ = nullptr;
  std::int64_t integer_bytes_ = 4;
};

}  // namespace mm::blas
