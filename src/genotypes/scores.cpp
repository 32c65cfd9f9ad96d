#include "genotypes/scores.h"

#include <algorithm>

#include "core/memory.h"
#include "core/parallel.h"

namespace warpbio::genotypes {
namespace {

using linalg::ConstMatrix;
using linalg::Matrix;
using linalg::Use;

void expand_all(const Context& context, const Genotypes& genotypes,
                const std::vector<Quadratic>& scores, Matrix z) {
  for_each_column(context, z, false, [&](std::size_t snp, std::size_t) {
    expand_snp(genotypes, snp, scores[snp], 0, genotypes.animals, &z(0, snp));
  });
}

class DosageScores : public Scores {
 public:
  DosageScores(const linalg::Executor& executor, const Genotypes& genotypes,
               const std::vector<Quadratic>& scores)
      : executor_(executor) {
    require_host_memory(executor.context(), 8.0 * genotypes.animals * genotypes.snps,
                        "Centring the dosages");
    host_ = {genotypes.animals, genotypes.snps};
    expand_all(executor.context(), genotypes, scores, host_.view());
    z_ = executor.borrow(host_.view());
  }
  void to_animals(ConstMatrix x, Matrix y) const override {
    executor_.multiply(1, x, Use::plain, z_, Use::transposed, 0, y);
  }
  void to_snps(ConstMatrix x, Matrix y) const override {
    executor_.multiply(1, x, Use::plain, z_, Use::plain, 0, y);
  }
  void expand(Matrix z) const override { executor_.add(1, z_, 0, z); }

 private:
  const linalg::Executor& executor_;
  linalg::DenseMatrix host_;
  linalg::ConstBlock z_;
};

// The four calls of a byte: their counts, and then 1 for each that is not missing. A linear score
// is slope * count + constant * called, so one look-up and one multiply-add serve four animals.
struct alignas(64) Lanes {
  double lane[8];
};

// Eight sums in the registers of a SIMD level.
template <int Bytes>
struct Registers {
  typedef double Vector __attribute__((vector_size(Bytes), may_alias));
  static constexpr int kCount = sizeof(Lanes) / Bytes;
  Vector part[kCount];

  void load(const Lanes& from) {
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) part[k] = reinterpret_cast<const Vector*>(from.lane)[k];
  }
  void store(Lanes& to) const {
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) reinterpret_cast<Vector*>(to.lane)[k] = part[k];
  }
  void add_product(const Lanes& a, const Registers& b) {
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) {
      part[k] += reinterpret_cast<const Vector*>(a.lane)[k] * b.part[k];
    }
  }
};

class PackedScores : public Scores {
  // SNPs that are read side by side, and bytes of each whose sums stay in the cache.
  static constexpr std::size_t kSnps = 8, kBytes = 2048;

 public:
  PackedScores(const Context& context, const Genotypes& genotypes, std::vector<Quadratic> scores)
      : context_(context), genotypes_(genotypes), scores_(std::move(scores)) {
    for (unsigned byte = 0; byte < 256; ++byte) {
      for (int k = 0; k < 4; ++k) {
        const unsigned code = byte >> 2 * k & 3;
        table_[byte].lane[k] = code == kMissing ? 0 : kCountOfCode[code];
        table_[byte].lane[4 + k] = code != kMissing;
      }
    }
  }

  void to_animals(ConstMatrix x, Matrix y) const override {
    const std::size_t bytes = genotypes_.line_bytes();
    const std::size_t grain = std::clamp<std::size_t>(bytes / 8, 128, kBytes);
    for (std::size_t v = 0; v < x.rows; ++v) {
      parallel_ranges(context_, bytes, grain, [&](std::size_t begin, std::size_t end, int) {
        std::vector<Lanes> sums(end - begin);
        with_simd(context_.simd, [&](auto width) {
          for (std::size_t snp = 0; snp < genotypes_.snps; snp += kSnps) {
            add_snps<width>(snp, x.block(v, 0, 1, x.columns), begin, sums);
          }
        });
        for (std::size_t i = 4 * begin; i < std::min(4 * end, genotypes_.animals); ++i) {
          y(v, i) = sums[i / 4 - begin].lane[i % 4] + sums[i / 4 - begin].lane[4 + i % 4];
        }
      });
    }
  }

  void to_snps(ConstMatrix x, Matrix y) const override {
    std::vector<Lanes> factors(genotypes_.line_bytes());
    for (std::size_t v = 0; v < x.rows; ++v) {
      for (std::size_t i = 0; i < genotypes_.animals; ++i) {
        factors[i / 4].lane[i % 4] = factors[i / 4].lane[4 + i % 4] = x(v, i);
      }
      parallel_ranges(context_, genotypes_.snps, 128, [&](std::size_t begin, std::size_t end, int) {
        Lanes sums[128] = {};
        with_simd(context_.simd, [&](auto width) {
          for (std::size_t first = 0; first < factors.size(); first += kBytes) {
            const linalg::Range bytes{first, std::min(first + kBytes, factors.size())};
            for (std::size_t snp = begin; snp < end; snp += kSnps) {
              add_animals<width>(snp, bytes, factors.data(), sums + (snp - begin));
            }
          }
        });
        for (std::size_t snp = begin; snp < end; ++snp) {
          const double* s = sums[snp - begin].lane;
          y(v, snp) = scores_[snp].slope * (s[0] + s[1] + s[2] + s[3]) +
                      scores_[snp].constant * (s[4] + s[5] + s[6] + s[7]);
        }
      });
    }
  }

  void expand(Matrix z) const override { expand_all(context_, genotypes_, scores_, z); }

 private:
  // Past the last SNP, the last is read again and not used.
  const std::uint8_t* line(std::size_t snp) const {
    return genotypes_.line(std::min(snp, genotypes_.snps - 1));
  }

  template <int Bytes>
  void add_snps(std::size_t first, ConstMatrix x, std::size_t byte,
                std::vector<Lanes>& sums) const {
    const std::uint8_t* lines[kSnps];
    Registers<Bytes> factors[kSnps];
#pragma GCC unroll 8
    for (std::size_t k = 0; k < kSnps; ++k) {
      const std::size_t snp = first + k;
      const double a = snp < genotypes_.snps ? x(0, snp) * scores_[snp].slope : 0;
      const double b = snp < genotypes_.snps ? x(0, snp) * scores_[snp].constant : 0;
      lines[k] = line(snp) + byte;
      factors[k].load({{a, a, a, a, b, b, b, b}});
    }
    Lanes* out = sums.data();
    for (std::size_t b = 0, count = sums.size(); b < count; ++b) {
      Registers<Bytes> sum;
      sum.load(out[b]);
#pragma GCC unroll 8
      for (std::size_t k = 0; k < kSnps; ++k) sum.add_product(table_[lines[k][b]], factors[k]);
      sum.store(out[b]);
    }
  }

  template <int Bytes>
  void add_animals(std::size_t first, linalg::Range bytes, const Lanes* factors, Lanes* out) const {
    constexpr std::size_t kAtOnce = kSnps * Bytes / 64;  // as many as the registers hold
    for (std::size_t done = 0; done < kSnps; done += kAtOnce) {
      const std::uint8_t* lines[kAtOnce];
      Registers<Bytes> sums[kAtOnce], factor;
#pragma GCC unroll 8
      for (std::size_t k = 0; k < kAtOnce; ++k) {
        lines[k] = line(first + done + k);
        sums[k].load(out[done + k]);
      }
      for (std::size_t b = bytes.begin; b < bytes.end; ++b) {
        factor.load(factors[b]);
#pragma GCC unroll 8
        for (std::size_t k = 0; k < kAtOnce; ++k) sums[k].add_product(table_[lines[k][b]], factor);
      }
#pragma GCC unroll 8
      for (std::size_t k = 0; k < kAtOnce; ++k) sums[k].store(out[done + k]);
    }
  }

  const Context& context_;
  const Genotypes genotypes_;
  const std::vector<Quadratic> scores_;
  Lanes table_[256];
};

}  // namespace

std::unique_ptr<Scores> make_scores(const linalg::Executor& executor, const Genotypes& genotypes,
                                    std::vector<Quadratic> scores) {
  if (genotypes.packed == nullptr)
    return std::make_unique<DosageScores>(executor, genotypes, scores);
  if constexpr (build::kCuda) {
    if (executor.on_card()) return make_cuda_scores(executor, genotypes, scores);
  }
  return std::make_unique<PackedScores>(executor.context(), genotypes, std::move(scores));
}

}  // namespace warpbio::genotypes
