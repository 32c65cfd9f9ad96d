// The kernel counts 1 - a b, which is 0, 1 or 2, in bit-sliced counters: a word of ones, of twos
// and so on, each bit position counting for itself. Adding a word of products to the ones takes
// three logic instructions with AVX-512. Its carries go through a tree of carry-save adders
// (Harley-Seal), so that a population count is needed only once in sixteen words, or with VPOPCNTDQ
// are counted at once.
#include "grm/ternary_dot.h"

#include <cstring>

#if WARPBIO_X86
#include <immintrin.h>
#endif

namespace warpbio::grm {
namespace {

// Vectors go by reference, as passing them by value depends on the instruction set.
template <int Bytes>
struct PlainLogic {
  typedef std::uint64_t Vector __attribute__((vector_size(Bytes)));
  static constexpr int kLevels = 4, kSingles = 1;

  static void add_products(Vector& ones, Vector& carry, const Vector& zero, const Vector& sign,
                           const TernaryWord& word) {
    const Vector is_one = zero | word.zero, is_two = sign ^ word.sign;
    carry = ones ^ (~is_one & (is_two ^ ones));
    ones ^= is_one;
  }

  // sum + carry + other, into sum and carry.
  static void add(Vector& sum, Vector& carry, const Vector& other) {
    const Vector odd = carry ^ other;
    carry = (carry & other) | (odd & sum);
    sum ^= odd;
  }

  static void count(Vector& total, const Vector& bits) {
    Vector x = bits - (bits >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    x = (x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F;
    x += x >> 8;
    x += x >> 16;
    total += (x + (x >> 32)) & 0x7F;
  }
};

#if WARPBIO_X86
struct Avx2 : PlainLogic<32> {
  WARPBIO_TARGET_AVX2 static void count(Vector& total, const Vector& bits) {
    const __m256i table = _mm256_set_epi64x(0x0403030203020201, 0x0302020102010100,
                                            0x0403030203020201, 0x0302020102010100);
    const __m256i bytes =
        _mm256_add_epi8(_mm256_shuffle_epi8(table, __m256i(bits & 0x0F0F0F0F0F0F0F0F)),
                        _mm256_shuffle_epi8(table, __m256i(bits >> 4 & 0x0F0F0F0F0F0F0F0F)));
    total += Vector(_mm256_sad_epu8(bytes, _mm256_setzero_si256()));
  }
};

struct Avx512 {
  using Vector = PlainLogic<64>::Vector;
  static constexpr int kLevels = 4, kSingles = 2;
  // The truth tables of the three operands, from which that of any function is written.
  static constexpr int A = 0xF0, B = 0xCC, C = 0xAA;

  template <int Table>
  WARPBIO_TARGET_AVX512 static Vector logic(Vector a, Vector b, Vector c) {
    return Vector(_mm512_ternarylogic_epi64(__m512i(a), __m512i(b), __m512i(c), Table & 0xFF));
  }

  // Where the sum bit has changed, the carry is the old sum bit; elsewhere it is either addend.
  static constexpr int kCarry = ((A ^ B) & A) | (~(A ^ B) & C);

  WARPBIO_TARGET_AVX512 static void add_products(Vector& ones, Vector& carry, const Vector& zero,
                                                 const Vector& sign, const TernaryWord& word) {
    const Vector next = logic<(A | B) ^ C>(Vector(_mm512_set1_epi64(word.zero)), zero, ones);
    carry = logic<kCarry>(ones, next, sign ^ word.sign);
    ones = next;
  }

  WARPBIO_TARGET_AVX512 static void add(Vector& sum, Vector& carry, const Vector& other) {
    const Vector next = logic<A ^ B ^ C>(carry, other, sum);
    carry = logic<kCarry>(sum, next, other);
    sum = next;
  }

  WARPBIO_TARGET_AVX512 static void count(Vector& total, const Vector& bits) {
    const __m512i table = _mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100);
    const __m512i bytes =
        _mm512_add_epi8(_mm512_shuffle_epi8(table, __m512i(bits & 0x0F0F0F0F0F0F0F0F)),
                        _mm512_shuffle_epi8(table, __m512i(bits >> 4 & 0x0F0F0F0F0F0F0F0F)));
    total += Vector(_mm512_sad_epu8(bytes, _mm512_setzero_si512()));
  }
};

#define WARPBIO_TARGET_POPCNT __attribute__((target(WARPBIO_AVX512_FEATURES ",avx512vpopcntdq")))

struct Avx512Popcnt : Avx512 {
  static constexpr int kLevels = 0, kSingles = 4;

  WARPBIO_TARGET_POPCNT static void count(Vector& total, const Vector& bits) {
    total += Vector(_mm512_popcnt_epi64(__m512i(bits)));
  }
};
#endif

// The counters of one vector's worth of lanes against kSingles single vectors.
template <class Logic>
class Counters {
 public:
  using Vector = typename Logic::Vector;
  static constexpr int kLevels = Logic::kLevels, kSingles = Logic::kSingles;
  static constexpr std::size_t kLanes = sizeof(Vector) / 8;

  void multiply(const TernaryLanes* lanes, std::size_t lane, const TernaryWord* singles,
                std::size_t words, std::int32_t* out, std::size_t stride) {
    Vector total[kSingles] = {};
    for (std::size_t word = 0; word < words; word += 1 << kLevels) {
      Vector carries[kSingles];
      absorb<kLevels>(carries, lanes + word, lane, singles + word, words);
#pragma GCC unroll 4
      for (int s = 0; s < kSingles; ++s) Logic::count(total[s], carries[s]);
    }
#pragma GCC unroll 4
    for (int s = 0; s < kSingles; ++s) {
#pragma GCC unroll 5
      for (int level = kLevels; level >= 0; --level) {
        total[s] += total[s];
        Logic::count(total[s], bits_[level][s]);
      }
      typedef std::int32_t Narrow __attribute__((vector_size(4 * kLanes)));
      const Narrow dots = __builtin_convertvector(64 * words - total[s], Narrow);
      std::memcpy(out + s * stride + lane, &dots, sizeof dots);
    }
  }

 private:
  // Adds 2^Level words, and leaves the carries out of that level.
  template <int Level>
  void absorb(Vector (&carries)[kSingles], const TernaryLanes* lanes, std::size_t lane,
              const TernaryWord* singles, std::size_t words) {
    if constexpr (Level == 0) {
      Vector zero, sign;
      std::memcpy(&zero, lanes->zero + lane, sizeof zero);
      std::memcpy(&sign, lanes->sign + lane, sizeof sign);
#pragma GCC unroll 4
      for (int s = 0; s < kSingles; ++s) {
        Logic::add_products(bits_[0][s], carries[s], zero, sign, singles[s * words]);
      }
    } else {
      constexpr int kHalf = 1 << (Level - 1);
      Vector others[kSingles];
      absorb<Level - 1>(carries, lanes, lane, singles, words);
      absorb<Level - 1>(others, lanes + kHalf, lane, singles + kHalf, words);
#pragma GCC unroll 4
      for (int s = 0; s < kSingles; ++s) Logic::add(bits_[Level][s], carries[s], others[s]);
    }
  }

  Vector bits_[kLevels + 1][kSingles] = {};
};

struct Job {
  const TernaryLanes* lanes;
  const TernaryWord* singles;
  std::size_t count, words;
  std::int32_t* out;
  std::size_t stride;
};

template <class Logic>
void run(const Job job) {
  for (std::size_t single = 0; single < job.count; single += Logic::kSingles) {
    for (std::size_t lane = 0; lane < kTernaryLanes; lane += Counters<Logic>::kLanes) {
      Counters<Logic>().multiply(job.lanes, lane, job.singles + single * job.words, job.words,
                                 job.out + single * job.stride, job.stride);
    }
  }
}

__attribute__((flatten)) void run_portable(const Job& job) { run<PlainLogic<16>>(job); }
#if WARPBIO_X86
WARPBIO_TARGET_AVX2 __attribute__((flatten)) void run_avx2(const Job& job) { run<Avx2>(job); }
WARPBIO_TARGET_AVX512 __attribute__((flatten)) void run_avx512(const Job& job) { run<Avx512>(job); }
WARPBIO_TARGET_POPCNT __attribute__((flatten)) void run_popcnt(const Job& job) {
  run<Avx512Popcnt>(job);
}
#endif

}  // namespace

void ternary_dots([[maybe_unused]] Simd level, const TernaryLanes* lanes,
                  const TernaryWord* singles, std::size_t count, std::size_t words,
                  std::int32_t* out, std::size_t stride) {
  const Job job{lanes, singles, count, words, out, stride};
#if WARPBIO_X86
  if (level >= Simd::avx512_popcnt) return run_popcnt(job);
  if (level == Simd::avx512) return run_avx512(job);
  if (level == Simd::avx2) return run_avx2(job);
#endif
  run_portable(job);
}

}  // namespace warpbio::grm
