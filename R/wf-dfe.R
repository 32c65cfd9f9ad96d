wf_dfe_format <- 1L

#' Distributions of fitness effects
#'
#' As the `s` of [wf_model()], these give each mutation a selection coefficient of its own, the same
#' in all populations and generations. In the continuous ones, effects beyond 1 in size count as 1,
#' so that a deleterious allele is at worst lethal.
#'
#' New mutations draw from the distribution itself. The equilibrium at the start, and
#' [wf_expected_sfs()], integrate over it by Gauss-Legendre quadrature in \eqn{\log |s|}, so the
#' standing variation has the effects of about 100 nodes.
#'
#' @param mean,shape The mean of \eqn{s}, negative if mutations are deleterious, and the shape of
#'   the gamma distribution of \eqn{|s|}.
#' @param meanlog,sdlog The mean and standard deviation of \eqn{\log |s|}.
#' @param deleterious Whether \eqn{s} is negative.
#' @param s,prob The possible selection coefficients and their probabilities, which must sum to 1.
#' @return An object of class `wf_dfe`.
#' @inherit wf_model references
#' @examples
#' dfe <- wf_dfe_gamma(mean = -0.01, shape = 0.2)
#' wf_expected_sfs(wf_model(500, 1e-8, 1e8, 0, s = dfe), n = 8)
#' wf_dfe_lognormal(meanlog = log(0.001), sdlog = 2)
#' wf_dfe_discrete(s = c(-0.1, 0, 0.01), prob = c(0.7, 0.29, 0.01))
#' @name wf_dfe
NULL

#' @rdname wf_dfe
#' @export
wf_dfe_gamma <- function(mean, shape) {
  if (check_number(mean) == 0) stop_input("mean", "negative or positive", mean)
  rate <- check_number(shape, min = 1e-3, max = 1e6) / abs(mean)
  continuous_dfe(
    sprintf("gamma, mean %.4g, shape %.4g", mean, shape), sign(mean),
    function(p) stats::qgamma(p, shape, rate),
    function(s) stats::pgamma(s, shape, rate),
    function(s) stats::dgamma(s, shape, rate)
  )
}

#' @rdname wf_dfe
#' @export
wf_dfe_lognormal <- function(meanlog, sdlog, deleterious = TRUE) {
  check_number(meanlog)
  check_number(sdlog, min = 1e-3, max = 50)
  continuous_dfe(
    sprintf("log-normal, meanlog %.4g, sdlog %.4g", meanlog, sdlog),
    if (check_flag(deleterious)) -1 else 1,
    function(p) stats::qlnorm(p, meanlog, sdlog),
    function(s) stats::plnorm(s, meanlog, sdlog),
    function(s) stats::dlnorm(s, meanlog, sdlog)
  )
}

#' @rdname wf_dfe
#' @export
wf_dfe_discrete <- function(s, prob) {
  check_numbers(s)
  if (length(check_numbers(prob, 0, 1)) != length(s)) stop_input("prob", "as long as `s`", prob)
  if (abs(sum(prob) - 1) > 1e-8) abort("input", "`prob` must sum to 1, not ", sum(prob), ".")
  s <- s[prob > 0]
  prob <- prob[prob > 0] / sum(prob)
  steps <- c(0, rep(cumsum(prob)[-length(prob)], each = 2), 1)
  new_dfe(
    paste("discrete,", counted(length(s), "class", "classes")), steps, rep(s, each = 2), s, prob
  )
}

# `knots` is the quantile function, piecewise linear; `classes` is a quadrature rule.
new_dfe <- function(label, probability, quantile, effect, weight) {
  structure(
    list(
      format_version = wf_dfe_format, label = label,
      knots = cbind(probability = probability, effect = quantile),
      classes = cbind(effect = effect, weight = weight)[weight > 0, , drop = FALSE]
    ),
    class = "wf_dfe"
  )
}

continuous_dfe <- function(label, sign, quantile, cdf, density) {
  probability <- stats::pnorm(seq(-6, 6, length.out = 4097))
  knots <- pmin(quantile(probability), 1)
  probability[c(1, length(probability))] <- 0:1
  # Effects under 1e-11 are neutral in any population that a model can have.
  ends <- pmax(range(knots), 1e-11)
  edges <- seq(log(ends[1]), log(ends[2]), length.out = max(7, diff(log(ends)) / 2 + 1))
  rule <- gauss_legendre(8)
  half <- (edges[2] - edges[1]) / 2
  nodes <- exp(c(outer(rule$nodes * half, edges[-1] - half, "+")))
  weights <- c(cdf(ends[1]), rule$weights * half * nodes * density(nodes), 1 - cdf(ends[2]))
  new_dfe(
    label, probability, sign * knots, sign * c(ends[1], nodes, ends[2]), weights / sum(weights)
  )
}

# `dfe`, but for the shares `prob` of mutations that have the effects `s`.
add_point_masses <- function(dfe, s, prob) {
  if (length(s) == 0) {
    return(dfe)
  }
  rest <- 1 - sum(prob)
  edges <- rest + cumsum(c(0, prob))
  new_dfe(
    paste0(dfe$label, paste0(sprintf("; %.4g%% with s = %.4g", 100 * prob, s), collapse = "")),
    unname(c(rest * dfe$knots[, "probability"], rbind(edges[-length(edges)], edges[-1]))),
    unname(c(dfe$knots[, "effect"], rep(s, each = 2))), unname(c(dfe$classes[, "effect"], s)),
    unname(c(rest * dfe$classes[, "weight"], prob))
  )
}

# On [-1, 1], from the eigenvectors of the Jacobi matrix (Golub and Welsch 1969).
gauss_legendre <- function(n) {
  k <- seq_len(n - 1)
  jacobi <- matrix(0, n, n)
  jacobi[cbind(k + 1, k)] <- k / sqrt(4 * k^2 - 1)
  decomposition <- eigen(jacobi, symmetric = TRUE)
  list(nodes = decomposition$values, weights = 2 * decomposition$vectors[1, ]^2)
}

#' @export
print.wf_dfe <- function(x, ...) {
  warn_unused(...)
  check_stored(x, "wf_dfe", wf_dfe_format)
  cat("Distribution of fitness effects: ", x$label, "\n", sep = "")
  invisible(x)
}
