// The thread pool of R's BLAS, where it has one that can be controlled (OpenBLAS, MKL, FlexiBLAS).
#pragma once

#include <string>

namespace warpbio {

// The BLAS's own description of itself; empty if it offers none.
std::string blas_description();

// 0 if unknown.
int blas_threads();

// Sets the BLAS's threads for a scope. Its pool competes with OpenMP's even when they take turns,
// so either call it from one thread with all threads, or from a parallel loop with one.
class BlasThreads {
 public:
  explicit BlasThreads(int threads);
  ~BlasThreads();
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;

 private:
  int before_;
};

}  // namespace warpbio
