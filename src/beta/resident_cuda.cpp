#include "beta/resident.h"

#include <algorithm>

#include "beta/device.h"
#include "cuda/dispatch.h"
#include "cuda/runtime.h"
#include "cuda/status.h"

namespace warpbio::beta {
namespace {

int card_of(const double* values) {
  cudaPointerAttributes attributes;
  cuda::check(cudaPointerGetAttributes(&attributes, values), "locating an array");
  if (attributes.type == cudaMemoryTypeUnregistered) fail("input", "An array is not on a GPU.");
  return attributes.device;
}

// Other libraries in this thread expect the card that they chose to stay current.
struct CurrentCard {
  int device = 0;
  CurrentCard() { cudaGetDevice(&device); }
  ~CurrentCard() { cudaSetDevice(device); }
};

}  // namespace

void evaluate_resident(const Context& context, const ResidentJob& job) {
  if (!cuda::status().usable) cuda::fail_unusable(cuda::status());
  const CurrentCard before;
  const int device = card_of(job.result.values);
  for (const Strided* input : {&job.x, &job.shape1, &job.shape2, &job.location, &job.scale}) {
    if (input->values != nullptr && card_of(input->values) != device) {
      fail("input", "The arrays are on different GPUs.");
    }
  }
  cuda::activate(device);
  cuda::check(cudaDeviceSynchronize(), "waiting for the arrays");
  std::size_t size = 1;
  for (int axis = 0; axis < job.axes; ++axis) size *= job.lengths[axis];
  // A launch lasts a twentieth of a second at most.
  constexpr Cost kQuantile{0, 0, 1e-9};
  const Card card = cuda::describe_card(device).value_or(kH100);
  const std::size_t chunk = 0.05 / kernel_seconds(kQuantile, card);
  const cuda::Stream stream;
  for (std::size_t first = 0; first < size; first += chunk) {
    launch(job, first, std::min(chunk, size - first), stream);
    stream.wait(context);
  }
}

}  // namespace warpbio::beta
