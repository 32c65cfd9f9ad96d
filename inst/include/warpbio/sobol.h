// Sobol's quasi-random points, in the Gray-code order of Antonov and Saleev (1979).
#pragma once

#include <warpbio/portable.h>
#include <warpbio/sobol_table.h>

namespace warpbio::sobol {

// A coordinate is an integer of this many bits, to be divided by 2^kBits.
inline constexpr int kBits = 30;

// The direction numbers of one dimension.
struct Directions {
  u32 v[kBits];

  // The coordinate of point number `index`. Point 0 is the origin.
  WARPBIO_INLINE u32 at(u64 index) const {
    const u64 gray = index ^ index >> 1;
    u32 coordinate = 0;
    for (int bit = 0; bit < kBits; ++bit) coordinate ^= (gray >> bit & 1) * v[bit];
    return coordinate;
  }

  // The same, given the coordinate of the point before.
  WARPBIO_INLINE u32 at(u64 index, u32 previous) const {
#ifdef __CUDA_ARCH__
    return previous ^ v[__ffsll(index) - 1];
#else
    return previous ^ v[__builtin_ctzll(index)];
#endif
  }
};

// Writes the first `dimensions`, up to kMostDimensions, on the host. For the polynomial
// x^s + a_1 x^(s-1) + ... + a_(s-1) x + 1, the numbers after the initial ones follow from
//   v_k = a_1 v_(k-1) xor ... xor a_(s-1) v_(k-s+1) xor v_(k-s) xor (v_(k-s) / 2^s)
// (Bratley and Fox 1988). The first dimension is van der Corput's sequence.
inline void write_directions(int dimensions, Directions* out) {
  for (int k = 0; dimensions > 0 && k < kBits; ++k) out[0].v[k] = u32{1} << (kBits - 1 - k);
  const unsigned short* row = kTable;
  for (int d = 1; d < dimensions; ++d) {
    const unsigned polynomial = *row++;
    int degree = 0;
    while (polynomial >> (degree + 1) != 0) ++degree;
    u32* v = out[d].v;
    for (int k = 0; k < degree; ++k) v[k] = u32{*row++} << (kBits - 1 - k);
    for (int k = degree; k < kBits; ++k) {
      v[k] = v[k - degree] ^ v[k - degree] >> degree;
      for (int j = 1; j < degree; ++j) v[k] ^= (polynomial >> (degree - j) & 1) * v[k - j];
    }
  }
}

}  // namespace warpbio::sobol
