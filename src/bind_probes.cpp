// What the tests of leaks, of a full card and of "auto" need to see and to do.
#include "bind.h"
#include "core/system.h"
#include "cuda/dispatch.h"
#include "cuda/status.h"
#include "jit/device.h"
#include "linalg/blas.h"

using namespace warpbio;

// The bytes that malloc has handed out, or NA if the C library cannot say.
// [[Rcpp::export(rng = false)]]
double cpp_heap_bytes() { return os::heap_bytes().value_or(NA_REAL); }

// Gives malloc's free memory back to the system, so that the next peak shows in the process's size.
// [[Rcpp::export(rng = false)]]
void cpp_trim_heap() { os::trim_heap(); }

// The limits under a copy of the kernel's files, and with a BLAS that describes itself so.
// [[Rcpp::export(rng = false)]]
SEXP cpp_machine_limits(std::string root, std::string blas) {
  return Rcpp::List::create(Rcpp::Named("memory") = os::free_memory(root),
                            Rcpp::Named("cores") = os::core_limit(root).value_or(NA_INTEGER),
                            Rcpp::Named("blas_callers") = linalg::most_blas_callers(blas));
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

// Makes "auto" estimate with another machine, or with the real one again if `machine` is NULL.
// [[Rcpp::export(rng = false)]]
void cpp_assume_machine(Rcpp::Nullable<Rcpp::List> machine) {
  if (machine.isNull()) return assume_machine(std::nullopt);
  const Rcpp::List fields(machine);
  Machine assumed{{fields["threads"], parse_simd(fields["simd"])}, std::nullopt};
  if (fields.containsElementNamed("multiprocessors")) {
    assumed.card = Card{fields["multiprocessors"], fields["cores"], fields["gigahertz"],
                        fields["double_ratio"], fields["time_limit"]};
  }
  assume_machine(assumed);
}

// [[Rcpp::export(rng = false)]]
std::string cpp_last_preference() { return backend_name(last_preference()); }

// [[Rcpp::export(rng = false)]]
void cpp_assume_newest_architecture(int capability) {
  if constexpr (build::kCuda) jit::assume_newest_architecture(capability);
}
