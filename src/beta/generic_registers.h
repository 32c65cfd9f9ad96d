// The register operations for which only AVX-512 has instructions of its own, in the compiler's
// vector extensions. Include it after the rest of namespace isa.
#pragma once

namespace warpbio::beta {
namespace {
namespace isa {

WARPBIO_INLINE Flags less(Register a, Register b) { return a < b; }
WARPBIO_INLINE Flags less_equal(Register a, Register b) { return a <= b; }
WARPBIO_INLINE Flags equal(Register a, Register b) { return a == b; }

// Whole numbers pass between doubles and bits in the low end of the significand of 2^52.
WARPBIO_INLINE Register binary_exponent(Register x) {
  const Flags small = x < 0x1p-1000;
  const Bits field = Bits(x * choose(small, Register() + 0x1p100, Register() + 1)) >> 52;
  return Register(field | 0x4330000000000000) -
         choose(small, Register() + (0x1p52 + 1123), Register() + (0x1p52 + 1023));
}

WARPBIO_INLINE Register times_power_of_two(Register x, Register k) {
  constexpr double kBias = 0x1p52 + 1023;
  const Register half = 0.5 * k + kBias, rest = (k - (half - kBias)) + kBias;
  return x * Register(Bits(half) << 52) * Register(Bits(rest) << 52);
}

}  // namespace isa
}  // namespace
}  // namespace warpbio::beta
