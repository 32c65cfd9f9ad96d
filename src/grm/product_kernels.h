// The kernels of the genotype product on the card; plan.h has the algebra.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "linalg/matrix.h"

namespace warpbio::grm {

using linalg::Matrix;

inline constexpr int kMostDigits = 8;
// The SNPs of a chunk are padded to a multiple of this, and its animals to a multiple of 16.
inline constexpr std::size_t kSnpStep = 128;
// The sums of t are taken over this many slices of a chunk, to give the card enough threads.
inline constexpr std::size_t kSumSlices = 64;

// What the kernels need of one SNP: a quadratic in x (t, or for a product in floating point the
// score), and the digits of its weight.
struct alignas(16) SnpTerms {
  double constant, slope, square;
  std::int8_t digits[kMostDigits];
  // t's slope in the low bytes and t at x = 1 in the high ones, as signed digits in base 256.
  std::uint16_t t_digits[8];
};

// Some SNPs of some animals, on the card.
struct Chunk {
  const void* data;  // for each SNP, `animals` two-bit codes or dosages
  const SnpTerms* terms;
  std::size_t animals;  // padded; the padding holds anything
  std::size_t snps;     // not padded
};

// Writes u, or c if `called`, times a digit of the weight (or times 1 if `digit` is negative): a
// line of padded SNPs for each animal, which is the layout that the tensor cores want.
void unpack_int8(const Chunk& chunk, bool called, int digit, std::int8_t* out, cudaStream_t stream);

// Writes the scores as an animals x SNPs matrix.
void expand_scores(const Chunk& chunk, bool packed, double* out, cudaStream_t stream);

// sums += scale * dots, where `dots` is dense and of the same shape.
void add_dots(const std::int32_t* dots, double scale, Matrix sums, cudaStream_t stream);

// Adds each animal's sum of t to `slices`, which is animals x kSumSlices.
void add_centring_sums(const Chunk& chunk, double* slices, cudaStream_t stream);

// For each animal of a chunk, the SNPs that it lacks.
struct MissingLists {
  std::uint16_t* snps;
  std::size_t stride;  // the chunk's padded SNPs, or more
  std::uint32_t* counts;
  std::uint32_t* masks;  // work space of a bit for each call
};
void list_missing_calls(const Chunk& chunk, const MissingLists& lists, cudaStream_t stream);

// Adds the sums of t of the `scored` animals, which are the rows or else the columns of `sums`,
// over the SNPs that each animal on the other side lacks. `unit` is the value of t's lowest digit.
void add_missing_sums(const Chunk& scored, const MissingLists& lists, double unit, bool on_rows,
                      bool lower, Matrix sums, cudaStream_t stream);

struct Finish {
  double* row_slices;  // null if there is nothing to subtract
  double* column_slices;
  const double* divisor;  // null, or laid out like the sums
  double scale;
  bool symmetric;  // the lower triangle is mirrored
};
void finish_product(const Finish& finish, Matrix sums, cudaStream_t stream);

}  // namespace warpbio::grm
