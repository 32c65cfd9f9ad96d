// Armadillo, for small dense algebra. Include it only here, and only from source files: it adds
// seconds to each. These settings keep it from printing, from starting threads, and from needing
// its own run-time library.
#pragma once

#include <ostream>

namespace warpbio::linalg {
inline std::ostream discarded_output{nullptr};
}  // namespace warpbio::linalg

#define ARMA_DONT_USE_WRAPPER
#define ARMA_DONT_USE_OPENMP
#define ARMA_64BIT_WORD
#define ARMA_WARN_LEVEL 0
#define ARMA_COUT_STREAM warpbio::linalg::discarded_output
#define ARMA_CERR_STREAM warpbio::linalg::discarded_output
#include <armadillo>
