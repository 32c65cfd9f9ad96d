#include "jit/host.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>

#include "core/error.h"
#include "core/notice.h"
#include "core/system.h"
#include "jit/cache.h"

namespace warpbio::jit {
namespace {

std::vector<std::string> host_flags(const Toolchain& toolchain, Simd simd,
                                    const std::string& source) {
  std::vector<std::string> flags = {"-std=gnu++17",
                                    "-O2",
                                    "-fPIC",
                                    "-shared",
                                    "-pipe",
                                    "-w",
                                    "-fvisibility=hidden",
                                    "-ftree-vectorize",
                                    "-fno-math-errno",
                                    "-fno-trapping-math"};
  // The code comes with its terms shared and its loops unrolled. Where it is too long for
  // registers, GCC's -O1 runs about as fast as -O2, which it overrides, and builds in two thirds of
  // the time.
  constexpr std::size_t kLongSourceBytes = 20000;
  const auto is_clang = [](const std::string& word) { return word.find("clang") != word.npos; };
  if (source.size() > kLongSourceBytes &&
      std::none_of(toolchain.compiler.begin(), toolchain.compiler.end(), is_clang)) {
    flags.push_back("-O1");
  }
  flags.push_back("-ffp-contract=off");  // see multiply_add() in warpbio/lane_math.h
  flags.push_back("-nostdinc++");        // <cmath> takes longer to read than a small model
  flags.push_back(concat("-DWARPBIO_VECTOR_BYTES=", vector_bytes(simd)));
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
    fail("compile", "No C++ compiler was found. Install the one that warpbio was built with, or ",
         "name one in the option warpbio.compiler.");
  }
  const TemporaryFile code{library + ".cpp"}, log{library + ".log"};
  write_whole_file(code.path, source);
  std::vector<std::string> command = toolchain.compiler;
  for (const std::string& flag : host_flags(toolchain, context.simd, source))
    command.push_back(flag);
  command.insert(command.end(), {"-I" + toolchain.include_folder, code.path, "-o", library, "-lm"});
  context.monitor->begin("Compiling the model", 0);
  if (!os::run_program(*context.monitor, command, log.path) || !std::filesystem::exists(library)) {
    fail("compile", "The compiler ", command[0], " could not build the model:\n",
         read_whole_file(log.path).substr(0, 3000));
  }
}

std::string build_key(const Context& context, const Toolchain& toolchain,
                      const std::string& source) {
  std::string key;
  for (const std::string& word : toolchain.compiler) key += word + " ";
  for (const std::string& flag : host_flags(toolchain, context.simd, source)) key += flag + " ";
  return key + source;
}

void* load_kernel(const std::string& path) {
  try {
    return os::SharedLibrary("The compiled model", {path}).function<void>(kKernelName);
  } catch (const Error& error) {
    fail("compile", error.what(), "\nIf that folder may not hold programs (noexec), name another ",
         "in the option warpbio.cache.");
  }
}

}  // namespace

Compile parse_compile(const std::string& name) {
  if (name == "never") return Compile::never;
  if (name == "if_repaid") return Compile::if_repaid;
  if (name == "preferred") return Compile::preferred;
  if (name == "always") return Compile::always;
  fail("input", "There is no rule \"", name, "\" for compiling.");
}

int vector_bytes(Simd simd) { return simd >= Simd::avx512 ? 64 : simd == Simd::avx2 ? 32 : 16; }

bool is_built(const Context& context, const Toolchain& toolchain, const std::string& source) {
  return CachedBuild(toolchain, build_key(context, toolchain, source), ".so").exists();
}

void* host_kernel(const Context& context, const Toolchain& toolchain, const std::string& source,
                  Compile policy) {
  static std::unordered_map<std::string, void*> loaded;
  static std::unordered_set<std::string> failed;
  const std::string key = build_key(context, toolchain, source);
  void*& kernel = loaded[key];
  if (kernel != nullptr) return kernel;
  const CachedBuild build(toolchain, key, ".so");
  if (policy != Compile::always && failed.count(build.path()) > 0) return nullptr;
  try {
    build.ensure(
        [&](const std::string& path) { compile_for_host(context, toolchain, source, path); });
    return kernel = load_kernel(build.path());
  } catch (const Error& error) {
    if (policy == Compile::always) throw;
    failed.insert(build.path());
    notify("compile", concat("The model is interpreted, which is slower. ", error.what()));
    return nullptr;
  }
}

}  // namespace warpbio::jit
