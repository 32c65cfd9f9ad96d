#' Bootstrap a population PK/PD fit
#'
#' Draws subjects with replacement, and fits each resample from the fit's estimates. A replicate
#' depends on the seed and its own number alone.
#'
#' @inheritParams pk-arguments
#' @inheritParams compute-arguments
#' @param fit A fit from [pk_fit()].
#' @param replicates The number of resamples.
#' @param samples As in [pk_fit()].
#' @param strata A column of the data. Subjects are resampled within its values on their first rows.
#' @return A list of class `pk_bootstrap` with the `original` estimates, a matrix of
#'   `estimates` with a row for each replicate, and the `status` of each: `"converged"`,
#'   `"not converged"`, or an error's message. `confint()` gives percentile intervals and `vcov()`
#'   the covariance, both from the replicates that converged.
#' @section Formula:
#' The covariance is that of the converged replicates' estimates, and an interval runs between their
#' \eqn{(1 \pm level) / 2} quantiles.
#' @inherit pk_fit references
#' @example inst/examples/pk-fit.R
#' @examples
#' pk_bootstrap(fit, replicates = 5, samples = 128, seed = 1)
#' @export
pk_bootstrap <- function(fit, replicates = 200, samples = 1024, strata = NULL, seed = NULL,
                         backend = NULL, threads = NULL) {
  check_pk_fit(fit)
  check_count(replicates)
  if (!is.null(strata)) check_choice(strata, names(fit$data))
  control <- utils::modifyList(
    fit$control, list(samples = check_samples(samples), seed = resolve_seed(seed))
  )
  results <- bootstrap_replicates(fit, seq_len(replicates), control, strata, backend, threads)
  status <- vapply(results, `[[`, "", "status")
  left_out <- status[status != "converged"]
  if (length(left_out) > 0) {
    warn(
      "convergence", big(length(left_out)), " of ", counted(replicates, "replicate"),
      " are left out of the intervals. The first: ", left_out[1]
    )
  }
  structure(class = "pk_bootstrap", list(
    format_version = 1L, original = stats::coef(fit),
    estimates = do.call(rbind, lapply(results, `[[`, "estimates")), status = status,
    seed = control$seed, backend = unique(unlist(lapply(results, `[[`, "backend")))
  ))
}

# The replicates of the given `numbers`, so that any subset of them can be run apart.
bootstrap_replicates <- function(fit, numbers, control, strata, backend, threads) {
  events <- quiet_flags(pk_events(fit$data))
  rows <- split(seq_along(events$subject), events$subject)
  first <- which(changes(events$subject))
  stratum <-
    if (is.null(strata)) 0 * first else match(fit$data[[strata]], fit$data[[strata]])[first]
  id_column <- match("ID", standard_names(names(fit$data)))
  refit <- function(number) {
    draws <- cpp_pk_uniforms(control$seed, pk_streams[["resample"]], number, length(rows))
    chosen <-
      stats::ave(seq_along(rows), stratum, FUN = function(i) i[ceiling(draws[i] * length(i))])
    data <- take_rows(fit$data, unlist(rows[chosen], use.names = FALSE))
    data[[id_column]] <- rep(seq_along(chosen), lengths(rows[chosen]))
    control$seed <- floor(2^52 * cpp_pk_uniforms(control$seed, pk_streams[["refit"]], number, 1)[1])
    arguments <- c(list(fit$model, data, backend = backend, threads = threads), control)
    own <- suppressWarnings(do.call(pk_fit, arguments), "warpbio_warning")
    status <- if (own$converged) "converged" else "not converged"
    list(estimates = stats::coef(own), status = status, backend = own$backend)
  }
  failed <-
    function(error) list(estimates = NA * stats::coef(fit), status = conditionMessage(error))
  settings <- compute_settings(backend, threads)
  lapply(seq_along(numbers), function(i) {
    if (!is.null(settings$progress)) settings$progress("Resampling", (i - 1) / length(numbers))
    tryCatch(refit(numbers[i]), warpbio_data_error = failed, warpbio_model_error = failed)
  })
}

converged_estimates <- function(x) {
  check_stored(x, "pk_bootstrap", 1L)$estimates[x$status == "converged", , drop = FALSE]
}

#' @export
vcov.pk_bootstrap <- function(object, ...) stats::cov(converged_estimates(object))

#' @export
confint.pk_bootstrap <- function(object, parm = names(object$original), level = 0.95, ...) {
  tails <- tail_levels(level)
  limits <- t(apply(converged_estimates(object), 2, stats::quantile, tails))
  colnames(limits) <- names(tails)
  chosen_parameters(limits, parm)
}

#' @export
print.pk_bootstrap <- function(x, digits = 3, ...) {
  kept <- converged_estimates(x)
  cat(
    "A bootstrap of ", counted(length(x$status), "replicate"), ", ", big(nrow(kept)),
    " converged\n", sep = ""
  )
  print(
    cbind(Estimate = x$original, SE = apply(kept, 2, stats::sd), stats::confint(x)), digits = digits
  )
  invisible(x)
}
