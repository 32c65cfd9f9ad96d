// Gathers genotypes a line at a time while their number and coding are still unknown. They take two
// bits each for as long as they fit, and become doubles at the first value that does not.
#pragma once

#include <functional>
#include <vector>

#include "genotypes/genotypes.h"

namespace warpbio::genotypes {

class CallCollector {
 public:
  // A line holds one SNP of all animals, or else one animal at all SNPs.
  CallCollector(const Context& context, bool line_is_snp)
      : context_(context), line_is_snp_(line_is_snp) {}

  // NaN is a missing call. All lines have the same length.
  void add(const std::vector<double>& line);

  std::size_t animals() const { return line_is_snp_ ? length_ : lines_; }
  std::size_t snps() const { return line_is_snp_ ? lines_ : length_; }
  bool has_dosages() const { return !dosages_.empty(); }

  // Maps a SNP and a value as it was read to the allele count.
  using Recode = std::function<double(std::size_t, double)>;
  void write_packed(const Recode& recode, std::uint8_t* out) const;
  void write_dosages(const Recode& recode, double* out) const;

 private:
  bool pack(const std::vector<double>& line);
  void widen();
  double value_of(unsigned code) const { return code == kTwo ? third_ : kCountOfCode[code]; }

  const Context& context_;
  bool line_is_snp_;
  std::size_t lines_ = 0, length_ = 0;
  double third_ = NAN;  // the value beside 0 and 1: 2 or -1, once one has been seen
  std::vector<std::vector<std::uint8_t>> packed_;
  std::vector<std::vector<double>> dosages_;
};

}  // namespace warpbio::genotypes
