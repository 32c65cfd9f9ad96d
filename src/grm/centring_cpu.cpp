#include "grm/centring_cpu.h"

#include <warpbio/double_double.h>

#include <array>

#include "core/memory.h"
#include "core/parallel.h"
#include "genotypes/bit_planes.h"
#include "linalg/tiles.h"

#if WARPBIO_X86
#include <immintrin.h>
#endif

namespace warpbio::grm {
namespace {

// A slab is this many animals at this many SNPs: their sums fill half of the AVX-512 registers, and
// their lines a quarter of a megabyte.
constexpr std::size_t kSlabAnimals = 128;
constexpr std::size_t kSlabSnps = 4096;

// All that is needed of one SNP, in one cache line.
struct alignas(64) Line {
  std::uint64_t codes[kSlabAnimals / 32];
  double t[4];
};

// Positions within a slab's SNPs.
using SnpList = std::vector<std::uint16_t>;

// Some of the plan's SNPs, with t for each code.
struct SnpBlock {
  SnpBlock(const Plan& plan, std::size_t first)
      : snps(&plan.snps[first]), tables(std::min(kSlabSnps, plan.snps.size() - first)) {
    for (std::size_t k = 0; k < size(); ++k) {
      const Quadratic t = plan.centring(snps[k]);
      for (int code = 0; code < 4; ++code) tables[k][code] = t(genotypes::kCountOfCode[code]);
    }
  }
  std::size_t size() const { return tables.size(); }

  const std::size_t* snps;
  std::vector<std::array<double, 4>> tables;
};

void fill_slab(const SnpBlock& block, const Genotypes& genotypes, std::size_t first_animal,
               Line* lines) {
  const std::size_t offset = first_animal / 4, bytes = genotypes.line_bytes() - offset;
  const auto codes = [&](std::size_t k) { return genotypes.line(block.snps[k]) + offset; };
  for (std::size_t k = 0; k < block.size(); ++k) {
    if (k + 16 < block.size()) __builtin_prefetch(codes(k + 16));
    if (bytes >= sizeof lines->codes) {
      std::memcpy(lines[k].codes, codes(k), sizeof lines->codes);
    } else {
      lines[k] = {};
      std::memcpy(lines[k].codes, codes(k), bytes);
    }
    std::memcpy(lines[k].t, block.tables[k].data(), sizeof lines->t);
  }
}

#if WARPBIO_X86
// The codes themselves pick from the table, which is repeated since the permutation reads three
// bits.
WARPBIO_TARGET_AVX512 void sum_lines_avx512(const Line* lines, const SnpList& list, double* sums) {
  const __m512i shifts = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0);
  __m512d total[kSlabAnimals / 8] = {};
  for (std::size_t k = 0; k < list.size(); ++k) {
    if (k + 8 < list.size()) __builtin_prefetch(&lines[list[k + 8]]);
    const Line& line = lines[list[k]];
    const __m512d table = _mm512_maskz_broadcast_f64x4(0xFF, _mm256_load_pd(line.t));
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
      const __m512i codes = _mm512_maskz_srlv_epi64(0xFF, _mm512_set1_epi64(line.codes[i / 4]),
                                                    shifts + 16 * (i % 4));
      total[i] += _mm512_maskz_permutexvar_pd(0xFF, codes, table);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 16; ++i) _mm512_storeu_pd(sums + 8 * i, total[i]);
}
#endif

// For each byte of codes, u and c of its four animals: t is linear in them.
struct ByteTable {
  alignas(64) double values[256][2][4] = {};
  constexpr ByteTable() {
    constexpr double kU[4] = {1, 0, 0, -1};
    for (int byte = 0; byte < 256; ++byte) {
      for (int i = 0; i < 4; ++i) {
        values[byte][0][i] = kU[byte >> 2 * i & 3];
        values[byte][1][i] = (byte >> 2 * i & 3) != genotypes::kMissing;
      }
    }
  }
};
constexpr ByteTable kByteTable;

template <int Bytes>
void sum_lines_by_byte(const Line* lines, const SnpList& list, double* sums) {
  typedef double Vector __attribute__((vector_size(Bytes), may_alias));
  constexpr int kLanes = Bytes / 8, kVectors = 8;
  for (std::size_t first = 0; first < kSlabAnimals; first += kVectors * kLanes) {
    Vector total[kVectors] = {};
    for (const std::size_t pick : list) {
      const Line& line = lines[pick];
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(line.codes) + first / 4;
      const double offset = line.t[genotypes::kOne], slope = line.t[genotypes::kTwo] - offset;
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i) {
        const auto& entry = kByteTable.values[bytes[i * kLanes / 4]];
        total[i] += slope * *reinterpret_cast<const Vector*>(entry[0] + i * kLanes % 4);
        total[i] += offset * *reinterpret_cast<const Vector*>(entry[1] + i * kLanes % 4);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) std::memcpy(sums + first + i * kLanes, &total[i], Bytes);
  }
}

// For each animal of a slab, its sum of t over the listed SNPs.
void sum_lines(Simd level, const Line* lines, const SnpList& list, double* sums) {
#if WARPBIO_X86
  if (level >= Simd::avx512) return sum_lines_avx512(lines, list, sums);
#endif
  with_simd(level, [&](auto bytes) {
    sum_lines_by_byte<std::min(decltype(bytes)::value, 32)>(lines, list, sums);
  });
}

// The SNPs that each animal lacks.
std::vector<SnpList> list_missing(const Context& context, const SnpBlock& block,
                                  const Genotypes& genotypes) {
  std::vector<SnpList> missing(genotypes.animals);
  parallel_ranges(
      context, missing.size(), genotypes::kPlaneAnimals, [&](auto begin, auto end, int) {
        for (std::size_t k = 0; k < block.size(); k += genotypes::kPlaneSnps) {
          const genotypes::BitPlanes planes(genotypes, begin, block.snps + k, block.size() - k,
                                            genotypes::kOne);
          for (std::size_t animal = begin; animal < end; ++animal) {
            for (std::uint64_t bits = planes.missing(animal - begin); bits != 0; bits &= bits - 1) {
              missing[animal].push_back(k + __builtin_ctzll(bits));
            }
          }
        }
      });
  return missing;
}

// Adds `values` to the part of the result that starts at (row, column).
void add_part(ConstMatrix values, std::size_t row, std::size_t column, bool lower, Matrix result) {
  for (std::size_t j = 0; j < values.columns; ++j) {
    const double* in = &values(0, j);
    double* out = &result(row, column + j);
    const std::size_t first = lower && column + j > row ? column + j - row : 0;
#pragma omp simd
    for (std::size_t i = first; i < values.rows; ++i) out[i] += in[i];
  }
}

// Adds the sums of the `scored` animals, which are the rows or else the columns of the result, over
// the missing calls of the animals on its other side.
void add_side(const Context& context, const SnpBlock& block, const Genotypes& scored, bool on_rows,
              const std::vector<SnpList>& missing, bool lower, Matrix result, Line* slabs) {
  std::vector<linalg::Tile> pieces;  // lacking animals x scored animals
  linalg::cover_rectangle(pieces, {0, missing.size()}, {0, scored.animals}, 2048, kSlabAnimals);
  parallel_for(context, pieces.size(), [&](std::size_t item, int worker) {
    linalg::Range lacking = pieces[item].rows;
    const linalg::Range slab = pieces[item].columns;
    if (lower && on_rows) lacking.end = std::min(lacking.end, slab.end);
    if (lower && !on_rows) lacking.begin = std::max(lacking.begin, slab.begin);
    if (lacking.begin >= lacking.end) return;
    Line* lines = slabs + worker * kSlabSnps;
    fill_slab(block, scored, slab.begin, lines);
    // Many animals at a time, so that the transposed side too is written in long runs.
    constexpr std::size_t kBatch = 64;
    double buffers[2][kBatch * kSlabAnimals];
    for (std::size_t first = lacking.begin; first < lacking.end; first += kBatch) {
      const Matrix sums{buffers[0], slab.size(), std::min(kBatch, lacking.end - first),
                        kSlabAnimals};
      for (std::size_t i = 0; i < sums.columns; ++i) {
        sum_lines(context.simd, lines, missing[first + i], &sums(0, i));
      }
      if (on_rows) {
        add_part(sums, slab.begin, first, lower, result);
      } else {
        const Matrix turned{buffers[1], sums.columns, sums.rows, kBatch};
        transpose(sums, turned);
        add_part(turned, first, slab.begin, lower, result);
      }
    }
  });
}

}  // namespace

// The rounding errors of one long sum would be much the same for every animal, and so would add up
// in the sum of G, which a small ridge magnifies. Short runs and a compensated total avoid that.
std::vector<double> centring_sums(const Context& context, const Plan& plan,
                                  const Genotypes& genotypes) {
  constexpr std::size_t kRun = 64;
  std::vector<double> sums(genotypes.animals), errors(sums.size());
  const HostBuffer<Line> slabs(context.threads * kSlabSnps);
  for (std::size_t first = 0; first < plan.snps.size(); first += kSlabSnps) {
    const SnpBlock block(plan, first);
    std::vector<SnpList> runs(divide_up(block.size(), kRun));
    for (std::size_t k = 0; k < block.size(); ++k) runs[k / kRun].push_back(k);
    parallel_ranges(context, sums.size(), kSlabAnimals, [&](auto begin, auto end, int worker) {
      Line* lines = &slabs[worker * kSlabSnps];
      fill_slab(block, genotypes, begin, lines);
      double part[kSlabAnimals];
      for (const SnpList& run : runs) {
        sum_lines(context.simd, lines, run, part);
        for (std::size_t i = begin; i < end; ++i) {
          const auto sum = two_sum(sums[i], part[i - begin]);
          sums[i] = sum.high;
          errors[i] += sum.low;
        }
      }
    });
  }
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += errors[i];
  return sums;
}

void add_missing_sums(const Context& context, const Plan& plan, const Product& product,
                      Matrix result) {
  const HostBuffer<Line> slabs(context.threads * kSlabSnps);
  const bool lower = product.symmetric;
  context.monitor->begin("Correcting for missing calls", plan.snps.size());
  for (std::size_t first = 0; first < plan.snps.size(); first += kSlabSnps) {
    const SnpBlock block(plan, first);
    std::vector<SnpList> missing = list_missing(context, block, product.columns);
    add_side(context, block, product.rows, true, missing, lower, result, slabs.data());
    if (!product.symmetric) missing = list_missing(context, block, product.rows);
    add_side(context, block, product.columns, false, missing, lower, result, slabs.data());
    context.monitor->advance(block.size());
  }
}

}  // namespace warpbio::grm
