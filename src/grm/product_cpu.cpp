#include "core/memory.h"
#include "core/parallel.h"
#include "genotypes/bit_planes.h"
#include "grm/centring_cpu.h"
#include "grm/lookup_cpu.h"
#include "grm/ternary_dot.h"
#include "linalg/tiles.h"

namespace warpbio::grm {
namespace {

using genotypes::kPlaneAnimals;
using genotypes::kPlaneSnps;
using linalg::Tile;

// 8192 SNPs at a time: eight animals' words then fill half of a 32 kB cache, and the words of a
// tile's columns a quarter of a megabyte.
constexpr std::size_t kBlockWords = 128;
constexpr std::size_t kTileRows = 512, kTileColumns = 128;

// Square, so that a block of the result is cut into the same calls of the BLAS as the whole.
constexpr std::size_t kDenseSide = 576;

bool is_ternary(const Plan& plan) { return plan.integer && plan.equal_weights; }

bool suits_lookup(const Product& product) {
  return product.rows.packed != nullptr && product.missing_share <= kMostMissing;
}

// Calls store(animal, word index, word) for a block of SNPs, padded with zeros to `words` words and
// with anything to a multiple of 32 animals.
template <class Store>
void pack_ternary(const Context& context, const Plan& plan, const Genotypes& genotypes,
                  linalg::Range snps, std::size_t words, Store store) {
  // 256 animals share a cache line of each SNP.
  parallel_ranges(context, genotypes.animals, 256, [&](auto begin, auto end, int) {
    for (std::size_t word = 0; word < words; ++word) {
      const std::size_t k = std::min(snps.begin + word * kPlaneSnps, snps.end);
      for (std::size_t first = begin; first < end; first += kPlaneAnimals) {
        const genotypes::BitPlanes planes(genotypes, first, plan.snps.data() + k, snps.end - k,
                                          genotypes::kMissing);
        for (std::size_t a = 0; a < kPlaneAnimals; ++a) {
          store(first + a, word,
                plan.coding.score == Score::called
                    ? TernaryWord{planes.missing(a), 0}
                    : TernaryWord{planes.low(a) ^ planes.high(a), planes.low(a)});
        }
      }
    }
  });
}

void add_tile(const Context& context, const Tile& tile, const TernaryLanes* lanes,
              const TernaryWord* singles, std::size_t words, double weight, std::int32_t* dots,
              Matrix result) {
  for (std::size_t row = tile.rows.begin; row < tile.rows.end; row += kTernaryLanes) {
    const std::size_t end =
        tile.diagonal ? std::min(row + kTernaryLanes, tile.columns.end) : tile.columns.end;
    ternary_dots(context.simd, lanes + row / kTernaryLanes * words,
                 singles + tile.columns.begin * words, round_up(end - tile.columns.begin, 4), words,
                 dots + (row - tile.rows.begin), kTileRows);
  }
  with_simd(context.simd, [&](auto) {
    for (std::size_t j = 0; j < tile.columns.size(); ++j) {
      double* out = &result(tile.rows.begin, tile.columns.begin + j);
      const std::int32_t* in = dots + j * kTileRows;
#pragma omp simd
      for (std::size_t i = tile.diagonal ? j : 0; i < tile.rows.size(); ++i)
        out[i] += weight * in[i];
    }
  });
}

void add_ternary_product(const Context& context, const Plan& plan, const Product& product,
                         Matrix result) {
  const auto words_for = [](std::size_t snps) {
    return std::min(kBlockWords, round_up(divide_up(snps, kPlaneSnps), kTernaryStep));
  };
  const std::size_t most_words = words_for(plan.snps.size());
  const HostBuffer<TernaryLanes> lanes(round_up(result.rows, kPlaneAnimals) / kTernaryLanes *
                                       most_words);
  const HostBuffer<TernaryWord> singles(round_up(result.columns, kPlaneAnimals) * most_words);
  const HostBuffer<std::int32_t> dots(context.threads * kTileRows * kTileColumns);
  const std::vector<Tile> tiles = cover(result, product.symmetric, kTileRows, kTileColumns);
  constexpr std::size_t kBlockSnps = kBlockWords * kPlaneSnps;
  context.monitor->begin("Multiplying genotypes",
                         tiles.size() * divide_up(plan.snps.size(), kBlockSnps));
  for (std::size_t first = 0; first < plan.snps.size(); first += kBlockSnps) {
    const linalg::Range snps{first, std::min(first + kBlockSnps, plan.snps.size())};
    const std::size_t words = words_for(snps.size());
    const auto store_column = [&](std::size_t animal, std::size_t word, TernaryWord value) {
      singles[animal * words + word] = value;
    };
    const auto store_row = [&](std::size_t animal, std::size_t word, TernaryWord value) {
      TernaryLanes& group = lanes[animal / kTernaryLanes * words + word];
      group.zero[animal % kTernaryLanes] = value.zero;
      group.sign[animal % kTernaryLanes] = value.sign;
      if (product.symmetric) store_column(animal, word, value);
    };
    pack_ternary(context, plan, product.rows, snps, words, store_row);
    if (!product.symmetric) pack_ternary(context, plan, product.columns, snps, words, store_column);
    parallel_for(context, tiles.size(), [&](std::size_t item, int worker) {
      add_tile(context, tiles[item], lanes.data(), singles.data(), words, plan.largest_weight,
               &dots[worker * kTileRows * kTileColumns], result);
      context.monitor->advance();
    });
  }
}

void add_dense_product(const Context& context, const Plan& plan, const Product& product,
                       Matrix result) {
  const std::size_t animals = result.rows + (product.symmetric ? 0 : result.columns);
  const std::size_t stride = round_up(animals, 16) + 8;  // never a power of two
  // Only a long, thin product takes fewer SNPs at a time, lest its scores outgrow it.
  const std::size_t room = std::max<std::size_t>(1 << 26, result.rows * result.columns / 8);
  const std::size_t block = std::clamp<std::size_t>(room / stride, 64, 768);
  const HostBuffer<double> scores(stride * block);
  const std::vector<Tile> tiles = cover(result, product.symmetric, kDenseSide, kDenseSide);
  context.monitor->begin("Multiplying genotypes", plan.snps.size());
  for (std::size_t first = 0; first < plan.snps.size(); first += block) {
    const std::size_t count = std::min(block, plan.snps.size() - first);
    const Matrix rows{scores.data(), result.rows, count, stride};
    const Matrix columns{scores.data() + (animals - result.columns), result.columns, count, stride};
    parallel_ranges(context, count, 8, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t k = begin; k < end; ++k) {
        const std::size_t snp = plan.snps[first + k];
        const Quadratic score = plan.root_score(snp);
        expand_snp(product.rows, snp, score, 0, rows.rows, &rows(0, k));
        if (product.symmetric) continue;
        expand_snp(product.columns, snp, score, 0, columns.rows, &columns(0, k));
      }
    });
    multiply_tiles(context, tiles, 1, rows, columns, 1, result);
    context.monitor->advance(count);
  }
}

// Overwrites the result, or only its lower triangle if it is symmetric.
const char* write_product(const Context& context, const Product& product, const Coding& coding,
                          double scale, Matrix result) {
  const Plan plan(product, coding);
  const bool ternary = is_ternary(plan);
  for_each_column(context, result, product.symmetric, [&](std::size_t column, std::size_t first) {
    std::fill_n(&result(first, column), result.rows - first, 0.0);
  });
  std::vector<double> row_sums(result.rows), column_sums(result.columns);
  if (ternary) {
    add_ternary_product(context, plan, product, result);
    if (plan.has_missing) add_missing_sums(context, plan, product, result);
    if (plan.centred) {
      row_sums = centring_sums(context, plan, product.rows);
      column_sums = product.symmetric ? row_sums : centring_sums(context, plan, product.columns);
    }
  } else if (suits_lookup(product)) {
    add_lookup_product(context, plan, product, result);
  } else {
    add_dense_product(context, plan, product, result);
  }
  for_each_column(context, result, product.symmetric, [&](std::size_t column, std::size_t first) {
    for (std::size_t row = first; row < result.rows; ++row) {
      result(row, column) = scale * (result(row, column) - (row_sums[row] + column_sums[column]));
    }
  });
  return ternary ? "integer popcount" : suits_lookup(product) ? "double look-up" : "double BLAS";
}

void divide_rectangle(const Context& context, const Product& product, Matrix result) {
  require_host_memory(context, 8.0 * result.rows * result.columns, "Counting the shared SNPs");
  const HostBuffer<double> space(result.rows * result.columns);
  const Matrix divisor{space.data(), result.rows, result.columns, result.rows};
  write_product(context, product, *product.divisor, 1, divisor);
  for_each_column(context, result, false, [&](std::size_t j, std::size_t) {
    for (std::size_t i = 0; i < result.rows; ++i) {
      result(i, j) = divisor(i, j) == 0 ? 0 : result(i, j) / divisor(i, j);
    }
  });
}

// The divisor is built in the lower triangle while the upper holds the numerator, so that no second
// matrix is needed.
void divide_symmetric(const Context& context, const Product& product, Matrix result) {
  std::vector<double> diagonal(result.rows);
  for (std::size_t i = 0; i < result.rows; ++i) diagonal[i] = result(i, i);
  write_product(context, product, *product.divisor, 1, result);
  parallel_ranges(context, result.rows, 8, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t row = begin; row < result.rows; ++row) {
      for (std::size_t column = begin; column < std::min(end, row + 1); ++column) {
        const double numerator = row == column ? diagonal[row] : result(column, row);
        const double divisor = result(row, column);
        result(row, column) = result(column, row) = divisor == 0 ? 0 : numerator / divisor;
      }
    }
  });
}

}  // namespace

std::size_t cpu_alignment(const Product& product) {
  return is_ternary(Plan(product, product.coding)) || suits_lookup(product) ? 4 : kDenseSide;
}

const char* multiply_cpu(const Context& context, const Product& product, Matrix result) {
  const char* kernel = write_product(context, product, product.coding, product.scale, result);
  if (product.symmetric) mirror_lower(context, result);
  if (product.divisor)
    (product.symmetric ? divide_symmetric : divide_rectangle)(context, product, result);
  return kernel;
}

}  // namespace warpbio::grm
