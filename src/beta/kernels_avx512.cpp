#include "beta/kernels.h"

#if WARPBIO_X86
#include <immintrin.h>
#include <warpbio/portable.h>

WARPBIO_BEGIN_TARGET(WARPBIO_AVX512_FEATURES)

namespace warpbio::beta {
namespace {
namespace isa {

using Register = double __attribute__((vector_size(64)));
using Bits = u64 __attribute__((vector_size(64)));
using Flags = __mmask8;
constexpr int kRegisters = 2;

// GCC's unmasked forms of some intrinsics trip its own warning about uninitialised values.
constexpr Flags kAll = 0xff;

WARPBIO_INLINE Flags less(Register a, Register b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
WARPBIO_INLINE Flags less_equal(Register a, Register b) {
  return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
}
WARPBIO_INLINE Flags equal(Register a, Register b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
WARPBIO_INLINE bool any(Flags flags) { return flags != 0; }
WARPBIO_INLINE Register choose(Flags flags, Register yes, Register no) {
  return _mm512_mask_blend_pd(flags, no, yes);
}
WARPBIO_INLINE Register at_most(Register x, Register bound) {
  return _mm512_maskz_min_pd(kAll, x, bound);
}
WARPBIO_INLINE Register at_least(Register x, Register bound) {
  return _mm512_maskz_max_pd(kAll, x, bound);
}
WARPBIO_INLINE Register root(Register x) { return _mm512_maskz_sqrt_pd(kAll, x); }
WARPBIO_INLINE Register product_error(Register a, Register b, Register product) {
  return _mm512_fmsub_pd(a, b, product);
}
WARPBIO_INLINE Register binary_exponent(Register x) { return _mm512_maskz_getexp_pd(kAll, x); }
WARPBIO_INLINE Register times_power_of_two(Register x, Register k) {
  return _mm512_maskz_scalef_pd(kAll, x, k);
}

// Four terms of a lane's cell, and the same four of the cell four lanes on.
WARPBIO_INLINE __m512d halves(const Cell* cells, const u64* index, int from) {
  const __m512d low = _mm512_castpd256_pd512(_mm256_load_pd(cells[index[0]].terms + from));
  return _mm512_maskz_insertf64x4(kAll, low, _mm256_load_pd(cells[index[4]].terms + from), 1);
}

// A cell is one cache line, and transposing eight of them is much faster than eight gathers.
WARPBIO_INLINE void load_cells(const Cell* cells, const u64* index, Register* terms) {
  const __m512i first = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
  const __m512i second = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
#pragma GCC unroll 2
  for (int from = 0; from < kCellTerms; from += 4) {
    const __m512d a = halves(cells, index, from), b = halves(cells, index + 1, from);
    const __m512d c = halves(cells, index + 2, from), d = halves(cells, index + 3, from);
    const __m512d even_ab = _mm512_maskz_unpacklo_pd(kAll, a, b);
    const __m512d even_cd = _mm512_maskz_unpacklo_pd(kAll, c, d);
    const __m512d odd_ab = _mm512_maskz_unpackhi_pd(kAll, a, b);
    const __m512d odd_cd = _mm512_maskz_unpackhi_pd(kAll, c, d);
    terms[from] = _mm512_permutex2var_pd(even_ab, first, even_cd);
    terms[from + 1] = _mm512_permutex2var_pd(odd_ab, first, odd_cd);
    terms[from + 2] = _mm512_permutex2var_pd(even_ab, second, even_cd);
    terms[from + 3] = _mm512_permutex2var_pd(odd_ab, second, odd_cd);
  }
}

}  // namespace isa
}  // namespace
}  // namespace warpbio::beta

#include "beta/loops.h"

WARPBIO_END_TARGET

warpbio::beta::Kernels warpbio::beta::avx512_kernels() { return kKernels; }
#endif
