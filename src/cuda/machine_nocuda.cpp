#include "cuda/machine.h"

namespace warpbio::cuda {

std::optional<Card> describe_card(int) { return std::nullopt; }

}  // namespace warpbio::cuda
