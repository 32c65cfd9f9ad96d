#include "core/context.h"

#include <iterator>

#include "core/error.h"

namespace warpbio {
namespace {

constexpr const char* kBackendNames[] = {"auto", "cuda", "cpu", "reference", "hybrid"};

}  // namespace

Backend parse_backend(const std::string& name) {
  for (std::size_t i = 0; i < std::size(kBackendNames); ++i) {
    if (name == kBackendNames[i]) return static_cast<Backend>(i);
  }
  fail("input", "There is no back end called \"", name, "\".");
}

const char* backend_name(Backend backend) { return kBackendNames[static_cast<int>(backend)]; }

}  // namespace warpbio
