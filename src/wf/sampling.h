// From allele counts in populations to the spectrum of a sample.
#pragma once

#include <warpbio/portable.h>

#include <functional>
#include <vector>

#include "core/context.h"

namespace warpbio::wf {

// The distribution of the derived copies in a sample from one population.
class SampleWeights {
 public:
  SampleWeights(int sample, double chromosomes, bool with_replacement)
      : weights_(sample + 1), chromosomes_(chromosomes), removed_(with_replacement ? 0 : 1) {}

  void set_population(double chromosomes) { chromosomes_ = chromosomes; }
  // `count` need not be whole when sampling with replacement.
  void set(double count);
  void add_to(double* spectrum, double sites) const;
  int quantile(double u) const;

  std::size_t cells() const { return weights_.size(); }
  // Outside [begin, end) the weights are negligible and not set.
  int begin() const { return begin_; }
  int end() const { return end_; }
  double operator[](int copies) const { return weights_[copies]; }

 private:
  std::vector<double> weights_;
  double chromosomes_, removed_;
  int begin_ = 0, end_ = 0;
};

// Adds `factor` times the outer product of the weights of populations 0 to `last`, which has
// `cells` cells.
void add_outer_product(const std::vector<SampleWeights>& weights, std::size_t last,
                       std::size_t cells, double factor, double* spectrum);

struct SampleRequest {
  std::size_t mutations;
  const int* counts;  // [population][mutation]
  std::vector<int> chromosomes, sample;
  bool with_replacement;
};

// Whether every count is between 0 and its population's size, as the functions below assume.
bool counts_in_range(const Context& context, const SampleRequest& request);

// Both fill `spectrum`, which has sample + 1 cells along each population, the first fastest.
void average_spectrum(const Context& context, const SampleRequest& request, double* spectrum);
void draw_spectrum(const Context& context, const SampleRequest& request, u64 seed,
                   double* spectrum);

// The average spectrum of one population in which sites_at(k) mutations have k copies.
void average_tally(const Context& context, const SampleRequest& request,
                   const std::function<double(std::size_t)>& sites_at, double* spectrum);

// Averages `spectra` spectra of `from` chromosomes, stored one after another, over all subsamples
// of `to`. The result is transposed: the spectrum's number runs fastest.
void project(const Context& context, const double* cells, int from, std::size_t spectra, int to,
             double* projected);

// Poisson counts that depend on the seed and the replicate alone.
std::vector<double> poisson_counts(std::vector<double> means, u64 seed, int replicate);

}  // namespace warpbio::wf
