check_wf_fit <- function(fit, arg = deparse(substitute(fit))) {
  check_stored(fit, "wf_fit", wf_fit_format, arg)
}

#' @export
print.wf_fit <- function(x, ...) {
  warn_unused(...)
  check_wf_fit(x)
  engines <- c(
    exact = "exact spectra", simulate = "simulation", diffusion = "the diffusion",
    table = "the diffusion's spectra over s"
  )
  cat(
    "Wright-Fisher fit by ", engines[[x$method]], ", ",
    counted(x$evaluations, "evaluation"), if (!x$converged) ", not converged", "\n",
    sprintf("Log-likelihood %.3f, AIC %.3f", x$loglik, stats::AIC(x)),
    if (x$scale) sprintf(", sites scaled by %.4g", x$theta), "\n",
    sep = ""
  )
  print(x$coefficients, digits = 4)
  ends <- x$searches$loglik
  if (length(ends) > 1) {
    cat(sum(ends > x$loglik - 0.1), " of ", length(ends), " starts came within 0.1\n", sep = "")
  }
  bounded <- on_bound(x)
  if (any(bounded)) cat("At a bound: ", enumerate(x$space$labels[bounded], Inf), "\n", sep = "")
  invisible(x)
}

#' @export
logLik.wf_fit <- function(object, ...) {
  warn_unused(...)
  space <- check_wf_fit(object)$space
  structure(
    object$loglik,
    df = sum(is_free(space)) + object$scale, nobs = sum(!is.na(object$fitted)),
    class = "logLik"
  )
}

#' @export
fitted.wf_fit <- function(object, ...) {
  warn_unused(...)
  check_wf_fit(object)$fitted
}

#' @export
residuals.wf_fit <- function(object, ...) {
  warn_unused(...)
  poisson_residuals(check_wf_fit(object)$data, object$fitted)
}

#' @export
plot.wf_fit <- function(x, ...) {
  plot.sfs(check_wf_fit(x)$data, x$fitted, scale = FALSE, ...)
  invisible(x)
}

#' Confidence intervals for fits to spectra
#'
#' Given `bootstraps`, the intervals are the estimates plus or minus a normal quantile times the
#' standard errors from Godambe's information ([vcov.wf_fit()]), which allow for linkage.
#'
#' Otherwise it draws spectra of independent Poisson counts from the fitted model, fits each from
#' the estimate, and takes percentiles. Like the model it assumes unlinked sites, so with linked
#' ones the intervals are too narrow. Each replicate depends only on the seed and its number.
#'
#' Workers get `build` with the variables and functions that its code names. Only simulations
#' run on a GPU, whatever `backend` and `devices` say.
#'
#' @param object A result of [wf_fit()] or [wf_dfe_fit()].
#' @param parm The parameters, by name or number; by default all.
#' @param level The confidence level.
#' @param replicates How many spectra to draw and fit.
#' @inheritParams wf_simulate
#' @param ... `bootstraps`, by name: spectra from a block bootstrap, as for [vcov.wf_fit()].
#' @return A matrix with a row for each parameter and a column for each limit. Without
#'   `bootstraps`, its attribute `replicates` holds the estimates, one row per replicate.
#' @section Formula:
#' A replicate has \eqn{S^*_c \sim Poisson(\hat m_c)} in each unmasked cell \eqn{c}, where \eqn{\hat
#' m} is `fitted(object)`. The interval runs between the \eqn{(1 \pm level) / 2} quantiles of the
#' replicates' estimates.
#' @inherit sfs_fold references
#' @examples
#' build <- function(s) wf_model(200, 1e-8, 1e8, 0, s = s)
#' data <- wf_sfs(wf_simulate(build(-0.005), seed = 1), n = 12, draw = TRUE, seed = 2)
#' fit <- wf_fit(data, build, c(s = -0.001), lower = -0.1, upper = -1e-5)
#' confint(fit, replicates = 20, seed = 3)
#' @export
confint.wf_fit <- function(object, parm, level = 0.95, replicates = 100, seed = NULL,
                           backend = NULL, threads = NULL, distribute = FALSE, devices = NULL,
                           checkpoint = NULL, ...) {
  bootstraps <- given_bootstraps(...)
  labels <- check_wf_fit(object)$space$labels
  if (missing(parm)) parm <- labels
  wanted <- match(parm, if (is.character(parm)) labels else seq_along(labels))
  if (anyNA(wanted)) stop_input("parm", enumerate(labels, Inf, "or"), parm[is.na(wanted)][1])
  tails <- tail_levels(level)
  if (!is.null(bootstraps)) {
    errors <- sqrt(diag(vcov.wf_fit(object, bootstraps, backend, threads)))
    return((object$coefficients + outer(errors, stats::qnorm(tails)))[wanted, , drop = FALSE])
  }
  check_count(replicates, min = 2)
  scaling <- check_scaling(compute_settings(backend, threads), distribute, devices, checkpoint)
  estimates <- bootstrap_estimates(object, replicates, seed, scaling)
  limits <- percentile_limits(estimates[, wanted, drop = FALSE], tails)
  structure(limits, replicates = estimates, class = c("wf_confint", "matrix", "array"))
}

# It comes through the dots because every function that scales out ends with the same arguments.
given_bootstraps <- function(..., bootstraps = NULL) {
  warn_unused(...)
  bootstraps
}

#' @export
print.wf_confint <- function(x, ...) {
  print(x[, , drop = FALSE], ...)
  invisible(x)
}
