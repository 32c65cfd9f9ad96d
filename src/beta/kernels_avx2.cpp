#include "beta/kernels.h"

#if WARPBIO_X86
#include <immintrin.h>
#include <warpbio/portable.h>

WARPBIO_BEGIN_TARGET(WARPBIO_AVX2_FEATURES)

namespace warpbio::beta {
namespace {
namespace isa {

using Register = double __attribute__((vector_size(32)));
using Bits = u64 __attribute__((vector_size(32)));
using Flags = decltype(Register() < Register());
constexpr int kRegisters = 4;

WARPBIO_INLINE bool any(Flags flags) { return _mm256_movemask_pd(Register(flags)) != 0; }
WARPBIO_INLINE Register choose(Flags flags, Register yes, Register no) {
  return _mm256_blendv_pd(no, yes, Register(flags));
}
WARPBIO_INLINE Register at_most(Register x, Register bound) { return _mm256_min_pd(x, bound); }
WARPBIO_INLINE Register at_least(Register x, Register bound) { return _mm256_max_pd(x, bound); }
WARPBIO_INLINE Register root(Register x) { return _mm256_sqrt_pd(x); }
WARPBIO_INLINE Register product_error(Register a, Register b, Register product) {
  return _mm256_fmsub_pd(a, b, product);
}

WARPBIO_INLINE void load_cells(const Cell* cells, const u64* index, Register* terms) {
#pragma GCC unroll 4
  for (int from = 0; from < kCellTerms; from += 2) {
    const __m256d even =
        _mm256_loadu2_m128d(cells[index[2]].terms + from, cells[index[0]].terms + from);
    const __m256d odd =
        _mm256_loadu2_m128d(cells[index[3]].terms + from, cells[index[1]].terms + from);
    terms[from] = _mm256_unpacklo_pd(even, odd);
    terms[from + 1] = _mm256_unpackhi_pd(even, odd);
  }
}

}  // namespace isa
}  // namespace
}  // namespace warpbio::beta

#include "beta/generic_registers.h"
#include "beta/loops.h"

WARPBIO_END_TARGET

warpbio::beta::Kernels warpbio::beta::avx2_kernels() { return kKernels; }
#endif
