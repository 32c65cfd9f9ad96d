#' The beta density, distribution function and quantile
#'
#' Faster and more accurate replacements for [stats::dbeta()], [stats::pbeta()] and
#' [stats::qbeta()] without their `ncp`. The density is
#' \deqn{f(x) = x^{a-1} (1-x)^{b-1} / B(a, b)}{f(x) = x^(a-1) (1-x)^(b-1) / B(a, b)}
#' for \eqn{0 \le x \le 1}{0 <= x <= 1}, where \eqn{a} is `shape1` and \eqn{b} is `shape2`.
#'
#' The three arguments are recycled to the longest. `NA` and `NaN` pass through. A negative shape,
#' or a `p` that is not a probability, gives `NaN` and one warning, "NaNs produced". A shape of zero
#' or infinity stands for the limiting point mass, and so does one above `1e300`. As in R 4.2,
#' `beta_cdf()` does not count a mass at 1 that comes from such a limit, even for `q >= 1`.
#'
#' The relative error of densities, tails and their logarithms is a few times `1e-15` for small
#' and large shapes alike, and a log tail is finite whenever the true value is. The `"reference"`
#' back end has the accuracy of the GNU Scientific Library, which is far lower for large shapes.
#'
#' On the CPU, a long vector with one pair of shapes is interpolated from a table that is built and
#' checked for the call. The last digit of a value can therefore depend on the rest of the vector,
#' though not on the number of threads.
#'
#' @section From C++ and CUDA:
#' With `LinkingTo: warpbio` and `#include <warpbio/beta.h>`, a package gets the scalar functions
#' `warpbio::beta_pdf()`, `warpbio::beta_cdf()` and `warpbio::beta_quantile()`, with the same
#' arguments, for host and device code.
#'
#' @param x,q A numeric vector of values.
#' @param p A numeric vector of probabilities.
#' @param shape1,shape2 Numeric vectors of shapes, none negative.
#' @param log,log.p Whether densities or probabilities are given as their logarithms.
#' @param lower.tail Whether probabilities are \eqn{P(X \le x)}{P(X <= x)} or \eqn{P(X > x)}.
#' @param backend Where to compute: `"cpu"`, `"cuda"` (the GPU, or an error that says why not),
#'   `"hybrid"` (both, sharing the values as they come free), `"reference"` (plain and serial, to
#'   check the others) or `"auto"` (whichever of the first two is faster for this job). `NULL` takes
#'   the option `warpbio.backend`, or else `"auto"`.
#' @inheritParams compute-arguments
#' @return A double vector with the attributes, such as names and dimensions, of the first of the
#'   longest arguments. It is empty if any argument is.
#' @references DiDonato AR, Morris AH (1992). Algorithm 708: significant digit computation of the
#'   incomplete beta function ratios. *ACM Transactions on Mathematical Software* 18, 360-373.
#' @seealso `vignette("methylation", package = "warpbio")`
#' @examples
#' beta_pdf(c(low = 0.1, middle = 0.5), 2, 5)
#' beta_cdf(0.3, shape1 = 1:3, shape2 = 5)
#'
#' # A 95% credible interval for 7 methylated reads out of 20
#' beta_quantile(c(0.025, 0.975), 7 + 1, 13 + 1)
#'
#' # A tail too small for a double, and back
#' log_tail <- beta_cdf(0.4, 30.5, 1695.87, lower.tail = FALSE, log.p = TRUE)
#' beta_quantile(log_tail, 30.5, 1695.87, lower.tail = FALSE, log.p = TRUE)
#' @export
beta_pdf <- function(x, shape1, shape2, log = FALSE, backend = NULL, threads = NULL) {
  beta_function("density", x, shape1, shape2, TRUE, log, backend, threads)
}

#' @rdname beta_pdf
#' @export
beta_cdf <- function(q, shape1, shape2, lower.tail = TRUE, log.p = FALSE,
                     backend = NULL, threads = NULL) {
  beta_function("cdf", q, shape1, shape2, lower.tail, log.p, backend, threads)
}

#' @rdname beta_pdf
#' @export
beta_quantile <- function(p, shape1, shape2, lower.tail = TRUE, log.p = FALSE,
                          backend = NULL, threads = NULL) {
  beta_function("quantile", p, shape1, shape2, lower.tail, log.p, backend, threads)
}

beta_backends <- c("auto", "cuda", "cpu", "reference", "hybrid")

# Calling the checks would take a short call longer than its arithmetic, so usual arguments are let
# through by primitives.
beta_function <- function(which, x, shape1, shape2, lower_tail, logged, backend, threads) {
  if (!(is.numeric(x) && is.numeric(shape1) && is.numeric(shape2))) {
    check_beta_vector(x, c(density = "x", cdf = "q", quantile = "p")[[which]])
    check_beta_vector(shape1, "shape1")
    check_beta_vector(shape2, "shape2")
  }
  flags <- is.logical(lower_tail) && is.logical(logged) && length(lower_tail) * length(logged) == 1
  if (!flags || is.na(lower_tail + logged)) {
    lower_tail <- beta_flag(lower_tail, "lower.tail")
    logged <- beta_flag(logged, if (which == "density") "log" else "log.p")
  }
  settings <- compute_settings(backend, threads, beta_backends)
  cpp_beta(settings, which, x, shape1, shape2, lower_tail, logged, warn_of_nans)
}

warn_of_nans <- function() warn("nan", "NaNs produced")

# Whatever R's own distribution functions take, which includes a logical NA.
check_beta_vector <- function(x, arg) {
  if (!typeof(x) %in% c("double", "integer", "logical") || is.factor(x)) {
    stop_input(arg, "numeric", x)
  }
}

# Scripts written for R's own functions may say 0 and 1.
beta_flag <- function(x, arg) check_flag(if (is.numeric(x) && length(x) == 1) x != 0 else x, arg)
