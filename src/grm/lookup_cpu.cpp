#include "grm/lookup_cpu.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/memory.h"
#include "core/parallel.h"
#include "linalg/tiles.h"

namespace warpbio::grm {
namespace {

// The tables of one pass fit a first-level cache of 32 kB, and a tile's sums the second level.
constexpr std::size_t kTableSnps = 3, kTables = 8, kRows = 16, kColumns = 2048;
constexpr std::size_t kPassSnps = kTableSnps * kTables, kPassesAtOnce = 256, kPrefetchAhead = 4;

constexpr std::size_t power_of_three(std::size_t n) {
  return n == 0 ? 1 : 3 * power_of_three(n - 1);
}
constexpr std::size_t kCombinations = power_of_three(kTableSnps);

// Combinations are numbered in base 3 by their allele counts. A missing call goes in as a count of
// one, and that term is taken off afterwards.
constexpr unsigned kDigitOfCode[4] = {2, 1, 1, 0};

struct alignas(64) Row {
  double values[kRows];
};

struct MissingCall {
  std::uint32_t animal, snp;
};

// kPassSnps of the plan's SNPs, filled up with SNPs that score 0.
struct Pass {
  std::size_t snps[kPassSnps];
  double scores[kPassSnps][4];  // by code
  // For each of the result's columns: its row's offset in bytes in each table, and its missing
  // calls.
  std::vector<std::array<std::uint16_t, kTables>> offsets;
  std::vector<MissingCall> missing;

  void prepare(const Plan& plan, std::size_t first, const Genotypes& columns) {
    for (std::size_t k = 0; k < kPassSnps; ++k) {
      snps[k] = plan.snps[std::min(first + k, plan.snps.size() - 1)];
      const Quadratic score = first + k < plan.snps.size() ? plan.root_score(snps[k]) : Quadratic{};
      for (int code = 0; code < 4; ++code) scores[k][code] = score(genotypes::kCountOfCode[code]);
    }
    offsets.resize(columns.animals);
    missing.clear();
    for (std::uint32_t animal = 0; animal < columns.animals; ++animal) {
      for (std::uint32_t table = 0; table < kTables; ++table) {
        unsigned combination = 0;
        for (std::uint32_t k = table * kTableSnps; k < (table + 1) * kTableSnps; ++k) {
          const unsigned code = genotypes::get_code(columns.line(snps[k]), animal);
          combination = 3 * combination + kDigitOfCode[code];
          if (code == genotypes::kMissing) missing.push_back({animal, k});
        }
        offsets[animal][table] = combination * sizeof(Row);
      }
    }
  }
};

template <int Bytes>
class TileSums {
 public:
  TileSums(const Genotypes& genotypes, const linalg::Tile& tile, Row* sums)
      : genotypes_(genotypes), tile_(tile), sums_(sums) {}

  void add(const Pass& pass, const Pass& next) {
    fill_terms(pass);
    for (const std::size_t snp : next.snps) {
      __builtin_prefetch(genotypes_.line(snp) + tile_.rows.begin / 4, 0, 2);
    }
    for (std::size_t table = 0; table < kTables; ++table) fill_table(table);
    add_from_tables(pass);
    const auto before = [](const MissingCall& call, std::size_t j) { return call.animal < j; };
    auto call =
        std::lower_bound(pass.missing.begin(), pass.missing.end(), tile_.columns.begin, before);
    for (; call != pass.missing.end() && call->animal < tile_.columns.end; ++call) {
      Vector* sum = vectors(sums_[call->animal - tile_.columns.begin]);
      for (int i = 0; i < kVectors; ++i) sum[i] -= vectors(terms_[call->snp][1])[i];
    }
  }

 private:
  typedef double Vector __attribute__((vector_size(Bytes), may_alias));
  static constexpr int kVectors = sizeof(Row) / Bytes;
  static Vector* vectors(Row& row) { return reinterpret_cast<Vector*>(row.values); }

  void fill_terms(const Pass& pass) {
    for (std::size_t k = 0; k < kPassSnps; ++k) {
      const std::uint8_t* line = genotypes_.line(pass.snps[k]);
      Row scores{};
      for (std::size_t i = 0; i < tile_.rows.size(); ++i) {
        scores.values[i] = pass.scores[k][genotypes::get_code(line, tile_.rows.begin + i)];
      }
      for (int count = 0; count < 3; ++count) {
        const double score = pass.scores[k][genotypes::kCodeOfCount[count]];
        for (int i = 0; i < kVectors; ++i)
          vectors(terms_[k][count])[i] = score * vectors(scores)[i];
      }
    }
  }

  // Each SNP triples the combinations, from the last so that none is overwritten too soon.
  void fill_table(std::size_t table) {
    Row* rows = tables_[table];
    std::copy_n(terms_[table * kTableSnps], 3, rows);
    for (std::size_t k = 1; k < kTableSnps; ++k) {
      Row* terms = terms_[table * kTableSnps + k];
      for (std::size_t row = power_of_three(k); row-- > 0;) {
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          const Vector earlier = vectors(rows[row])[i];
#pragma GCC unroll 3
          for (int count = 0; count < 3; ++count) {
            vectors(rows[3 * row + count])[i] = earlier + vectors(terms[count])[i];
          }
        }
      }
    }
  }

  void add_from_tables(const Pass& pass) {
    const auto* offsets = &pass.offsets[tile_.columns.begin];
    const char* tables = reinterpret_cast<const char*>(tables_);
    for (Row *sum = sums_, *end = sums_ + tile_.columns.size(); sum != end; ++sum, ++offsets) {
      __builtin_prefetch(sum[kPrefetchAhead].values);
      __builtin_prefetch(sum[kPrefetchAhead].values + 8);
      Vector total[kVectors];
#pragma GCC unroll 16
      for (int i = 0; i < kVectors; ++i) total[i] = vectors(*sum)[i];
#pragma GCC unroll 16
      for (std::size_t table = 0; table < kTables; ++table) {
        const char* row = tables + (*offsets)[table];
        asm("" : "+r"(row));  // a load with an index register takes Intel's cores an extra step
#pragma GCC unroll 16
        for (int i = 0; i < kVectors; ++i) {
          total[i] += reinterpret_cast<const Vector*>(row + table * sizeof tables_[0])[i];
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < kVectors; ++i) vectors(*sum)[i] = total[i];
    }
  }

  const Genotypes& genotypes_;
  const linalg::Tile tile_;
  Row* const sums_;
  Row tables_[kTables][kCombinations];
  Row terms_[kPassSnps][3];  // score(row) * score(count)
};

}  // namespace

void add_lookup_product(const Context& context, const Plan& plan, const Product& product,
                        Matrix result) {
  std::vector<linalg::Tile> tiles;
  for (std::size_t row = 0; row < result.rows; row += kRows) {
    const linalg::Range rows{row, std::min(row + kRows, result.rows)};
    const std::size_t columns = product.symmetric ? rows.end : result.columns;
    const std::size_t width = divide_up(columns, divide_up(columns, kColumns));
    linalg::cover_rectangle(tiles, rows, {0, columns}, kRows, width);
  }
  std::vector<Pass> passes(kPassesAtOnce);
  const HostBuffer<Row> sums(context.threads * kColumns + kPrefetchAhead);
  context.monitor->begin("Multiplying genotypes", tiles.size() * plan.snps.size());
  for (std::size_t first = 0; first < plan.snps.size(); first += kPassesAtOnce * kPassSnps) {
    const std::size_t snps = std::min(kPassesAtOnce * kPassSnps, plan.snps.size() - first);
    passes.resize(divide_up(snps, kPassSnps));
    parallel_for(context, passes.size(), [&](std::size_t i, int) {
      passes[i].prepare(plan, first + i * kPassSnps, product.columns);
    });
    parallel_for(context, tiles.size(), [&](std::size_t item, int worker) {
      const linalg::Tile& tile = tiles[item];
      Row* part = &sums[worker * kColumns];
      std::fill_n(part, tile.columns.size(), Row{});
      with_simd(context.simd, [&](auto bytes) {
        TileSums<decltype(bytes)::value> tile_sums(product.rows, tile, part);
        for (std::size_t i = 0; i < passes.size(); ++i) {
          tile_sums.add(passes[i], passes[(i + 1) % passes.size()]);
        }
      });
      for (std::size_t j = 0; j < tile.columns.size(); ++j) {
        double* column = &result(tile.rows.begin, tile.columns.begin + j);
        for (std::size_t i = 0; i < tile.rows.size(); ++i) column[i] += part[j].values[i];
      }
      context.monitor->advance(snps);
    });
  }
}

}  // namespace warpbio::grm
