#include <algorithm>

#include "beta/beta.h"
#include "bind.h"
#include "core/error.h"

using namespace warpbio;

namespace {

beta::Argument as_argument(SEXP x) {
  // An S3 class can claim to be numeric whatever it holds.
  if (TYPEOF(x) != REALSXP && TYPEOF(x) != INTSXP && TYPEOF(x) != LGLSXP) {
    fail("input", "The values and shapes must be stored as numbers, not as a ",
         Rf_type2char(TYPEOF(x)), ".");
  }
  const void* data = DATAPTR_OR_NULL(x);
  if (data == nullptr) {
    // This expands a compact sequence, for which R may fail to find memory.
    Rcpp::unwindProtect([&] {
      data = DATAPTR_RO(x);
      return R_NilValue;
    });
  }
  const std::size_t size = Rf_xlength(x);
  return TYPEOF(x) == REALSXP ? beta::Argument(static_cast<const double*>(data), size)
                              : beta::Argument(static_cast<const int*>(data), size);
}

}  // namespace

// `warn` is called if NaNs were produced.
// [[Rcpp::export(rng = false)]]
SEXP cpp_beta(SEXP settings, std::string which, SEXP x, SEXP shape1, SEXP shape2, bool lower_tail,
              bool logged, SEXP warn) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    // As in R, the first of the longest arguments gives its attributes, and an empty one wins.
    SEXP longest = x;
    for (SEXP shape : {shape1, shape2}) {
      if (Rf_xlength(shape) > Rf_xlength(longest)) longest = shape;
    }
    const bool empty = std::min({Rf_xlength(x), Rf_xlength(shape1), Rf_xlength(shape2)}) == 0;
    const std::size_t size = empty ? 0 : Rf_xlength(longest);
    const Rcpp::RObject result = bind::allocate(context, REALSXP, size, "The result");
    if (empty) return result;
    SHALLOW_DUPLICATE_ATTRIB(result, longest);
    const beta::Request request = {beta::parse_function(which), lower_tail, logged};
    const beta::Job job = {request, as_argument(x), as_argument(shape1), as_argument(shape2),
                           size,    REAL(result)};
    if (beta::evaluate(context, job)) Rcpp::Function{warn}();
    return result;
  });
}
