// What the tests of leaks and of a full card need to see and to do.
#ifdef __linux__
#include <malloc.h>
#endif

#include "bind.h"
#include "cuda/status.h"

using namespace warpbio;

// The bytes that malloc has handed out, or NA if the C library cannot say.
// [[Rcpp::export(rng = false)]]
double cpp_heap_bytes() {
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return NA_REAL;
#endif
}

// Gives malloc's free memory back to the system, so that the next peak shows in the process's size.
// [[Rcpp::export(rng = false)]]
void cpp_trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Holds all of the first card's memory but `spare` bytes, and returns what is free. Inf holds none.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cuda_occupy(double spare) {
  return bind::guarded([&] {
    cuda::activate(0);
    cuda::occupy_all_but(spare);
    return Rcpp::wrap(static_cast<double>(cuda::free_memory()));
  });
}
