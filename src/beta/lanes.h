// A number type for the beta maths that holds several SIMD registers: its long chains of dependent
// operations would leave the processor idle with one. It offers what <warpbio/beta/scalar.h> does
// for a double, and builds on the namespace isa that the including file has defined.
#pragma once

#include <warpbio/portable.h>

#define WARPBIO_EACH_REGISTER _Pragma("GCC unroll 4") for (int i = 0; i < isa::kRegisters; ++i)

// The body of a function that sets each register of its result to `expression`.
#define WARPBIO_MAP(Result, expression)              \
  Result result;                                     \
  WARPBIO_EACH_REGISTER result.at[i] = (expression); \
  return result

namespace warpbio::beta {
namespace {

constexpr int kRegisterLanes = sizeof(isa::Register) / sizeof(double);
constexpr int kLanes = kRegisterLanes * isa::kRegisters;

struct Lanes {
  isa::Register at[isa::kRegisters];

  Lanes() = default;
  // Implicit, so that constants mix with lanes as they do with doubles.
  WARPBIO_INLINE Lanes(double x) { WARPBIO_EACH_REGISTER at[i] = x - isa::Register(); }
};

struct LaneMask {
  isa::Flags at[isa::kRegisters];
};

WARPBIO_INLINE Lanes load(const double* from) {
  Lanes x;
  WARPBIO_EACH_REGISTER __builtin_memcpy(&x.at[i], from + i * kRegisterLanes, sizeof x.at[i]);
  return x;
}

WARPBIO_INLINE void store(const Lanes& x, double* to) {
  WARPBIO_EACH_REGISTER __builtin_memcpy(to + i * kRegisterLanes, &x.at[i], sizeof x.at[i]);
}

#define WARPBIO_BINARY(Result, name, Operand, expression)          \
  WARPBIO_INLINE Result name(const Operand& a, const Operand& b) { \
    WARPBIO_MAP(Result, expression);                               \
  }

// clang-format off
WARPBIO_BINARY(Lanes, operator+, Lanes, a.at[i] + b.at[i])
WARPBIO_BINARY(Lanes, operator-, Lanes, a.at[i] - b.at[i])
WARPBIO_BINARY(Lanes, operator*, Lanes, a.at[i] * b.at[i])
WARPBIO_BINARY(Lanes, operator/, Lanes, a.at[i] / b.at[i])
WARPBIO_BINARY(Lanes, rounded_product, Lanes, a.at[i] * b.at[i])
WARPBIO_BINARY(Lanes, at_most, Lanes, isa::at_most(a.at[i], b.at[i]))
WARPBIO_BINARY(Lanes, at_least, Lanes, isa::at_least(a.at[i], b.at[i]))
WARPBIO_BINARY(Lanes, times_power_of_two, Lanes, isa::times_power_of_two(a.at[i], b.at[i]))
WARPBIO_BINARY(LaneMask, operator<, Lanes, isa::less(a.at[i], b.at[i]))
WARPBIO_BINARY(LaneMask, operator>, Lanes, isa::less(b.at[i], a.at[i]))
WARPBIO_BINARY(LaneMask, operator<=, Lanes, isa::less_equal(a.at[i], b.at[i]))
WARPBIO_BINARY(LaneMask, operator>=, Lanes, isa::less_equal(b.at[i], a.at[i]))
WARPBIO_BINARY(LaneMask, operator==, Lanes, isa::equal(a.at[i], b.at[i]))
WARPBIO_BINARY(LaneMask, operator&&, LaneMask, a.at[i] & b.at[i])
WARPBIO_BINARY(LaneMask, operator||, LaneMask, a.at[i] | b.at[i])
WARPBIO_BINARY(LaneMask, operator!=, LaneMask, a.at[i] ^ b.at[i])
// clang-format on

WARPBIO_INLINE LaneMask operator!(const LaneMask& a) { WARPBIO_MAP(LaneMask, ~a.at[i]); }
WARPBIO_INLINE Lanes operator-(const Lanes& x) { WARPBIO_MAP(Lanes, -x.at[i]); }
WARPBIO_INLINE Lanes root(const Lanes& x) { WARPBIO_MAP(Lanes, isa::root(x.at[i])); }

WARPBIO_INLINE Lanes magnitude(const Lanes& x) {
  WARPBIO_MAP(Lanes, isa::Register(isa::Bits(x.at[i]) & (~0ULL >> 1)));
}

WARPBIO_INLINE Lanes binary_exponent(const Lanes& x) {
  WARPBIO_MAP(Lanes, isa::binary_exponent(x.at[i]));
}

WARPBIO_INLINE Lanes product_error(const Lanes& a, const Lanes& b, const Lanes& product) {
  WARPBIO_MAP(Lanes, isa::product_error(a.at[i], b.at[i], product.at[i]));
}

WARPBIO_INLINE Lanes choose(const LaneMask& mask, const Lanes& yes, const Lanes& no) {
  WARPBIO_MAP(Lanes, isa::choose(mask.at[i], yes.at[i], no.at[i]));
}

WARPBIO_INLINE bool any(const LaneMask& mask) {
  isa::Flags flags = mask.at[0];
  WARPBIO_EACH_REGISTER flags |= mask.at[i];
  return isa::any(flags);
}

}  // namespace
}  // namespace warpbio::beta
