// A panel of genotypes, and the passes over it that cost animals x SNPs.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/context.h"

namespace warpbio::genotypes {

// The two-bit codes of a PLINK .bed file, by the count of the first allele.
enum Code : unsigned { kTwo = 0, kMissing = 1, kOne = 2, kNone = 3 };
inline constexpr Code kCodeOfCount[3] = {kNone, kOne, kTwo};
inline constexpr double kCountOfCode[4] = {2, NAN, 1, 0};

constexpr std::size_t packed_bytes(std::size_t animals) { return divide_up(animals, 4); }

// Four codes to a byte, lowest bits first.
inline unsigned get_code(const std::uint8_t* line, std::size_t i) {
  return line[i / 4] >> i % 4 * 2 & 3;
}
// The place must still be zero.
inline void put_code(std::uint8_t* line, std::size_t i, unsigned code) {
  line[i / 4] |= code << i % 4 * 2;
}

// A view of hard calls laid out as in a .bed file, a line of whole bytes for each SNP, or else of
// an animals x SNPs matrix of dosages with NaN where missing.
struct Genotypes {
  std::size_t animals = 0, snps = 0;
  const std::uint8_t* packed = nullptr;
  const double* dosages = nullptr;

  std::size_t line_bytes() const { return packed_bytes(animals); }
  const std::uint8_t* line(std::size_t snp) const { return packed + snp * line_bytes(); }
  double at(std::size_t animal, std::size_t snp) const {
    return packed ? kCountOfCode[get_code(line(snp), animal)] : dosages[snp * animals + animal];
  }
};

// A function of the allele count x. A missing call always scores 0.
struct Quadratic {
  double constant, slope, square;
  double operator()(double x) const {
    return std::isnan(x) ? 0 : constant + x * (slope + x * square);
  }
};

// For each SNP: the animals called, the sum of their counts, and how many have a count of one.
void count_alleles(const Context& context, const Genotypes& genotypes, double* called,
                   double* alleles, double* heterozygous);

// Writes score(x) of one SNP for `count` animals, from `first`, a multiple of four.
void expand_snp(const Genotypes& genotypes, std::size_t snp, const Quadratic& score,
                std::size_t first, std::size_t count, double* out);

// For each animal, the sum over SNPs of scores[snp](x).
void sum_by_animal(const Context& context, const Genotypes& genotypes,
                   const std::vector<Quadratic>& scores, double* sums);

// For each SNP, the sum over animals of factors[animal] * scores[snp](x).
void sum_by_snp(const Context& context, const Genotypes& genotypes,
                const std::vector<Quadratic>& scores, const double* factors, double* sums);

// Packs the chosen animals and SNPs of hard calls into `out`.
void select_calls(const Context& context, const Genotypes& genotypes,
                  const std::vector<std::size_t>& animals, const std::vector<std::size_t>& snps,
                  std::uint8_t* out);

}  // namespace warpbio::genotypes
