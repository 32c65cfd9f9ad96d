// The operations of the expression graph.
#pragma once

#include <warpbio/lane_math.h>

#include <string>

namespace warpbio::model {

// Each entry is also the function of that name in warpbio::lanes. Saved models store the names, so
// they may be added to but never changed.
// clang-format off
#define WARPBIO_UNARY_FUNCTIONS(X) \
  X(exp) X(expm1) X(log) X(log1p) X(log2) X(log10) X(sqrt) X(sin) X(cos) X(tan) X(asin) X(acos) \
  X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(tgamma) X(lgamma) \
  X(floor) X(rint) X(fabs) X(sign) X(is_finite) X(is_nan) X(sinpi) X(cospi)
#define WARPBIO_BINARY_FUNCTIONS(X) \
  X(pow) X(atan2) X(minimum) X(maximum) X(polygamma) X(less) X(less_equal) X(equal) X(lbeta) \
  X(lchoose) X(choose)
// clang-format on

#define WARPBIO_ENUMERATOR(name) name,
enum class Op : unsigned char {
  constant,
  input,
  negate,
  WARPBIO_UNARY_FUNCTIONS(WARPBIO_ENUMERATOR)  // one operand up to here
  add,
  subtract,
  multiply,
  divide,
  WARPBIO_BINARY_FUNCTIONS(WARPBIO_ENUMERATOR)  // two up to here
  select,                                       // a != 0 ? b : c
};
#undef WARPBIO_ENUMERATOR

constexpr int arity(Op op) {
  return op == Op::select ? 3 : op >= Op::add ? 2 : op >= Op::negate ? 1 : 0;
}

const char* op_name(Op op);
Op parse_op(const std::string& name);

// Whether the result can jump as the operands move smoothly.
constexpr bool is_discontinuous(Op op) {
  return op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::floor ||
         op == Op::rint || op == Op::sign;
}

// Whether finite operands can give NaN.
constexpr bool is_partial(Op op) {
  return op == Op::sqrt || op == Op::pow || op == Op::log || op == Op::log1p || op == Op::log2 ||
         op == Op::log10 || op == Op::asin || op == Op::acos || op == Op::acosh ||
         op == Op::atanh || op == Op::lbeta;
}

WARPBIO_INLINE double apply(Op op, double a, double b, double c) {
#define WARPBIO_UNARY_CASE(name) \
  case Op::name:                 \
    return lanes::name(a);
#define WARPBIO_BINARY_CASE(name) \
  case Op::name:                  \
    return lanes::name(a, b);
  switch (op) {
    case Op::negate:
      return -a;
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::select:
      return lanes::select(a, b, c);
      WARPBIO_UNARY_FUNCTIONS(WARPBIO_UNARY_CASE)
      WARPBIO_BINARY_FUNCTIONS(WARPBIO_BINARY_CASE)
    default:
      return a;
  }
#undef WARPBIO_UNARY_CASE
#undef WARPBIO_BINARY_CASE
}

}  // namespace warpbio::model
