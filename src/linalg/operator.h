// Symmetric linear operators on an executor, and conjugate gradients.
#pragma once

#include <functional>

#include "linalg/executor.h"
#include "linalg/sparse_cholesky.h"

namespace warpbio::linalg {

class Operator {
 public:
  virtual ~Operator() = default;
  virtual std::size_t size() const = 0;
  // y = A x for each vector of a block. x and y are distinct, and in the executor's memory.
  virtual void apply(ConstMatrix x, Matrix y) const = 0;
};

// Solves with I - N, for a strictly lower triangular N whose rows come in levels: a row refers only
// to earlier levels, so all rows of a level are solved at once.
class LevelTriangle {
 public:
  LevelTriangle(const Executor& executor, SparseRows n, std::vector<std::size_t> level_starts);
  void solve(Matrix x) const;
  void solve_transposed(Matrix x) const;

 private:
  SparsePointer upper_, lower_;
  std::vector<std::size_t> level_starts_;
};

// The inverse of a sparse positive definite matrix, through its Cholesky factor. `name` is for the
// error if it is not.
std::unique_ptr<Operator> sparse_inverse(const Executor& executor, const Factoriser& factoriser,
                                         const SparseRows& matrix, const char* name);

// A system A x = b with a preconditioner M, for vectors of one row.
struct LinearSystem {
  // z = inverse(M) r.
  std::function<void(ConstMatrix r, Matrix z)> precondition;
  // y = A p. It also gets M p, which conjugate gradients know for free, so that A may contain an M
  // that is given only by its inverse.
  std::function<void(ConstMatrix p, ConstMatrix m_p, Matrix y)> multiply;
};

// Preconditioned conjugate gradients from x = 0, until the residual's norm under inverse(M) is
// `tolerance` times that of b. Returns the number of iterations.
int conjugate_gradients(const Executor& executor, const LinearSystem& system, ConstMatrix b,
                        double tolerance, Matrix x);

}  // namespace warpbio::linalg
