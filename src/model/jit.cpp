#include "model/jit.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>
#include <warpbio/portable.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <unordered_map>

#include "core/error.h"
#include "core/shared_library.h"

extern char** environ;

namespace warpbio::model {
namespace {

int build_count = 0;

struct TemporaryFile {
  std::string path;
  ~TemporaryFile() { std::remove(path.c_str()); }
};

// Two unrelated 64-bit hashes; the first is FNV-1a.
std::string digest(const std::string& text) {
  u64 fnv = 0xcbf29ce484222325ULL;
  for (const unsigned char byte : text) fnv = (fnv ^ byte) * 0x100000001b3ULL;
  char hex[33];
  std::snprintf(hex, sizeof hex, "%016llx%016llx", fnv, u64{std::hash<std::string>{}(text)});
  return hex;
}

// A program run without a shell, in a process group that ends with this object.
class Process {
 public:
  Process(std::vector<std::string> words, const std::string& log) {
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, 1, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, 1, 2);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error =
        posix_spawnp(&id_, arguments[0], &files, &attributes, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (error != 0)
      fail("compile", "The compiler ", words[0], " did not start: ", std::strerror(error), ".");
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  ~Process() {
    if (id_ == 0) return;
    kill(-id_, SIGTERM);
    waitpid(id_, nullptr, 0);
  }

  // Returns false if it failed. R's handler for forked workers may collect the child first, and
  // then the caller has to judge by the files.
  bool wait(const Context& context) {
    int status = 0;
    while (waitpid(id_, &status, WNOHANG) == 0) {
      usleep(2000);
      context.monitor->poll();
    }
    id_ = 0;
    return status == 0;
  }

 private:
  pid_t id_ = 0;
};

std::vector<std::string> host_flags(Simd simd) {
  std::vector<std::string> flags = {"-std=gnu++17",
                                    "-O2",
                                    "-fPIC",
                                    "-shared",
                                    "-pipe",
                                    "-w",
                                    "-fvisibility=hidden",
                                    "-ftree-vectorize",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-ffp-contract=fast",
                                    concat("-DWARPBIO_VECTOR_BYTES=", vector_bytes(simd))};
  if (simd >= Simd::avx2) flags.insert(flags.end(), {"-mavx2", "-mfma"});
  if (simd >= Simd::avx512) {
    flags.insert(flags.end(), {"-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl",
                               "-mprefer-vector-width=512"});
  }
  return flags;
}

void compile_for_host(const Context& context, const Toolchain& toolchain, const std::string& source,
                      const std::string& library) {
  if (toolchain.compiler.empty()) {
    fail("compile",
         "No C++ compiler was found. Install the one that R was built with, name one in ",
         "options(warpbio.compiler), or pass compile = FALSE to use the interpreter.");
  }
  const TemporaryFile code{library + ".cpp"}, log{library + ".log"};
  write_whole_file(code.path, source);
  std::vector<std::string> command = toolchain.compiler;
  for (const std::string& flag : host_flags(context.simd)) command.push_back(flag);
  command.insert(command.end(), {"-I" + toolchain.include_folder, code.path, "-o", library, "-lm"});
  context.monitor->begin("Compiling the model", 0);
  if (!Process(command, log.path).wait(context) || access(library.c_str(), R_OK) != 0) {
    fail("compile", "The compiler ", command[0], " could not build the model:\n",
         read_whole_file(log.path).substr(0, 3000));
  }
}

}  // namespace

int vector_bytes(Simd simd) { return simd >= Simd::avx512 ? 64 : simd == Simd::avx2 ? 32 : 16; }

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
  if (access(path.c_str(), R_OK) == 0) {
    utime(path.c_str(), nullptr);  // pruning goes by the time of last use
    return path;
  }
  const TemporaryFile fresh{concat(path, ".", getpid())};
  build(fresh.path);
  ++build_count;
  if (std::rename(fresh.path.c_str(), path.c_str()) != 0) {
    fail("file", "\"", path, "\" could not be written: ", std::strerror(errno), ".");
  }
  return path;
}

void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source) {
  static std::unordered_map<std::string, void*> loaded;
  std::string key;
  for (const std::string& word : toolchain.compiler) key += word + " ";
  for (const std::string& flag : host_flags(context.simd)) key += flag + " ";
  key += source;
  void*& kernel = loaded[key];
  if (kernel == nullptr) {
    const std::string path = cached_file(toolchain, key, ".so", [&](const std::string& library) {
      compile_for_host(context, toolchain, source, library);
    });
    kernel = SharedLibrary("The compiled model", {path}).function<void>(kKernelName);
  }
  return kernel;
}

}  // namespace warpbio::model
