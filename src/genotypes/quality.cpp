#include "genotypes/quality.h"

#include <numeric>

#include "core/memory.h"
#include "core/parallel.h"
#include "genotypes/bit_planes.h"

namespace warpbio::genotypes {
namespace {

// The calls of each animal, one after another. Word w holds SNPs w, w + words, w + 2 words and so
// on, so that any few words are a fair sample of the genome.
class AnimalWords {
 public:
  AnimalWords(const Context& context, const Genotypes& genotypes)
      : words_(divide_up(genotypes.snps, kPlaneSnps)) {
    require_host_memory(context, 16.0 * genotypes.animals * words_, "Comparing animals");
    planes_ = HostBuffer<Word>(genotypes.animals * words_);
    parallel_ranges(context, genotypes.animals, kPlaneAnimals, [&](auto begin, auto end, int) {
      for (std::size_t word = 0; word < words_; ++word) {
        std::size_t snps[kPlaneSnps], count = 0;
        for (std::size_t snp = word; snp < genotypes.snps; snp += words_) snps[count++] = snp;
        const BitPlanes bits(genotypes, begin, snps, count, kMissing);
        for (std::size_t a = 0; a < end - begin; ++a) {
          planes_[(begin + a) * words_ + word] = {bits.low(a), bits.high(a)};
        }
      }
    });
  }

  // Gives up, returning false, once the share of differences is far above `tolerance`.
  bool compare(Comparison& pair, double tolerance) const {
    const Word *a = &planes_[pair.first * words_], *b = &planes_[pair.second * words_];
    for (std::size_t word = 0; word < words_; ++word) {
      const std::uint64_t shared = (~a[word].low | a[word].high) & (~b[word].low | b[word].high);
      const std::uint64_t low = a[word].low ^ b[word].low, high = a[word].high ^ b[word].high;
      pair.shared += __builtin_popcountll(shared);
      pair.different += __builtin_popcountll(shared & (low | high));
      pair.opposite += __builtin_popcountll(shared & low & high);
      // A pair within the tolerance gets this far above it with a chance below 1e-12.
      if (pair.different > 2 * tolerance * pair.shared + 40) return false;
    }
    return true;
  }

 private:
  struct Word {
    std::uint64_t low, high;
  };
  std::size_t words_;
  HostBuffer<Word> planes_;
};

}  // namespace

double hardy_weinberg_p(std::size_t called, std::size_t alleles, std::size_t heterozygous) {
  const double n = called, rare = std::min(alleles, 2 * called - alleles), seen = heterozygous;
  // Terms are relative to that of the count seen, and are summed outwards until they vanish.
  double total = 1, no_likelier = 1;
  for (const int step : {-2, 2}) {
    double term = 1;
    for (double h = seen; h + step >= 0 && h + step <= rare && term > 1e-20; h += step) {
      const double minor = (rare - h) / 2, major = n - h - minor;
      term *= step > 0 ? 4 * minor * major / ((h + 1) * (h + 2))
                       : h * (h - 1) / (4 * (minor + 1) * (major + 1));
      if (term > 1e300) return 0;
      total += term;
      if (term <= 1 + 1e-9) no_likelier += term;
    }
  }
  return no_likelier / total;
}

void compare_animals(const Context& context, const Genotypes& genotypes,
                     std::vector<Comparison>& pairs) {
  const AnimalWords words(context, genotypes);
  parallel_ranges(context, pairs.size(), 256, [&](std::size_t begin, std::size_t end, int) {
    with_simd(context.simd, [&](auto) {
      for (std::size_t k = begin; k < end; ++k) words.compare(pairs[k], 1);
    });
  });
}

std::vector<Comparison> find_duplicates(const Context& context, const Genotypes& genotypes,
                                        double tolerance, std::size_t least_shared) {
  const AnimalWords words(context, genotypes);
  const std::size_t n = genotypes.animals;
  // The first earlier match of each animal is enough to join them all.
  std::vector<Comparison> matches(n, {n, n});
  context.monitor->begin("Looking for duplicates", n * n / 2);
  parallel_ranges(context, n, 32, [&](std::size_t begin, std::size_t end, int) {
    with_simd(context.simd, [&](auto) {
      for (std::size_t first = 0; first < end; ++first) {
        for (std::size_t second = std::max(begin, first + 1); second < end; ++second) {
          Comparison pair{first, second};
          if (matches[second].first == n && words.compare(pair, tolerance) &&
              pair.shared >= least_shared && pair.different <= tolerance * pair.shared) {
            matches[second] = pair;
          }
        }
      }
    });
    context.monitor->advance(begin * (end - begin));
  });
  matches.erase(
      std::remove_if(matches.begin(), matches.end(), [&](auto& m) { return m.first == n; }),
      matches.end());
  return matches;
}

}  // namespace warpbio::genotypes
