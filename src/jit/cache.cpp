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

constexpr std::size_t kDigestLength = 32;

int build_count = 0;

// Two unrelated 64-bit hashes; the first is FNV-1a.
std::string digest(const std::string& text) {
  u64 fnv = 0xcbf29ce484222325ULL;
  for (const unsigned char byte : text) fnv = (fnv ^ byte) * 0x100000001b3ULL;
  char hex[kDigestLength + 1];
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

CachedBuild::CachedBuild(const Toolchain& toolchain, const std::string& key, const char* extension)
    : path_(concat(toolchain.cache_folder, "/", digest(toolchain.fingerprint + key), extension)) {}

std::string CachedBuild::content() const {
  const std::string file = read_whole_file(path_);
  if (file.size() <= kDigestLength) return {};
  std::string build = file.substr(0, file.size() - kDigestLength);
  return file.compare(build.size(), kDigestLength, digest(build)) == 0 ? build : std::string();
}

bool CachedBuild::exists() const { return !content().empty(); }

void CachedBuild::ensure(const std::function<void(const std::string&)>& build) const {
  if (exists()) {
    std::error_code ignored;  // pruning goes by the time of last use
    std::filesystem::last_write_time(path_, std::filesystem::file_time_type::clock::now(), ignored);
    return;
  }
  const TemporaryFile fresh{concat(path_, ".", os::process_id())};
  build(fresh.path);
  ++build_count;
  const std::string built = read_whole_file(fresh.path);
  write_whole_file(fresh.path, built + digest(built));
  if (std::rename(fresh.path.c_str(), path_.c_str()) != 0) {
    fail("file", "\"", path_, "\" could not be written: ", std::strerror(errno), ".");
  }
}

}  // namespace warpbio::jit
