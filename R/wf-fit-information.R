#' Standard errors and tests for fits to spectra
#'
#' Linked sites make the Poisson likelihood a composite one, whose curvature understates the
#' uncertainty. Given spectra from a block bootstrap of the genome, `vcov()` returns Godambe's
#' covariance \eqn{H^{-1} J H^{-1}}, and otherwise \eqn{H^{-1}}. \eqn{H} is the observed information
#' of the data, and \eqn{J} the mean outer product of the bootstrap spectra's scores at the
#' estimate. A fitted scale is among the parameters of both, and is dropped afterwards. A parameter
#' on a bound is taken as known, and gets `NA`.
#'
#' `anova()` compares nested fits to the same data by their likelihood ratio. Given `bootstraps`, it
#' divides the statistic by the mean eigenvalue of \eqn{G V^{-1}}, where \eqn{G} and \eqn{V} are the
#' blocks of the two covariances above for the parameters that only the larger fit has. If the
#' smaller model lies on a bound of the larger, as no migration does, the test is conservative.
#'
#' @param object A result of [wf_fit()] or [wf_dfe_fit()].
#' @param bootstraps A list of spectra like the data, as from [sfs_from_vcf()], or a matrix with a
#'   row for each spectrum and a column for each cell, with or without the two corners.
#' @param ... For `anova()`, further fits; otherwise not used.
#' @inheritParams compute-arguments
#' @return `vcov()` returns a matrix, and `anova()` a table of class `anova` with the fits in the
#'   order of their numbers of parameters.
#' @references Coffman, A. J., Hsieh, P. H., Gravel, S. and Gutenkunst, R. N. (2016) Computationally
#'   efficient composite likelihood statistics for demographic inference. Molecular Biology and
#'   Evolution 33, 591-593.
#' @examples
#' build <- function(s) wf_model(5000, 1e-8, 1e7, 0, s = s)
#' data <- wf_sfs(build(-2e-4), n = 12, draw = TRUE, seed = 1)
#' fit <- wf_fit(data, build, c(s = -1e-4), method = "diffusion")
#' sqrt(vcov(fit))
#' neutral <- wf_fit(data, build, c(s = 0), lower = 0, upper = 0, method = "diffusion")
#' anova(neutral, fit)
#' @export
vcov.wf_fit <- function(object, bootstraps = NULL, backend = NULL, threads = NULL, ...) {
  warn_unused(...)
  covariances <- fit_covariances(check_wf_fit(object), bootstraps, backend, threads)
  covariances[[length(covariances)]]
}

# The inverse information and, given bootstraps, Godambe's covariance.
fit_covariances <- function(fit, bootstraps, backend = NULL, threads = NULL) {
  view <- data_view(fit$data)
  counts <- if (!is.null(bootstraps)) bootstrap_counts(bootstraps, fit$data, view)
  free <- which(is_free(fit$space) & !on_bound(fit))
  derivatives <- log_mean_derivatives(fit, view, free, cached_spectra(fit, backend, threads))
  mean <- derivatives$mean
  slopes <- cbind(derivatives$slopes, if (fit$scale) 1) # the last is for log(theta)
  # The log-likelihood is sum(x log(m) - m), so H = sum(m g g' - (x - m) dg), where g = d log(m).
  information <- crossprod(slopes * sqrt(mean))
  own <- seq_along(free)
  information[own, own] <- information[own, own] - derivatives$curvature
  covariances <- list(invert_information(information))
  if (!is.null(counts)) {
    scores <- crossprod(counts - mean, slopes) %*% covariances[[1]]
    covariances[[2]] <- crossprod(scores) / nrow(scores)
  }
  labels <- fit$space$labels
  lapply(covariances, function(covariance) {
    whole <- matrix(NA_real_, length(labels), length(labels), dimnames = list(labels, labels))
    whole[free, free] <- covariance[own, own]
    whole
  })
}

invert_information <- function(information) {
  if (length(information) == 0) {
    return(information)
  }
  size <- sqrt(abs(diag(information)))
  factor <- tryCatch(chol(information / outer(size, size)), error = function(e) NULL)
  if (is.null(factor)) {
    abort(
      "convergence", "The observed information is not positive definite: the fit is not at a ",
      "maximum, or the data cannot tell some of its parameters apart."
    )
  }
  chol2inv(factor) / outer(size, size)
}

# Central differences of the log-means in the `free` parameters. `curvature` is the second
# derivatives' sum over the cells, weighted by the residuals. Steps of 4% span the stairs that whole
# generations make, and bias a derivative by about 0.03%.
log_mean_derivatives <- function(fit, view, free, spectra) {
  space <- fit$space
  value <- fit$coefficients
  size <- ifelse(value == 0, abs(space$unit), abs(value))
  step <- pmin(0.04 * size, value - space$least, space$most - value)[free]
  count <- length(free)
  pairs <- which(upper.tri(diag(count)), arr.ind = TRUE)
  singles <- diag(count)
  moves <- cbind(singles, singles[, pairs[, 1], drop = FALSE] + singles[, pairs[, 2], drop = FALSE])
  moves <- cbind(numeric(count), moves, -moves)
  points <- lapply(seq_len(ncol(moves)), function(j) {
    to_coordinates(replace(value, free, value[free] + step * moves[, j]), space)
  })
  logs <- vapply(spectra$at(points, strict = TRUE), function(cells) {
    log(expected_counts(cells, view, FALSE))
  }, view$observed)
  logs <- matrix(logs, length(view$observed))
  mean <- exp(logs[, 1]) * fit$theta
  half <- (ncol(moves) - 1) / 2
  up <- logs[, 1 + seq_len(half), drop = FALSE] - logs[, 1]
  down <- logs[, 1 + half + seq_len(half), drop = FALSE] - logs[, 1]
  second <- colSums((view$observed - mean) * (up + down))
  own <- seq_len(count)
  curvature <- diag(second[own], count)
  curvature[pairs] <- curvature[pairs[, 2:1, drop = FALSE]] <-
    (second[-own] - second[pairs[, 1]] - second[pairs[, 2]]) / 2
  list(
    mean = mean, curvature = curvature / outer(step, step),
    slopes = (up - down)[, own, drop = FALSE] / rep(2 * step, each = length(mean))
  )
}

# A column for each bootstrap spectrum, with the cells of the data that count.
bootstrap_counts <- function(bootstraps, data, view) {
  if (is.data.frame(bootstraps)) bootstraps <- as.matrix(bootstraps)
  if (is.matrix(bootstraps) && is.numeric(bootstraps) && !inherits(bootstraps, "sfs")) {
    if (ncol(bootstraps) == length(data) - 2) bootstraps <- cbind(0, bootstraps, 0)
    if (ncol(bootstraps) != length(data)) {
      stop_input("bootstraps", paste("a matrix of", length(data), "columns"), bootstraps)
    }
    bootstraps <- apply(
      bootstraps, 1, function(row) as_sfs(array(row, dim(data))), simplify = FALSE
    )
  }
  if (!is.list(bootstraps) || length(bootstraps) < 2) {
    stop_input("bootstraps", "a list of at least two spectra", bootstraps)
  }
  counts <- lapply(seq_along(bootstraps), function(i) {
    arg <- sprintf("bootstraps[[%d]]", i)
    spectrum <- like_data(check_sfs(bootstraps[[i]], arg), data, arg)
    if (is_folded(data)) spectrum <- sfs_fold(spectrum)
    if (any(is.na(spectrum)[view$used])) {
      abort("input", "`", arg, "` masks cells that the data use.")
    }
    as.vector(spectrum)[view$used]
  })
  do.call(cbind, counts)
}

#' @rdname vcov.wf_fit
#' @export
anova.wf_fit <- function(object, ..., bootstraps = NULL) {
  fits <- list(object, ...)
  written <- vapply(as.list(substitute(list(object, ...)))[-1], deparse, "", nlines = 1)
  if (length(fits) < 2) abort("input", "anova() needs at least two fits.")
  for (i in seq_along(fits)) {
    if (!identical(check_wf_fit(fits[[i]], written[i])$data, object$data)) {
      abort("input", "`", written[i], "` is a fit to other data than `", written[1], "`.")
    }
  }
  count <- vapply(fits, function(fit) attr(stats::logLik(fit), "df"), numeric(1))
  order <- order(count)
  fits <- fits[order]
  loglik <- vapply(fits, `[[`, numeric(1), "loglik")
  df <- c(NA, diff(count[order]))
  statistic <- c(NA, 2 * diff(loglik))
  for (i in which(df > 0 & !is.null(bootstraps))) {
    statistic[i] <- statistic[i] / linkage_inflation(fits[[i - 1]], fits[[i]], bootstraps)
  }
  table <- data.frame(
    npar = count[order], logLik = loglik, AIC = 2 * (count[order] - loglik), Chisq = statistic,
    Df = df, "Pr(>Chisq)" = ifelse(df > 0, stats::pchisq(statistic, df, lower.tail = FALSE), NA),
    row.names = make.unique(written[order]), check.names = FALSE
  )
  assumption <- if (is.null(bootstraps)) "for unlinked sites" else "adjusted for linkage"
  structure(
    table,
    heading = paste0("Likelihood-ratio tests, ", assumption, "\n"), class = c("anova", "data.frame")
  )
}

# By how much linkage inflates the mean of the likelihood-ratio statistic.
linkage_inflation <- function(smaller, larger, bootstraps) {
  free <- function(fit) fit$space$labels[is_free(fit$space)]
  added <- setdiff(free(larger), free(smaller))
  if (!all(free(smaller) %in% free(larger)) || length(added) == 0) {
    abort(
      "input", "With `bootstraps`, a larger fit must have all the smaller's parameters by name."
    )
  }
  added <- setdiff(added, larger$space$labels[on_bound(larger)])
  if (length(added) == 0) {
    return(1)
  }
  blocks <- lapply(fit_covariances(larger, bootstraps), function(x) x[added, added, drop = FALSE])
  scale <- tcrossprod(sqrt(diag(blocks[[1]])))
  mean(diag(solve(blocks[[1]] / scale, blocks[[2]] / scale)))
}
