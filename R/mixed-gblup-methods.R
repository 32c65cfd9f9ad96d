#' Methods for a genetic evaluation
#'
#' `coef()`, `vcov()`, `fitted()`, `residuals()` and `nobs()` work as for [lm()]. `logLik()` is the
#' restricted likelihood with every constant, including \eqn{\log |X'X| / 2} as in rrBLUP.
#'
#' @param object,x A result of [gblup()].
#' @param effects `"breeding_values"` (ranked, with their standard errors of prediction), `"fixed"`
#'   or `"variances"`.
#' @param ... Not used.
#' @return `summary()` returns an object that prints the variances, the fixed effects and the best
#'   animals. `tidy()` and `glance()` return data frames.
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' fit <- gblup(milk ~ farm, herd("herd-records.csv"), grm(herd("herd.bed")))
#' tidy(fit)
#' head(tidy(fit, "breeding_values"))
#' glance(fit)
#' @export
summary.gblup <- function(object, ...) {
  warn_unused(...)
  check_stored(object, "gblup", gblup_format)
  structure(
    list(
      title = gblup_title(object), variances = tidy(object, "variances"),
      coefficients = tidy(object, "fixed"), loglik = object$loglik,
      best = utils::head(tidy(object, "breeding_values"), 5)
    ),
    class = "summary.gblup"
  )
}

gblup_title <- function(x) {
  paste0(
    "Animal model ", paste(x$formula, collapse = ""), ": ", counted(length(x$residuals), "record"),
    ", ", counted(nrow(x$breeding_values), "animal"), "\n",
    if (is.null(x$variances_vcov)) "Given variances" else "REML", ", ", x$solver, " solver",
    if (x$iterations > 0) paste(",", counted(x$iterations, "iteration")), ", on ", x$backend, "\n"
  )
}

#' @export
print.gblup <- function(x, ...) {
  warn_unused(...)
  cat(gblup_title(check_stored(x, "gblup", gblup_format)))
  cat(sprintf(
    "Genetic variance %.4g, residual variance %.4g, heritability %.3f%s\n",
    x$variances[[1]], x$variances[[2]], x$heritability[[1]],
    if (is.na(x$heritability[[2]])) "" else sprintf(" (SE %.3f)", x$heritability[[2]])
  ))
  invisible(x)
}

#' @export
print.summary.gblup <- function(x, ...) {
  warn_unused(...)
  cat(x$title)
  tables <- list(
    Variances = x$variances, `Fixed effects` = x$coefficients, `Highest breeding values` = x$best
  )
  print_tables(tables, x$loglik)
  invisible(x)
}

#' @rdname summary.gblup
#' @export
tidy.gblup <- function(x, effects = "fixed", ...) {
  warn_unused(...)
  root <- function(variances) if (is.null(variances)) NA_real_ else sqrt(unname(variances))
  root_diagonal <- function(covariance, size) {
    rep_len(root(if (!is.null(covariance)) diag(covariance)), size)
  }
  switch(check_choice(effects, c("fixed", "variances", "breeding_values")),
    fixed = data.frame(
      term = as.character(names(x$coefficients)), estimate = unname(x$coefficients),
      std.error = root_diagonal(x[["vcov"]], length(x$coefficients))
    ),
    variances = data.frame(
      term = c("genetic", "residual", "heritability"),
      estimate = unname(c(x$variances, x$heritability[1])),
      std.error = c(root_diagonal(x$variances_vcov, 2), x$heritability[[2]])
    ),
    breeding_values = {
      table <- cbind(x$breeding_values, std.error = root(x$error_variance))
      data.frame(table[order(-table$value), ], row.names = NULL)
    }
  )
}

#' @rdname summary.gblup
#' @export
glance.gblup <- function(x, ...) {
  warn_unused(...)
  data.frame(
    genetic = x$variances[[1]], residual = x$variances[[2]], heritability = x$heritability[[1]],
    logLik = x$loglik, AIC = stats::AIC(x), nobs = length(x$residuals),
    animals = nrow(x$breeding_values)
  )
}

#' @importFrom stats logLik
#' @export
logLik.gblup <- function(object, ...) {
  warn_unused(...)
  structure(
    object$loglik,
    df = sum(!is.na(object$coefficients)) + NROW(object$variances_vcov),
    nobs = length(object$residuals), class = "logLik"
  )
}

#' @importFrom stats nobs
#' @export
nobs.gblup <- function(object, ...) {
  warn_unused(..., .accepted = "use.fallback")
  length(object$residuals)
}

#' @importFrom stats vcov
#' @export
vcov.gblup <- function(object, ...) {
  warn_unused(...)
  if (is.null(object[["vcov"]])) stop_without_covariances(object$solver)
  object[["vcov"]]
}
