// Philox4x32-10 (Salmon, Moraes, Dror and Shaw 2011): a keyed bijection of a 128-bit counter. Put
// the seed in the key and the identity of the work item in the counter, and no schedule can change
// a result. Stands alone under a host compiler, nvcc and NVRTC.
#pragma once

#include <warpbio/portable.h>

namespace warpbio {

// A counter going in, or 128 random bits coming out.
struct Words {
  u32 a, b, c, d;
};

namespace philox_detail {
WARPBIO_INLINE u64 product(u32 a, u32 b) {
#ifdef __CUDA_ARCH__
  // Left to itself, nvcc follows each product with an addition of zero.
  u64 wide;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(wide) : "r"(a), "r"(b));
  return wide;
#else
  return u64{a} * b;
#endif
}

template <int Round>
WARPBIO_INLINE Words rounds(Words x, u32 key_low, u32 key_high) {
  if constexpr (Round == 10) {
    return x;
  } else {
    const u64 first = product(0xD2511F53u, x.a), second = product(0xCD9E8D57u, x.c);
    return rounds<Round + 1>({u32(second >> 32) ^ x.b ^ key_low, u32(second),
                              u32(first >> 32) ^ x.d ^ key_high, u32(first)},
                             key_low + 0x9E3779B9u, key_high + 0xBB67AE85u);
  }
}
}  // namespace philox_detail

// Free of loops and branches, so that a loop over counters vectorises.
WARPBIO_INLINE Words philox(u64 key, Words counter) {
  return philox_detail::rounds<0>(counter, u32(key), u32(key >> 32));
}

// An unrelated key for each `purpose` and `index`, for when the counter has no room for them.
WARPBIO_INLINE u64 derive_key(u64 seed, u32 purpose, u64 index = 0) {
  const Words bits = philox(seed, {u32(index), u32(index >> 32), purpose, ~0u});
  return u64{bits.b} << 32 | bits.a;
}

// Uniform numbers strictly between 0 and 1, from 32 and from 52 bits.
WARPBIO_INLINE double uniform(u32 bits) { return (bits + 0.5) * 0x1p-32; }
WARPBIO_INLINE double uniform(u32 high, u32 low) {
  return (double(u64{high} << 20 | low >> 12) + 0.5) * 0x1p-52;
}

}  // namespace warpbio
