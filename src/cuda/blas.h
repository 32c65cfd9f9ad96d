// The cuBLAS and cuSOLVER calls that the package needs. Each library is loaded on first use.
#pragma once

#include <cstdint>

#include "cuda/buffer.h"

struct cublasContext;
struct cusolverDnContext;

namespace warpbio::cuda {

// A column-major operand on the card.
struct Operand {
  const double* data;
  std::size_t stride;
  bool transposed = false;
};

// Queues work in one stream. Streams that run at the same time need different `lane`s (0 or 1),
// since each lane has one set of handles and work space, kept for the life of the process.
class Blas {
 public:
  Blas(const Context& context, cudaStream_t stream, int lane = 0);

  // c = alpha a b + beta c, where c is m x n.
  void gemm(std::size_t m, std::size_t n, std::size_t k, double alpha, Operand a, Operand b,
            double beta, double* c, std::size_t stride) const;
  // The same with b = a', for the lower triangle.
  void syrk(std::size_t n, std::size_t k, double alpha, Operand a, double beta, double* c,
            std::size_t stride) const;
  // c = alpha a + beta b, where c is m x n.
  void add(std::size_t m, std::size_t n, double alpha, Operand a, double beta, Operand b, double* c,
           std::size_t stride) const;
  // c = a' b on the tensor cores. a is k x m, b is k x n, all are dense, and sizes are multiples
  // of 16.
  void gemm_int8(std::size_t m, std::size_t n, std::size_t k, const std::int8_t* a,
                 const std::int8_t* b, std::int32_t* c) const;
  // b = inverse(l) b, where both are n x n and l is lower triangular.
  void solve_lower(std::size_t n, Operand l, double* b, std::size_t stride) const;

  // The doubles of work space that cholesky() needs.
  std::size_t cholesky_work(std::size_t n, std::size_t stride) const;
  // Overwrites the lower triangle with its factor. `info`, on the card, becomes 0 or else the
  // position of the first pivot that was not positive, counted from 1.
  void cholesky(std::size_t n, double* a, std::size_t stride, const Buffer<double>& work,
                int* info) const;

 private:
  cusolverDnContext* solver() const;
  int device_, lane_;
  cudaStream_t stream_;
  cublasContext* blas_;
};

}  // namespace warpbio::cuda
