// R's headers come first, as their macros must not disturb ours.
#include <R.h>
#include <Rinternals.h>
#include <Rmath.h>
#include <warpbio/beta.h>

extern "C" void consume(const double* x, const double* a, const double* b, double* result) {
  result[0] = warpbio::beta_pdf(*x, *a, *b);
  result[1] = warpbio::beta_cdf(*x, *a, *b, false, true);
  result[2] = warpbio::beta_quantile(*x, *a, *b);
}
