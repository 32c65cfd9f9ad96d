// Compiles generated source for the CPU at run time.
#pragma once

#include "core/context.h"
#include "jit/toolchain.h"

namespace warpbio::jit {

// The width of DoubleLanes and FloatLanes in code built for this level.
int vector_bytes(Simd simd);

// Builds `source` with the toolchain's compiler for the context's SIMD level, with
// WARPBIO_VECTOR_BYTES defined, and returns the address of its kernel, which stays loaded. Failure
// is a "compile" error.
void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source);

}  // namespace warpbio::jit
