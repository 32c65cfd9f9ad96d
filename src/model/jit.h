// Compiles generated source at run time. Builds are cached by content, in memory and in a folder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/context.h"

namespace warpbio::model {

// From jit_toolchain() in R.
struct Toolchain {
  std::vector<std::string> compiler;  // the command and its first arguments; empty if there is none
  std::string include_folder;         // holds warpbio/lanes.h
  std::string cache_folder;
  std::string fingerprint;  // of the headers and the compiler
};

// Every generated source defines one function of this name, with C linkage.
inline constexpr const char* kKernelName = "warpbio_kernel";

// The width of DoubleLanes and FloatLanes in code built for this level.
int vector_bytes(Simd simd);

// Builds `source` with R's compiler for the context's SIMD level, with WARPBIO_VECTOR_BYTES
// defined, and returns the address of its kernel, which stays loaded. Failure is a "compile" error.
void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source);

// The path of the cached file for `key`, which `build` writes under a temporary name if it is new.
std::string cached_file(const Toolchain& toolchain, const std::string& key, const char* extension,
                        const std::function<void(const std::string& path)>& build);

// How many builds this process has run, as opposed to found in the cache.
int builds_run();

std::string read_whole_file(const std::string& path);
void write_whole_file(const std::string& path, const std::string& content);

}  // namespace warpbio::model
