#include <cuda_runtime_api.h>

#include <algorithm>
#include <sstream>

#include "build_config.h"
#include "core/system.h"
#include "cuda/empty_kernel.h"
#include "cuda/runtime.h"
#include "cuda/status.h"

namespace warpbio::cuda {
namespace {

long driver_process = 0;  // the process that loaded the driver
bool has_context = false;

Status unusable(Status result, const std::string& reason, const std::string& remedy) {
  result.reason = reason;
  result.remedy = remedy;
  return result;
}

// Machine code runs on later cards of its own generation, and the last architecture's PTX on all.
bool has_code_for(const Device& card) {
  std::istringstream architectures(build::kCudaArchitectures);
  int last = 0;
  for (int built; architectures >> built; last = built) {
    if (built <= card.capability && built / 10 == card.capability / 10) return true;
  }
  return last <= card.capability;
}

Status without_code(const Status& status, int capability) {
  return unusable(
      status,
      concat("the card has compute capability ", capability, ", and the driver cannot ",
             "run on it what was built for ", build::kCudaArchitectures),
      concat("Reinstall with the environment variable WARPBIO_CUDA_ARCH=", capability, "."));
}

Status probe() {
  Status result;
  result.runtime_version = CUDART_VERSION;
  cudaDriverGetVersion(&result.driver_version);
  if (result.driver_version > 0) driver_process = os::process_id();
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaErrorInsufficientDriver || code == cudaErrorStubLibrary) {
    return unusable(result, "there is no NVIDIA driver, or it is too old for this build",
                    concat("On a machine with an NVIDIA card, install driver ",
                           CUDART_VERSION >= 13000 ? 580 : 525, " or later."));
  }
  if (code != cudaSuccess || count == 0) {
    return unusable(
        result, concat("the driver reports \"", cudaGetErrorString(code), "\""),
        "Check that nvidia-smi lists a card and CUDA_VISIBLE_DEVICES does not hide it.");
  }
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, device), "reading the card's properties");
    result.devices.push_back(
        {card.name, 10 * card.major + card.minor, card.multiProcessorCount, card.totalGlobalMem});
  }
  if (std::none_of(result.devices.begin(), result.devices.end(), has_code_for)) {
    return without_code(result, result.devices[0].capability);
  }
  result.usable = true;
  return result;
}

}  // namespace

const Status& status() {
  if (driver_process != 0 && driver_process != os::process_id()) {
    static const Status forked = unusable(
        {}, "CUDA was started before this process was forked, and does not survive a fork",
        "Start workers as new processes, as a PSOCK cluster does, in place of forking them.");
    return forked;
  }
  static const Status probed = probe();
  return probed;
}

bool started() { return has_context && driver_process == os::process_id(); }

void activate(int device) {
  const Status& now = status();
  if (!now.usable) fail_unusable(now);
  if (device < 0 || device >= static_cast<int>(now.devices.size())) {
    fail("backend", "There is no GPU ", device, ": the cards are numbered 0 to ",
         now.devices.size() - 1, ".");
  }
  check(cudaSetDevice(device), "starting the card");
  has_context = true;
  const cudaError_t code = load_empty_kernel();
  if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorInvalidDeviceFunction ||
      code == cudaErrorUnsupportedPtxVersion || code == cudaErrorJitCompilerNotFound) {
    cudaGetLastError();
    fail_unusable(without_code(now, now.devices[device].capability));
  }
  check(code, "starting the card");
}

}  // namespace warpbio::cuda
