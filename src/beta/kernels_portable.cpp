// Registers of two doubles, which SSE2 and NEON have and which the compiler emulates elsewhere.
#include <warpbio/beta/scalar.h>

#include "beta/kernels.h"

namespace warpbio::beta {
namespace {
namespace isa {

using Register = double __attribute__((vector_size(16)));
using Bits = u64 __attribute__((vector_size(16)));
using Flags = decltype(Register() < Register());
constexpr int kRegisters = 2;

WARPBIO_INLINE bool any(Flags flags) { return (flags[0] | flags[1]) != 0; }
WARPBIO_INLINE Register choose(Flags flags, Register yes, Register no) {
  return Register((Bits(flags) & Bits(yes)) | (~Bits(flags) & Bits(no)));
}
WARPBIO_INLINE Register at_most(Register x, Register bound) { return x < bound ? x : bound; }
WARPBIO_INLINE Register at_least(Register x, Register bound) { return x > bound ? x : bound; }
WARPBIO_INLINE Register root(Register x) { return Register{sqrt(x[0]), sqrt(x[1])}; }

WARPBIO_INLINE Register product_error(Register a, Register b, Register product) {
#if WARPBIO_HAS_FMA
  return Register{fma(a[0], b[0], -product[0]), fma(a[1], b[1], -product[1])};
#else
  return split_product_error(a, Register(upper_half(Bits(a))), b, Register(upper_half(Bits(b))),
                             product);
#endif
}

WARPBIO_INLINE void load_cells(const Cell* cells, const u64* index, Register* terms) {
#pragma GCC unroll 8
  for (int i = 0; i < kCellTerms; ++i) {
    terms[i] = Register{cells[index[0]].terms[i], cells[index[1]].terms[i]};
  }
}

}  // namespace isa
}  // namespace
}  // namespace warpbio::beta

#include "beta/generic_registers.h"
#include "beta/loops.h"

warpbio::beta::Kernels warpbio::beta::portable_kernels() { return kKernels; }
