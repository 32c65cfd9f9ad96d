// The beta density, distribution function and quantile of whole vectors.
#pragma once

#include <cstddef>
#include <string_view>

#include "beta/request.h"
#include "core/context.h"

namespace warpbio::beta {

// A vector of doubles or of R's integers that repeats for as long as it is read, with `each` copies
// of every value in a row. It is never expanded as a whole, so a call needs no memory but its
// result.
class Argument {
 public:
  Argument(const double* data, std::size_t size, std::size_t each = 1)
      : doubles_(data), size_(size), each_(each) {}
  Argument(const int* data, std::size_t size) : integers_(data), size_(size) {}

  std::size_t size() const { return size_; }
  double operator[](std::size_t i) const {
    return stored(size_ == 1 ? 0 : each_ == 1 && i < size_ ? i : i / each_ % size_);
  }
  void copy(std::size_t begin, std::size_t count, double* to) const;
  // Those values where they lie if that is possible, or else copied to `scratch`.
  const double* view(std::size_t begin, std::size_t count, double* scratch) const;

 private:
  double stored(std::size_t i) const;
  const double* doubles_ = nullptr;
  const int* integers_ = nullptr;
  std::size_t size_, each_ = 1;
};

struct Job {
  Request request;
  Argument x, shape1, shape2;
  std::size_t size;  // at least 1
  double* result;

  bool shares_shapes() const { return shape1.size() == 1 && shape2.size() == 1; }
};

// "density", "cdf" or "quantile".
Function parse_function(std::string_view name);

// Each fills the result, and tells whether a NaN came from arguments that were not NaN.
bool evaluate(const Context& context, const Job& job);
bool evaluate_reference(const Context& context, const Job& job);
bool evaluate_cpu(const Context& context, const Job& job);
bool evaluate_cuda(const Context& context, const Job& job);
bool evaluate_hybrid(const Context& context, const Job& job);

}  // namespace warpbio::beta
