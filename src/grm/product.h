// Weighted cross products of genotype scores: every relationship matrix is one of these.
#pragma once

#include <optional>

#include "genotypes/genotypes.h"
#include "linalg/matrix.h"

namespace warpbio::grm {

using genotypes::Genotypes;
using genotypes::Quadratic;
using linalg::ConstMatrix;
using linalg::Matrix;

// With x the allele count, and 0 wherever the call is missing:
//   additive   x - centre
//   dominance  -2p^2, 2pq, -2q^2 for x = 0, 1, 2, where p = centre / 2 (Vitezica et al. 2013)
//   called     1
enum class Score { additive, dominance, called };

struct Coding {
  Score score;
  const double* centre;  // per SNP
  const double* weight;  // per SNP, not negative; 0 leaves the SNP out
};

// result(i, j) = scale * sum over SNPs of weight * score(row animal i) * score(column animal j).
struct Product {
  Genotypes rows, columns;  // the same SNPs, and both hard calls or both dosages
  bool symmetric;           // rows and columns are the same animals
  Coding coding;
  double scale;
  double missing_share;  // of all calls; it must be above 0 if any is missing
  // If given, each element is divided by this product's, or is 0 where that is 0.
  std::optional<Coding> divisor;
  // The result is in the memory of the card. Only for "cuda", and not for a symmetric product.
  bool result_on_card = false;
};

struct Route {
  Backend backend;
  const char* kernel;
};

Backend choose_backend(const Context& context, const Product& product);
Route multiply(const Context& context, const Product& product, Matrix result);

// Blocks of a symmetric product that start at multiples of this many animals, and are computed on
// the CPU as products of their own, have the same bits as the whole.
std::size_t cpu_alignment(const Product& product);

// The back ends. Each returns a few words on the kernel that it used.
const char* multiply_reference(const Context& context, const Product& product, Matrix result);
const char* multiply_cpu(const Context& context, const Product& product, Matrix result);
const char* multiply_cuda(const Context& context, const Product& product, Matrix result);

}  // namespace warpbio::grm
