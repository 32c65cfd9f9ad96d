#include "core/memory.h"

#include <algorithm>
#include <cstdio>
#include <new>

#include "core/error.h"
#include "core/system.h"

namespace warpbio {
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
  const double available = os::free_memory();
  if (bytes > available) {
    fail("memory", what, " needs ", format_bytes(bytes), " of memory, but only ",
         format_bytes(available), " is free.");
  }
}

void* allocate_aligned(std::size_t bytes) {
  constexpr std::size_t kHugePage = 1 << 21;
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  const std::size_t padded = round_up(std::max<std::size_t>(bytes, 1), alignment);
  void* data = padded < bytes ? nullptr : std::aligned_alloc(alignment, padded);
  if (data == nullptr) throw std::bad_alloc();
  os::prefer_huge_pages(data, padded);
  return data;
}

}  // namespace warpbio
