#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <limits>
#include <new>

#include "core/error.h"

namespace warpbio {
namespace {

constexpr std::size_t kHugePage = 1 << 21;
constexpr double kUnknown = std::numeric_limits<double>::infinity();

// The number after `key` in a file of the kernel's, or its first number if `key` is empty.
double read_figure(const char* path, const std::string& key, double fallback) {
  std::ifstream file(path);
  std::string word;
  while (!key.empty() && file >> word && word != key) {
  }
  double value = 0;
  return file >> value ? value : fallback;
}

double free_host_memory() {
  const double machine = 1024 * (read_figure("/proc/meminfo", "MemAvailable:", kUnknown) +
                                 read_figure("/proc/meminfo", "SwapFree:", 0));
  const double container = read_figure("/sys/fs/cgroup/memory.max", "", kUnknown) -
                           read_figure("/sys/fs/cgroup/memory.stat", "anon", 0);
  return std::min(machine, container);
}

}  // namespace

std::string format_bytes(double bytes) {
  const char* units[] = {"bytes", "kB", "MB", "GB", "TB", "PB"};
  int unit = 0;
  for (; bytes >= 999.5 && unit < 5; ++unit) bytes /= 1000;
  char text[48];
  std::snprintf(text, sizeof text, "%.3g %s", bytes, units[unit]);
  return text;
}

void require_host_memory(const Context& context, double bytes, const std::string& what) {
  if (context.host_memory > 0) {
    if (bytes <= static_cast<double>(context.host_memory)) return;
    fail("memory", what, " needs ", format_bytes(bytes), " of memory, but the option ",
         "warpbio.host_memory allows ", format_bytes(context.host_memory), ".");
  }
  if (bytes < 1e8) return;  // not worth reading the kernel's files for
  const double available = free_host_memory();
  if (bytes > available) {
    fail("memory", what, " needs ", format_bytes(bytes), " of memory, but only ",
         format_bytes(available), " is free.");
  }
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t begin = round_up(address, kHugePage);
  const std::uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  if (end > begin) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

void* allocate_aligned(std::size_t bytes) {
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  const std::size_t padded = round_up(std::max<std::size_t>(bytes, 1), alignment);
  void* data = nullptr;
  if (padded < bytes || posix_memalign(&data, alignment, padded) != 0) throw std::bad_alloc();
  prefer_huge_pages(data, padded);
  return data;
}

}  // namespace warpbio
