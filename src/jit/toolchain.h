// What the run-time compilers need to know of the installation.
#pragma once

#include <string>
#include <vector>

namespace warpbio::jit {

struct Toolchain {
  std::vector<std::string> compiler;  // the command and its first arguments; empty if there is none
  std::string include_folder;         // holds warpbio/lanes.h
  std::string cache_folder;
  bool lasting_cache;       // other sessions may have left builds there
  std::string fingerprint;  // of the headers and the compiler
};

// Every generated source defines one function of this name, with C linkage.
inline constexpr const char* kKernelName = "warpbio_kernel";

}  // namespace warpbio::jit
