// Compiles generated source for the CPU at run time.
#pragma once

#include "core/context.h"
#include "jit/toolchain.h"

namespace warpbio::jit {

// The width of DoubleLanes and FloatLanes in code built for this level.
int vector_bytes(Simd simd);

// Whether the CPU compiles a model, or interprets it.
enum class Compile {
  never,
  if_repaid,  // see payback.h
  preferred,  // unless the compiler is missing or fails
  always,     // or else fails
};
Compile parse_compile(const std::string& name);

// Builds `source` with the toolchain's compiler for the context's SIMD level, with
// WARPBIO_VECTOR_BYTES defined, and returns the address of its kernel, which stays loaded. Under
// Compile::always a failure is a "compile" error; otherwise it gives null and a notice.
void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source,
                  Compile policy);

// Whether host_kernel() would find its build in the cache.
bool is_built(const Context& context, const Toolchain& toolchain, const std::string& source);

}  // namespace warpbio::jit
