#include "core/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <malloc.h>
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>

#include "core/context.h"
#include "core/error.h"

extern char** environ;

namespace warpbio::os {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// The number after `key` in a file of the kernel's, or its first number if `key` is empty.
double read_figure(const std::string& path, const std::string& key, double fallback) {
  std::ifstream file(path);
  std::string word;
  while (!key.empty() && file >> word && word != key) {
  }
  double value = 0;
  return file >> value ? value : fallback;
}

// The folders of this process's control group and of its ancestors, any of which may set a limit.
// A line of /proc/self/cgroup is "id:controllers:path", with no controllers in version 2; see
// cgroups(7).
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    const bool version_1 = ("," + controllers + ",").find("," + controller + ",") != path.npos;
    if (!version_1 && !controllers.empty()) continue;
    const std::string mount = root + "/sys/fs/cgroup" + (version_1 ? "/" + controller : "");
    for (path += '/'; path.find('/') != path.npos;) {
      path.erase(path.rfind('/'));
      folders.push_back(mount + path);
    }
  }
  return folders;
}

// Ends a process group unless its leader has finished.
struct ProcessGroup {
  pid_t leader = 0;
  ~ProcessGroup() {
    if (leader == 0) return;
    kill(-leader, SIGTERM);
    waitpid(leader, nullptr, 0);
  }
};

pid_t spawn(std::vector<std::string>& command, const std::string& log) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&files, 1, 2);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    fail("compile", "The compiler ", command[0], " did not start: ", std::strerror(error), ".");
  }
  return id;
}

}  // namespace

long process_id() { return getpid(); }

// The kernel's flags are the ninth field of /proc/self/stat. The second is the program's name in
// brackets, which may hold anything; see proc(5).
bool is_forked_copy() {
  constexpr unsigned kForkedWithoutExec = 0x40;  // PF_FORKNOEXEC in linux/sched.h
  const std::string stat = concat(std::ifstream("/proc/self/stat").rdbuf());
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 9; ++field) fields >> skipped;
  unsigned flags = 0;
  return fields >> flags && (flags & kForkedWithoutExec) != 0;
}

bool run_program(Monitor& monitor, std::vector<std::string> command, const std::string& log) {
  ProcessGroup group{spawn(command, log)};
  int status = 0;
  while (waitpid(group.leader, &status, WNOHANG) == 0) {
    usleep(2000);
    monitor.poll();
  }
  group.leader = 0;
  return status == 0;
}

std::optional<int> core_limit(const std::string& root) {
  const char* slurm = std::getenv("SLURM_CPUS_PER_TASK");
  double cores = slurm != nullptr && std::atoi(slurm) > 0 ? std::atoi(slurm) : kNoLimit;
  for (const std::string& group : control_groups(root, "cpu")) {
    double quota = read_figure(group + "/cpu.cfs_quota_us", "", 0);
    double period = read_figure(group + "/cpu.cfs_period_us", "", 0);
    if (quota == 0) std::ifstream(group + "/cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return cores < kNoLimit ? std::optional<int>(cores) : std::nullopt;
}

// A group's cached files do not count as used, since the kernel gives them up when asked.
double free_memory(const std::string& root) {
  double free = 1024 * (read_figure(root + "/proc/meminfo", "MemAvailable:", kNoLimit) +
                        read_figure(root + "/proc/meminfo", "SwapFree:", 0));
  for (const std::string& group : control_groups(root, "memory")) {
    const double limit = std::min(read_figure(group + "/memory.max", "", kNoLimit),
                                  read_figure(group + "/memory.limit_in_bytes", "", kNoLimit));
    const double used = read_figure(group + "/memory.stat", "anon", 0) +
                        read_figure(group + "/memory.stat", "total_rss", 0);
    free = std::min(free, limit - used);
  }
  return free;
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = 1 << 21;
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  const std::uintptr_t begin = round_up(address, kHugePage);
  const std::uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  if (end > begin) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

std::optional<double> heap_bytes() {
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return std::nullopt;
#endif
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void* find_loaded_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

SharedLibrary::SharedLibrary(const std::string& title, const std::vector<std::string>& paths)
    : title_(title) {
  std::string reasons;
  for (const std::string& path : paths) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    reasons += concat("\n  ", dlerror());
  }
  fail("backend", title, " could not be loaded:", reasons);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    fail("backend", title_, " has no function ", name, "; it may be too old.");
  }
  return address;
}

}  // namespace warpbio::os
