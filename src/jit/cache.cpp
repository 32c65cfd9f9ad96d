#include "jit/cache.h"

#include <warpbio/portable.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/error.h"
#include "core/system.h"

namespace warpbio::jit {
namespace {

int build_count = 0;

// Two unrelated 64-bit hashes; the first is FNV-1a.
std::string digest(const std::string& text) {
  u64 fnv = 0xcbf29ce484222325ULL;
  for (const unsigned char byte : text) fnv = (fnv ^ byte) * 0x100000001b3ULL;
  char hex[33];
  std::snprintf(hex, sizeof hex, "%016llx%016llx", fnv, u64{std::hash<std::string>{}(text)});
  return hex;
}

}  // namespace

int builds_run() { return build_count; }

std::string read_whole_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return concat(file.rdbuf());
}

void write_whole_file(const std::string& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << content << std::flush)) fail("file", "\"", path, "\" could not be written.");
}

std::string cached_file(const Toolchain& toolchain, const std::string& key, const char* extension,
                        const std::function<void(const std::string&)>& build) {
  const std::string path =
      concat(toolchain.cache_folder, "/", digest(toolchain.fingerprint + key), extension);
  if (std::ifstream(path)) {
    std::error_code ignored;  // pruning goes by the time of last use
    std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
    return path;
  }
  const TemporaryFile fresh{concat(path, ".", os::process_id())};
  build(fresh.path);
  ++build_count;
  if (std::rename(fresh.path.c_str(), path.c_str()) != 0) {
    fail("file", "\"", path, "\" could not be written: ", std::strerror(errno), ".");
  }
  return path;
}

}  // namespace warpbio::jit
