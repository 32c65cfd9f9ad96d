#' Predictions, residuals and plots of a population PK/PD fit
#'
#' `PRED` has the etas at 0, and `IPRED` at each subject's posterior mean. `IWRES` is the residual
#' from `IPRED` over its SD, on the scale of the error. `NPDE` is the normal score of an observation
#' among simulated ones, after each subject's values are decorrelated by the simulations' Cholesky
#' factor; it is standard normal under the model. A censored value has no `IWRES`, and for `NPDE` is
#' replaced by one of the simulated values in its range.
#'
#' @inheritParams pk-arguments
#' @inheritParams compute-arguments
#' @param object,x A fit from [pk_fit()].
#' @param newdata Other records. A subject that was not fitted gets no `IPRED`.
#' @param replicates The simulations for `NPDE`.
#' @param type `"gof"` for the goodness of fit, `"trace"` for the iterations, or `"individual"`.
#' @param ids The subjects to draw. The default is the first 12.
#' @param ... For `plot()`, passed to `augment()` or `predict()`.
#' @return The observation rows with `PRED` and `IPRED` and, from `augment()`, `ENDPOINT`, `IWRES`,
#'   `NPDE` and the etas. `plot()` returns what it drew, invisibly.
#' @source Comets, Brendel and Mentre (2008), Computer Methods and Programs in Biomedicine 90, 154.
#' @example inst/examples/pk-fit.R
#' @examples
#' head(augment(fit, replicates = 200))
#' plot(fit, "individual", ids = 1:4)
#' @name pk-diagnostics
NULL

# Warnings about the data were given when they were fitted.
quiet_flags <- function(code) suppressWarnings(code, "warpbio_data_warning")

fitted_study <- function(fit) {
  quiet_flags(likelihood_study(fit$model, fit$data, fit$control$interpolation, fit$control$limit))
}

# The observation rows of `data` with PRED and IPRED, and the individual `solved` values. `etas` has
# a row for each subject.
individual_predictions <- function(engine, model, data, etas) {
  study <- engine$study
  known <- stats::complete.cases(cbind(etas, 0))
  values <- c(t(replace(etas, is.na(etas), 0)))
  solved <- pk_solve(engine, model, model$etas$name, rbind(0 * values, values), 2L)
  report_failures(study, solved$outcomes)
  predictions <- from_error_scale(solved$mean, study$scales)
  table <- take_rows(data, study$rows)
  table$PRED <- predictions[, 1]
  table$IPRED <- replace(predictions[, 2], !known[study$subject], NA)
  list(table = table, mean = solved$mean[, 2], sd = solved$sd[, 2])
}

# An ID that comes back is a new subject, so its runs are told apart by their number.
subject_keys <- function(ids) {
  text <- as_ids(ids)
  paste(text, stats::ave(seq_along(text), text, FUN = seq_along))
}

#' @rdname pk-diagnostics
#' @export
predict.pk_fit <- function(object, newdata = NULL, backend = NULL, threads = NULL, ...) {
  warn_unused(...)
  model <- check_pk_fit(object)$model
  control <- object$control
  data <- if (is.null(newdata)) object$data else newdata
  lay_out <- function() pk_study(model, data, FALSE, control$interpolation)
  study <- if (is.null(newdata)) quiet_flags(lay_out()) else lay_out()
  fitted <- match(subject_keys(study$ids), subject_keys(object$objective$subjects$ID))
  engine <- local_pk_engine(model, study, 2, control, backend, threads)
  etas <- object$objective$eta_mean[fitted, , drop = FALSE]
  individual_predictions(engine, model, data, etas)$table
}

#' @rdname pk-diagnostics
#' @export
augment.pk_fit <- function(x, replicates = 1000, seed = x$control$seed, backend = NULL,
                           threads = NULL, ...) {
  warn_unused(...)
  study <- fitted_study(check_pk_fit(x))
  check_count(replicates, max(study$observations) + 2)
  seed <- resolve_seed(seed)
  engine <- local_pk_engine(x$model, study, replicates, x$control, backend, threads)
  etas <- x$objective$eta_mean
  own <- individual_predictions(engine, x$model, x$data, etas)
  table <- own$table
  table$ENDPOINT <- study$scales$name
  table$IWRES <- replace((study$ranges$lower - own$mean) / own$sd, !study$ranges$exact, NA)
  drawn <- draw_observations(engine, x$model, seq_len(replicates), seed)
  report_failures(study, drawn$outcomes)
  table$NPDE <- prediction_discrepancies(study, drawn$observed)
  table[x$model$etas$name] <- matrix_rows(t(unname(etas))[, study$subject, drop = FALSE])
  table
}

# `simulated` has a row for each observation, on the scale of its error.
prediction_discrepancies <- function(study, simulated) {
  ranges <- study$ranges
  observed <- ranges$lower
  for (i in which(ranges$counted & !ranges$exact)) {
    inside <-
      simulated[i, which(simulated[i, ] >= ranges$lower[i] & simulated[i, ] <= ranges$upper[i])]
    ends <- c(ranges$lower[i], ranges$upper[i])
    observed[i] <-
      if (length(inside) > 0) inside[i %% length(inside) + 1] else ends[is.finite(ends)][1]
  }
  npde <- rep(NA_real_, length(observed))
  for (rows in split(which(ranges$counted), study$subject[ranges$counted])) {
    draws <- simulated[rows, , drop = FALSE]
    draws <- draws[, colSums(!is.finite(draws)) == 0, drop = FALSE]
    covariance <- if (ncol(draws) > length(rows)) stats::cov(t(draws)) else NA
    if (!positive_definite(covariance)) next
    below <- rowMeans(forwardsolve(t(chol(covariance)), draws - observed[rows]) < 0)
    npde[rows] <- stats::qnorm(pmin(pmax(below, 0.5 / ncol(draws)), 1 - 0.5 / ncol(draws)))
  }
  npde
}
