#include "jit/device.h"

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <future>
#include <thread>
#include <unordered_map>

#include "cuda/runtime.h"
#include "cuda/status.h"
#include "cuda/toolkit.h"
#include "jit/cache.h"

namespace warpbio::jit {
namespace {

// NVRTC opens its built-ins by their bare name, which the loader finds in the toolkit's folder only
// if they are loaded already. If they are not there, it is left to look for itself.
os::SharedLibrary open_nvrtc() {
  const os::SharedLibrary library =
      cuda::open_toolkit_library("NVRTC", "nvrtc", CUDA_VERSION / 1000);
  int major = 0, minor = 0;
  WARPBIO_IMPORT(library, nvrtcVersion)(&major, &minor);
  const std::string builtins =
      concat(build::kCudaLibraryFolder, "/libnvrtc-builtins.so.", major, ".", minor);
  if (std::filesystem::exists(builtins)) os::SharedLibrary("NVRTC's built-in library", {builtins});
  return library;
}

const os::SharedLibrary& nvrtc() {
  static const os::SharedLibrary library = open_nvrtc();
  return library;
}

int newest_assumed = INT_MAX;

// The newest architecture that NVRTC knows and a card of this capability can run.
int architecture_for(int capability) {
  int count = 0;
  WARPBIO_IMPORT(nvrtc(), nvrtcGetNumSupportedArchs)(&count);
  std::vector<int> known(count);  // in rising order
  WARPBIO_IMPORT(nvrtc(), nvrtcGetSupportedArchs)(known.data());
  const auto after =
      std::upper_bound(known.begin(), known.end(), std::min(capability, newest_assumed));
  if (after == known.begin()) {
    fail("compile", "This NVRTC no longer builds for compute capability ", capability,
         ". Reinstall warpbio with an older CUDA toolkit.");
  }
  return after[-1];
}

const os::SharedLibrary& driver() {
  static const os::SharedLibrary library("The CUDA driver", {"libcuda.so.1"});
  return library;
}

void check(CUresult code, const char* doing) {
  if (code == CUDA_SUCCESS) return;
  const char* reason = "unknown error";
  WARPBIO_IMPORT(driver(), cuGetErrorString)(code, &reason);
  fail(code == CUDA_ERROR_OUT_OF_MEMORY ? "memory" : "cuda", "CUDA failed while ", doing, ": ",
       reason, ".", cuda::failure_advice(code));
}

struct Program {
  nvrtcProgram handle = nullptr;
  ~Program() { WARPBIO_IMPORT(nvrtc(), nvrtcDestroyProgram)(&handle); }
};

std::string run_nvrtc(const std::string& source, const std::vector<std::string>& options) {
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  Program program;
  nvrtcResult result = WARPBIO_IMPORT(nvrtc(), nvrtcCreateProgram)(&program.handle, source.c_str(),
                                                                   "model.cu", 0, nullptr, nullptr);
  if (result == NVRTC_SUCCESS) {
    result =
        WARPBIO_IMPORT(nvrtc(), nvrtcCompileProgram)(program.handle, words.size(), words.data());
  }
  std::size_t size = 0;
  if (result != NVRTC_SUCCESS) {
    WARPBIO_IMPORT(nvrtc(), nvrtcGetProgramLogSize)(program.handle, &size);
    std::string log(size + 1, '\0');
    WARPBIO_IMPORT(nvrtc(), nvrtcGetProgramLog)(program.handle, log.data());
    fail("compile", "NVRTC could not build the model (",
         WARPBIO_IMPORT(nvrtc(), nvrtcGetErrorString)(result), "):\n", log.substr(0, 3000).c_str());
  }
  WARPBIO_IMPORT(nvrtc(), nvrtcGetCUBINSize)(program.handle, &size);
  const bool ptx = size == 0;  // a virtual architecture has no machine code
  if (ptx) WARPBIO_IMPORT(nvrtc(), nvrtcGetPTXSize)(program.handle, &size);
  std::string code(size, '\0');
  (ptx ? WARPBIO_IMPORT(nvrtc(), nvrtcGetPTX) : WARPBIO_IMPORT(nvrtc(), nvrtcGetCUBIN))(
      program.handle, code.data());
  return code;
}

// NVRTC cannot be stopped, so it runs on a thread that an interrupt leaves to finish by itself.
std::string run_nvrtc_interruptibly(const Context& context, const std::string& source,
                                    const std::vector<std::string>& options) {
  nvrtc();
  std::packaged_task<std::string()> task([=] { return run_nvrtc(source, options); });
  std::future<std::string> cubin = task.get_future();
  std::thread(std::move(task)).detach();
  context.monitor->begin("Compiling the model", 0);
  while (cubin.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    context.monitor->poll();
  }
  return cubin.get();
}

}  // namespace

void assume_newest_architecture(int capability) { newest_assumed = capability; }

std::string compile_for_card(const Context& context, const Toolchain& toolchain,
                             const std::string& source, int capability) {
  const int architecture = architecture_for(capability);
  const char* kind = architecture == capability ? "-arch=sm_" : "-arch=compute_";
  std::vector<std::string> options = {concat(kind, architecture), "-std=c++17", "-w",
                                      "-default-device", "-I" + toolchain.include_folder};
  // A large model's routines are optimised side by side. One thread would take another path through
  // the compiler, and might round otherwise.
  constexpr std::size_t kLargeSourceBytes = 100000;
  if (CUDA_VERSION >= 12040 && source.size() > kLargeSourceBytes) {
    options.push_back(concat("-split-compile=", std::clamp(context.threads, 2, 8)));
  }
  const std::string key = concat("nvrtc ", CUDA_VERSION, " ", options[0], "\n", source);
  const CachedBuild build(toolchain, key, ".cubin");
  build.ensure([&](const std::string& path) {
    write_whole_file(path, run_nvrtc_interruptibly(context, source, options));
  });
  return build.content();
}

DeviceKernel::DeviceKernel(const Context& context, const Toolchain& toolchain,
                           const std::string& source) {
  static std::unordered_map<std::string, CUfunction> loaded;
  CUfunction& function = loaded[concat(context.device, " ", newest_assumed, "\n", source)];
  if (function == nullptr) {
    const int capability = cuda::status().devices[context.device].capability;
    const std::string cubin = compile_for_card(context, toolchain, source, capability);
    CUmodule module = nullptr;
    check(WARPBIO_IMPORT(driver(), cuModuleLoadData)(&module, cubin.data()), "loading the model");
    check(WARPBIO_IMPORT(driver(), cuModuleGetFunction)(&function, module, kKernelName),
          "loading the model");
  }
  function_ = function;
}

void DeviceKernel::launch(std::size_t blocks, int threads, CUstream_st* stream,
                          const void* parameter, std::size_t shared_bytes) const {
  static const auto launch_kernel = WARPBIO_IMPORT(driver(), cuLaunchKernel);
  void* parameters[] = {const_cast<void*>(parameter)};
  check(launch_kernel(function_, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, parameters,
                      nullptr),
        "starting the model's kernel");
}

}  // namespace warpbio::jit
