// The purposes that one seed serves, each through a key of its own.
#pragma once

#include <warpbio/philox.h>

namespace warpbio::wf {

enum Stream : u32 { kDriftStream, kBirthStream, kStandingStream, kSampleStream, kBootstrapStream };

// The number that decides a mutation's copies in the random sample from one population.
WARPBIO_INLINE double sample_uniform(u64 key, u64 mutation, u32 population) {
  const Words bits = philox(key, {u32(mutation), population, u32(mutation >> 32), 0});
  return uniform(bits.a, bits.b);
}

}  // namespace warpbio::wf
