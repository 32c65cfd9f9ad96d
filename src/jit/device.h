// Compiles generated source with NVRTC and launches it. Only CUDA builds define these.
#pragma once

#include "core/context.h"
#include "jit/toolchain.h"

struct CUfunc_st;
struct CUstream_st;

namespace warpbio::jit {

// For tests: NVRTC is taken to know no architecture after this one.
void assume_newest_architecture(int capability);

// Machine code for a compute capability such as 90 or, for a card that is newer than the toolkit,
// PTX for the driver to finish. It needs the toolkit, but no GPU.
std::string compile_for_card(const Context& context, const Toolchain& toolchain,
                             const std::string& source, int capability);

// The kernel of `source`, loaded on the context's card, which must be active.
class DeviceKernel {
 public:
  DeviceKernel(const Context& context, const Toolchain& toolchain, const std::string& source);

  // The kernel takes one parameter, by value.
  void launch(std::size_t blocks, int threads, CUstream_st* stream, const void* parameter,
              std::size_t shared_bytes = 0) const;

 private:
  CUfunc_st* function_;
};

}  // namespace warpbio::jit
