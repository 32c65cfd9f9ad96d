// The memory and the few kernels that operators are made of, on the CPU or on the card. Code that
// is written against an Executor runs on either.
//
// A block of vectors is a matrix with a row for each vector, so that the values of one animal for
// several traits lie together.
#pragma once

#include <memory>

#include "cuda/dispatch.h"
#include "linalg/dense_matrix.h"
#include "linalg/inverse.h"
#include "linalg/sparse.h"
#include "linalg/tiles.h"

namespace warpbio::linalg {

// A matrix in an executor's memory, which it keeps alive.
template <class T>
struct Stored : View<T> {
  std::shared_ptr<const void> memory;
};
using Block = Stored<double>;
using ConstBlock = Stored<const double>;

// A sparse matrix in an executor's memory.
class StoredSparse {
 public:
  virtual ~StoredSparse() = default;

  // For each vector, y = alpha A x + beta y within some rows of A. x may be y, if none of those
  // rows reads another of them.
  virtual void multiply_rows(Range rows, double alpha, ConstMatrix x, double beta,
                             Matrix y) const = 0;
  void multiply(double alpha, ConstMatrix x, double beta, Matrix y) const {
    multiply_rows({0, y.columns}, alpha, x, beta, y);
  }
};
using SparsePointer = std::unique_ptr<const StoredSparse>;

enum class Use { plain, transposed };

// Wherever beta is 0, the result need not be initialised.
class Executor {
 public:
  explicit Executor(const Context& context) : context_(context) {}
  virtual ~Executor() = default;

  // Its back end is `cpu` or `cuda`.
  const Context& context() const { return context_; }
  bool on_card() const { return context_.backend == Backend::cuda; }

  // The bytes that the job was allowed when it began, or 0 if there is no limit.
  virtual std::size_t allowed_bytes() const { return context_.host_memory; }
  // The bytes that further blocks may take on the card.
  virtual double spare_bytes() const { return 0; }
  // Not initialised.
  virtual Block allocate(std::size_t rows, std::size_t columns) const = 0;
  virtual void upload(ConstMatrix host, Matrix to) const = 0;
  virtual void download(ConstMatrix from, Matrix host) const = 0;
  // Returns once all that was asked for is done.
  virtual void wait() const {}

  Block copy(ConstMatrix host) const;
  DenseMatrix to_host(ConstMatrix from) const;
  // The CPU does not copy it, so the host's matrix must outlive the result.
  ConstBlock borrow(ConstMatrix host) const;
  virtual SparsePointer store(SparseRows matrix) const = 0;

  // c = alpha a b + beta c.
  virtual void multiply(double alpha, ConstMatrix a, Use use_a, ConstMatrix b, Use use_b,
                        double beta, Matrix c) const = 0;
  // Adds a a' to the lower triangle of c.
  virtual void add_gram(ConstMatrix a, Matrix c) const = 0;
  // Replaces a symmetric matrix, of which it reads the lower triangle, with its whole inverse.
  virtual Elimination invert(Matrix x) const = 0;
  // y = alpha x + beta y.
  virtual void add(double alpha, ConstMatrix x, double beta, Matrix y) const = 0;
  virtual void fill(double value, Matrix x) const = 0;
  // Column j of y becomes factors[j] times that of x, which may be y.
  virtual void scale_columns(ConstMatrix x, const double* factors, Matrix y) const = 0;
  // Adds the dot product of the columns j of a and b to sums[j].
  virtual void add_column_dots(ConstMatrix a, ConstMatrix b, double* sums) const = 0;
  // The result does not depend on the number of threads.
  virtual double dot(const double* x, const double* y, std::size_t size) const = 0;

 private:
  Context context_;
};

// The card's if `backend` is `cuda`, and otherwise the CPU's.
std::unique_ptr<Executor> make_executor(const Context& context, Backend backend);
std::unique_ptr<Executor> make_cuda_executor(const Context& context);

// Chooses the back end for a whole job and runs `work` with a context that names it. Under "auto",
// a job that fails on the card is run again on the CPU.
void run_on_backend(const Context& context, const Cost& cost,
                    const std::function<void(const Context&)>& work);

// Work space that is kept between calls, since allocating on the card costs more than most kernels.
class Scratch {
 public:
  Matrix get(const Executor& executor, std::size_t rows, std::size_t columns);

 private:
  Block block_{};
};

// x' s x for each column x, at half the cost of the product s x, since s is symmetric.
std::vector<double> quadratic_forms(const Executor& executor, ConstMatrix s, ConstMatrix x);

}  // namespace warpbio::linalg
