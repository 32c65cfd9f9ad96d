// The purposes that one seed serves, each through a key of its own.
#pragma once

#include <warpbio/portable.h>

namespace warpbio::wf {

enum Stream : u32 { kDriftStream, kBirthStream, kStandingStream, kSampleStream, kBootstrapStream };

}  // namespace warpbio::wf
