// Whether a GPU can be used. This is the only header of src/cuda that exists in every build.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/error.h"

namespace warpbio::cuda {

struct Device {
  std::string name;
  int capability;  // 90 for compute capability 9.0
  int multiprocessors;
  std::size_t memory;
};

struct Status {
  bool usable = false;
  std::string reason;  // why not, as a clause
  std::string remedy;  // a sentence
  int runtime_version = 0;
  int driver_version = 0;
  std::vector<Device> devices;
};

// Loads the driver on first use, but makes no context.
const Status& status();

// Whether this process has made a context.
bool started();

// Makes `device` current for the calling thread, or fails with the reason and the remedy.
void activate(int device);

// Bytes that device buffers hold now, and the most that they held since the last call.
struct MemoryUse {
  std::size_t live;
  std::size_t peak;
};
MemoryUse take_memory_use();

// Bytes that no process holds on the current card.
std::size_t free_memory();

// Whether the current card has too little left for the libraries' kernels and work space.
inline bool nearly_full() { return free_memory() < std::size_t{256} << 20; }

// For tests of a full card: holds all of its free memory but `spare` bytes, until the next call.
void occupy_all_but(double spare);

[[noreturn]] inline void fail_unusable(const Status& status) {
  fail("backend", "No GPU can be used: ", status.reason, ". ", status.remedy);
}

}  // namespace warpbio::cuda
