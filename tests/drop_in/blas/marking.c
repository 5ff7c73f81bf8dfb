/* With MARK, a BLAS that writes that number to C. Without, a library that calls its BLAS. */
void dgemm_(const char* transa, const char* transb, const int* m, const int* n, const int* k,
            const double* alpha, const double* a, const int* lda, const double* b, const int* ldb,
            const double* beta, double* c, const int* ldc)
#ifdef MARK
{
  (void)transa, (void)transb, (void)m, (void)n, (void)k, (void)alpha, (void)a, (void)lda;
  (void)b, (void)ldb, (void)beta, (void)ldc;
  *c = MARK;
}
#else
    ;

int mark_of_blas(void) {
  const int one = 1;
  const double zero = 0;
  double c = 0;
  dgemm_("N", "N", &one, &one, &one, &zero, &zero, &one, &zero, &one, &zero, &c, &one);
  return (int)c;
}
#endif
