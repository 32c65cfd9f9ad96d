#include "cuda/machine.h"

#include <map>

#include "cuda/runtime.h"
#include "cuda/status.h"

namespace warpbio::cuda {
namespace {

Card ask_driver(int device, const Device& known) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, device), "reading the card's properties");
    return value;
  };
  // The driver does not report the cores. See "Arithmetic Instructions" in the CUDA C++ guide.
  const int capability = known.capability;
  const int cores = capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
  return {known.multiprocessors, cores, 1e-6 * attribute(cudaDevAttrClockRate),
          attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
          attribute(cudaDevAttrKernelExecTimeout) != 0};
}

}  // namespace

std::optional<Card> describe_card(int device) {
  const Status& now = status();
  if (!now.usable || device >= static_cast<int>(now.devices.size())) return std::nullopt;
  static std::map<int, Card> cards;  // asking for the clock takes a millisecond
  if (cards.count(device) == 0) cards.emplace(device, ask_driver(device, now.devices[device]));
  return cards.at(device);
}

}  // namespace warpbio::cuda
