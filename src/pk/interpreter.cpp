#include "pk/interpreter.h"

namespace warpbio::pk {

void interpret([[maybe_unused]] Simd simd, const Piece& piece) {
#if WARPBIO_X86
  if (simd >= Simd::avx512) return interpret_avx512(piece);
  if (simd == Simd::avx2) return interpret_avx2(piece);
#endif
  interpret_portable(piece);
}

}  // namespace warpbio::pk
