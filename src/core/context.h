// Everything that a computation needs to know about where and how it runs.
#pragma once

#include <cstddef>
#include <string>

#include "core/monitor.h"
#include "core/simd.h"

namespace warpbio {

// `hybrid` shares one call between the CPU and the GPU, in the families that offer it.
enum class Backend { automatic, cuda, cpu, reference, hybrid };

Backend parse_backend(const std::string& name);
const char* backend_name(Backend backend);

struct Context {
  Backend backend = Backend::automatic;
  int threads = 1;
  int device = 0;
  Simd simd = Simd::portable;
  std::size_t gpu_memory = 0;   // the user's limit in bytes; 0 for whatever is free
  std::size_t host_memory = 0;  // likewise
  Monitor* monitor = nullptr;   // never null in a running call
};

constexpr std::size_t divide_up(std::size_t n, std::size_t step) { return (n + step - 1) / step; }
constexpr std::size_t round_up(std::size_t n, std::size_t step) {
  return divide_up(n, step) * step;
}

}  // namespace warpbio
