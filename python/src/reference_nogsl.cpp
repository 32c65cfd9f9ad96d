#include "beta/beta.h"
#include "core/error.h"

bool warpbio::beta::evaluate_reference(const Context&, const Job&) {
  fail("backend", "The reference back end needs GSL, which this build did not find.");
}
