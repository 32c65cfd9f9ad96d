// Gene dropping with selected sires, for bench/helper-herd.R.
#include <Rcpp.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

// [[Rcpp::plugins(openmp)]]
// [[Rcpp::plugins(cpp17)]]

namespace {

using Word = std::uint64_t;
constexpr int kChromosomes = 30;

// Each chromosome is a Morgan long, and recombines between words of 64 SNPs.
void gamete(const Word* parent, std::size_t words, std::mt19937_64& random, Word* out) {
  std::exponential_distribution<> gap(2.0 * kChromosomes / words);
  for (std::size_t at = 0; at < words;) {
    const std::size_t end = std::min<std::size_t>(words, at + 1 + gap(random));
    const Word* strand = parent + (random() & 1) * words;
    std::copy(strand + at, strand + end, out + at);
    at = end;
  }
}

int count(const Word* animal, std::size_t words, std::size_t snp) {
  return (animal[snp / 64] >> snp % 64 & 1) + (animal[words + snp / 64] >> snp % 64 & 1);
}

}  // namespace

// Discrete generations of `size`, the even ones male. The best `sires` males on a noisy index of
// the first trait breed with random females. Founders are mosaics of 100 haplotypes. `genotyped` is
// sorted and counts from 0; `effects` is traits x QTL, which are evenly spaced among the SNPs.
// [[Rcpp::export]]
Rcpp::List drop_genes(int generations, int size, int sires, std::size_t snps,
                      std::vector<int> genotyped, Rcpp::NumericMatrix effects) {
  const std::size_t words = (snps + 63) / 64, traits = effects.nrow(), qtl = effects.ncol();
  const std::size_t bytes = (genotyped.size() + 3) / 4;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<> uniform;
  std::vector<Word> pool(100 * words), now(2 * words * size), before(now.size());
  for (std::size_t snp = 0; snp < snps; ++snp) {
    const double frequency = 0.05 + 0.9 * uniform(random);
    for (int h = 0; h < 100; ++h)
      pool[h * words + snp / 64] |= Word{uniform(random) < frequency} << snp % 64;
  }
  Rcpp::IntegerVector sire(generations * size), dam(generations * size);
  Rcpp::NumericMatrix merit(traits, generations * size);
  Rcpp::RawMatrix calls(bytes, snps);
  int *sire_of = sire.begin(), *dam_of = dam.begin();
  double* merits = merit.begin();
  const double* effect = effects.begin();
  Rbyte* lines = calls.begin();
  std::vector<int> selected;
  for (int g = 0; g < generations; ++g) {
    now.swap(before);
#pragma omp parallel for
    for (int i = 0; i < size; ++i) {
      const std::size_t id = std::size_t(g) * size + i;
      std::mt19937_64 own(id);
      Word* animal = &now[2 * words * i];
      if (g == 0) {
        for (std::size_t w = 0, h = 0; w < 2 * words; ++w) {
          if (w == 0 || own() % words < 8 * kChromosomes) h = own() % 100;
          animal[w] = pool[h * words + w % words];
        }
      } else {
        const int father = selected[own() % sires], mother = own() % (size / 2) * 2 + 1;
        gamete(&before[2 * words * father], words, own, animal);
        gamete(&before[2 * words * mother], words, own, animal + words);
        sire_of[id] = (g - 1) * size + father + 1;
        dam_of[id] = (g - 1) * size + mother + 1;
      }
      for (std::size_t q = 0; q < qtl; ++q) {
        const int x = count(animal, words, q * snps / qtl);
        for (std::size_t t = 0; t < traits; ++t)
          merits[id * traits + t] += x * effect[q * traits + t];
      }
    }
    const auto place = [&](int id) -> std::size_t {
      return std::lower_bound(genotyped.begin(), genotyped.end(), id) - genotyped.begin();
    };
    const std::size_t first = place(g * size), end = place((g + 1) * size);
#pragma omp parallel for
    for (std::size_t w = 0; w < words; ++w) {
      for (std::size_t k = first; k < end; ++k) {
        const Word* animal = &now[2 * words * (genotyped[k] - g * size)];
        for (std::size_t snp = 64 * w; snp < std::min(64 * w + 64, snps); ++snp) {
          lines[snp * bytes + k / 4] |= (0x0B >> 2 * count(animal, words, snp) & 3) << k % 4 * 2;
        }
      }
    }
    std::normal_distribution<> noise;
    std::vector<std::pair<double, int>> index;
    for (int i = 0; i < size; i += 2) {
      index.emplace_back(-merits[(std::size_t(g) * size + i) * traits] + 1.5 * noise(random), i);
    }
    std::sort(index.begin(), index.end());
    selected.clear();
    for (int k = 0; k < sires; ++k) selected.push_back(index[k].second);
  }
  return Rcpp::List::create(Rcpp::_["sire"] = sire, Rcpp::_["dam"] = dam, Rcpp::_["merit"] = merit,
                            Rcpp::_["calls"] = calls);
}
