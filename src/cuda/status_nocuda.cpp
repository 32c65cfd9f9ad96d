#include "build_config.h"
#include "cuda/status.h"

namespace warpbio::cuda {

const Status& status() {
  static const Status absent = [] {
    Status result;
    result.reason = concat("warpbio was built without CUDA, because ", build::kNoCudaReason);
    result.remedy =
        "Install the CUDA toolkit (12 or later), then reinstall warpbio with "
        "the environment variable WARPBIO_CUDA=yes.";
    return result;
  }();
  return absent;
}

bool started() { return false; }

void activate(int) { fail_unusable(status()); }

MemoryUse take_memory_use() { return {0, 0}; }

std::size_t free_memory() { return 0; }

void occupy_all_but(double) {}

}  // namespace warpbio::cuda
