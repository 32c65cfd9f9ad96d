// Dot products of vectors of -1, 0 and 1, held as two bits a value.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/simd.h"

namespace warpbio::grm {

// 64 values: bit k of `zero` is set where value k is 0, and otherwise `sign` has its sign.
struct TernaryWord {
  std::uint64_t zero, sign;
};

// The same word of eight vectors, interleaved so that each takes a SIMD lane.
inline constexpr std::size_t kTernaryLanes = 8;
struct alignas(64) TernaryLanes {
  std::uint64_t zero[kTernaryLanes], sign[kTernaryLanes];
};

// The length in words must be a multiple of this, and the number of single vectors of four.
inline constexpr std::size_t kTernaryStep = 16;

// Multiplies eight interleaved vectors by each of `count` single ones, stored one after another:
// out[single * stride + lane].
void ternary_dots(Simd level, const TernaryLanes* lanes, const TernaryWord* singles,
                  std::size_t count, std::size_t words, std::int32_t* out, std::size_t stride);

}  // namespace warpbio::grm
