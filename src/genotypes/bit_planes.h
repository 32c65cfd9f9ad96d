// Turns SNP-major two-bit codes into animal-major words of 64 SNPs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "genotypes/genotypes.h"

namespace warpbio::genotypes {

inline constexpr std::size_t kPlaneAnimals = 32;
inline constexpr std::size_t kPlaneSnps = 64;

// Bit k of low(a) and high(a) is the code of animal `first` + a at snps[k]. SNPs past `count` read
// as `padding`; animals past the panel's end hold anything.
class BitPlanes {
 public:
  BitPlanes(const Genotypes& genotypes, std::size_t first, const std::size_t* snps,
            std::size_t count, Code padding) {
    const std::size_t offset = first / 4, bytes = genotypes.line_bytes() - offset;
    for (std::size_t k = 0; k < kPlaneSnps; ++k) {
      words_[k] = 0x5555555555555555u * padding;
      if (k >= count) continue;
      if (bytes >= 8) {
        std::memcpy(&words_[k], genotypes.line(snps[k]) + offset, 8);
      } else {
        std::memcpy(&words_[k], genotypes.line(snps[k]) + offset, bytes);
      }
    }
    // Transposes the 64 x 64 bits by swapping ever smaller off-diagonal squares.
    std::uint64_t mask = 0xFFFFFFFF;
#pragma GCC unroll 6
    for (int side = 32; side > 0; side /= 2, mask ^= mask << side) {
      for (int start = 0; start < 64; start += 2 * side) {
        for (int k = start; k < start + side; ++k) {
          const std::uint64_t swapped = (words_[k] >> side ^ words_[k + side]) & mask;
          words_[k] ^= swapped << side;
          words_[k + side] ^= swapped;
        }
      }
    }
  }

  std::uint64_t low(std::size_t animal) const { return words_[2 * animal]; }
  std::uint64_t high(std::size_t animal) const { return words_[2 * animal + 1]; }
  std::uint64_t missing(std::size_t animal) const { return low(animal) & ~high(animal); }

 private:
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  std::uint64_t words_[64];
};

}  // namespace warpbio::genotypes
