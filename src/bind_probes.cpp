// What the tests of leaks and of a full card need to see and to do.
#include "bind.h"
#include "core/system.h"
#include "cuda/status.h"

using namespace warpbio;

// The bytes that malloc has handed out, or NA if the C library cannot say.
// [[Rcpp::export(rng = false)]]
double cpp_heap_bytes() { return os::heap_bytes().value_or(NA_REAL); }

// Gives malloc's free memory back to the system, so that the next peak shows in the process's size.
// [[Rcpp::export(rng = false)]]
void cpp_trim_heap() { os::trim_heap(); }

// Holds all of the first card's memory but `spare` bytes, and returns what is free. Inf holds none.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cuda_occupy(double spare) {
  return bind::guarded([&] {
    cuda::activate(0);
    cuda::occupy_all_but(spare);
    return Rcpp::wrap(static_cast<double>(cuda::free_memory()));
  });
}
