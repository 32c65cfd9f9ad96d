pk_fit_format <- 1L

# About how often a whole fit solves each subject: it takes the time of six E steps with all
# samples, and s thetas without an eta need s (s + 3) / 2 further solves for each sample.
solves_per_subject <- function(model, study, samples) {
  s <- length(theta_roles(model, study$varying)$structural)
  6 * samples * (1 + s * (s + 3) / 2)
}

#' Fit a population PK/PD model by QRPEM
#'
#' Maximises the likelihood of [pk_objective()], which has no linearisation in it. A few EM steps
#' are followed by Newton's method on the observed information
#' \deqn{I = \sum_i -E[\partial^2 \ell_i] - Var[\partial \ell_i],}
#' where \eqn{\ell_i} is the log-density of a subject's observations and random effects, and the
#' moments are over its posterior. The early iterations use fewer samples. Bounds are kept by
#' transformation. Every theta that is neither mu-referenced nor part of the residual error costs at
#' least two more solves for each sample.
#'
#' @inheritParams pk-arguments
#' @inheritParams compute-arguments
#' @param samples The samples for each subject in the last iterations, rounded up to a power of two.
#' @param tolerance The fit has converged when the next step would move no estimate by more than
#'   this many standard errors.
#' @param max_iterations The most iterations.
#' @param covariance The standard errors to report: from the observed `"information"`, or the
#'   `"sandwich"` of that and the subjects' scores. [vcov()] gives either afterwards.
#' @return A plain list of class `pk_fit`; see [pk-fit-methods]. It has the `model` at the
#'   estimates, the `data`, the `objective` from the last E step with its `m2ll` and `ofv`, whether
#'   it `converged`, the `trace` of the iterations, and the `backend`.
#' @source Leary and Dunlavey (2012), QRPEM, a quasi-random parametric EM method, PAGE 21. Louis
#'   (1982), Journal of the Royal Statistical Society B 44, 226.
#' @references Chittenden, Leary and Matzuka, Practical application of GPU computing to population
#'   PK. Poster IV-45, Population Approach Group in Europe.
#' @seealso [pk_vpc()], [pk_bootstrap()], and `vignette("theophylline", "warpbio")`
#' @example inst/examples/pk-fit.R
#' @examples
#' summary(fit)
#' @export
pk_fit <- function(model, data, samples = 2048, seed = NULL, tolerance = 0.05,
                   max_iterations = 100, covariance = "information", rtol = 1e-5, atol = 1e-7,
                   interpolation = "nocb", limit = "interval", backend = NULL, threads = NULL) {
  model <- check_estimable(as_pk_model(model))
  control <- list(
    samples = check_samples(samples), seed = resolve_seed(seed),
    tolerance = check_number(tolerance, 1e-6), max_iterations = check_count(max_iterations),
    covariance = check_choice(covariance, c("information", "sandwich")), rtol = rtol, atol = atol,
    interpolation = interpolation, limit = limit
  )
  study <- likelihood_study(model, data, interpolation, limit)
  solves <- solves_per_subject(model, study, control$samples)
  engine <- local_pk_engine(model, study, solves, control, backend, threads)
  run <- run_qrpem(engine, model, control)
  objective <- new_pk_objective(engine, run$point$model, run$point$expected, run$sampling)
  fit <- structure(class = "pk_fit", list(
    format_version = pk_fit_format, model = run$point$model, data = data, objective = objective,
    m2ll = objective$m2ll, ofv = objective$ofv, covariances = estimate_covariances(run$point),
    converged = run$converged, trace = run$trace, control = control,
    backend = engine_backend(engine)
  ))
  report_sampling(study, run$point$expected, run$sampling)
  if (!fit$converged) {
    warn("convergence", convergence_text(fit))
  } else if (anyNA(fit$covariances$information)) {
    inform("convergence", convergence_text(fit))
  }
  fit
}

check_pk_fit <- function(fit, arg = deparse(substitute(fit))) {
  check_stored(fit, "pk_fit", pk_fit_format, arg)
}

estimated <- function(model) !c(model$thetas$fixed, omega_entries(model)$fixed)

check_estimable <- function(model) {
  if (!any(estimated(model))) {
    abort("model", "Every parameter is fixed, so there is nothing to fit.")
  }
  thetas <- model$thetas
  edge <- thetas$name[!thetas$fixed & (thetas$value == thetas$lower | thetas$value == thetas$upper)]
  if (length(edge) > 0) abort("model", "`", edge[1], "` starts on a bound. Move it, or fix() it.")
  model
}

# Both kinds, on the parameters' own scale. A fixed parameter has zeros. One whose variance comes
# mostly from directions in which the likelihood does not curve down has NA.
estimate_covariances <- function(point) {
  picture <- point$picture
  axes <- picture$jacobian %*% picture$axes
  flat <- picture$shares < least_information / 20
  inverse <- axes %*% (t(axes) / ifelse(flat, picture$held, picture$shares))
  unknown <- c(axes^2 %*% (flat / picture$held)) > diag(inverse) / 2
  names <- names(stats::coef(point$model))
  free <- estimated(point$model)
  kinds <- list(information = inverse, sandwich = crossprod(picture$scores %*% inverse))
  lapply(kinds, function(covariance) {
    covariance[unknown, ] <- covariance[, unknown] <- NA
    whole <- matrix(0, length(names), length(names), dimnames = list(names, names))
    whole[free, free] <- (covariance + t(covariance)) / 2
    whole
  })
}

convergence_text <- function(fit) {
  last <- fit$trace[nrow(fit$trace), ]
  variances <- diag(fit$covariances$information)
  paste0(
    if (fit$converged) "Converged after " else "Not converged after ",
    counted(last$iteration, "iteration"), ": a further step would move the estimates by up to ",
    signif(last$distance, 2), " standard errors.",
    if (!fit$converged) " Fit again from this result, with more `samples` or a simpler model.",
    if (anyNA(variances)) {
      paste0(" The data do not determine ", enumerate(names(variances)[is.na(variances)]), ".")
    }
  )
}
