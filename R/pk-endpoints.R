# Residual error models: the lines such as `cp ~ add(a) + prop(b)`.

# The fewest and the most arguments of each term.
error_term_ranges <- list(
  add = c(1, 1), prop = c(1, 1), propT = c(1, 1), pow = c(2, 2), powT = c(2, 2), lnorm = c(1, 1),
  logn = c(1, 1), dlnorm = c(1, 1), logitNorm = c(1, 3), combined1 = c(0, 0), combined2 = c(0, 0),
  dnorm = c(0, 0)
)

# nlmixr2's other distributions and transformations, which are refused by name.
other_error_terms <- c(
  "boxCox", "yeoJohnson", "probitNorm", "propF", "powF", "dt", "t", "dcauchy", "cauchy", "pois",
  "dpois", "binom", "dbinom", "dbeta", "dchisq", "dexp", "df", "dgamma", "dgeom", "dnbinom",
  "dunif", "dweibull", "c"
)

# The terms' arguments, by the terms' names.
error_terms <- function(expr, scope) {
  terms <- sum_terms(expr)
  names <- vapply(terms, call_name, "")
  for (i in seq_along(terms)) {
    range <- error_term_ranges[[names[i]]]
    if (is.null(range)) {
      stop_model(scope, "`", one_line(terms[[i]]), "` is not supported as a residual error.")
    }
    if (length(terms[[i]]) - 1 < range[1] || length(terms[[i]]) - 1 > range[2]) {
      stop_model(scope, "`", names[i], "` has the wrong arguments.")
    }
  }
  names[names %in% c("logn", "dlnorm")] <- "lnorm"
  additive <- sum(names %in% c("add", "lnorm", "logitNorm"))
  scaled <- sum(names %in% c("prop", "propT", "pow", "powT"))
  if (additive > 1 || scaled > 1 || additive + scaled == 0) {
    stop_model(scope, "An error model takes one additive term, one proportional term, or both.")
  }
  stats::setNames(lapply(terms, function(term) as.list(term)[-1]), names)
}

# The scale on which the error is normal: `kind`, and for a logit its range.
error_scale <- function(terms, scope) {
  if (!is.null(terms[["logitNorm"]])) {
    range <- c(0, 1)
    given <- lapply(terms[["logitNorm"]][-1], ini_numbers, scope$line, baseenv())
    if (any(lengths(given) != 1)) stop_model(scope, "Each end of `logitNorm` must be one number.")
    range[seq_along(given)] <- as.numeric(given)
    if (range[1] >= range[2]) stop_model(scope, "The range of `logitNorm` is empty.")
    return(list(kind = "logit", low = range[1], high = range[2]))
  }
  list(kind = if (is.null(terms[["lnorm"]])) "identity" else "log", low = 0, high = 1)
}

# The prediction on the error's scale, the SD and its logarithm, as nodes. The logarithm is written
# so that the parts of it that depend on the parameters alone can be hoisted.
error_measures <- function(prediction, terms, scale, scope) {
  mean <- switch(scale$kind,
    identity = prediction,
    log = bquote(log(max(.(prediction), 0))),
    logit = bquote(logit(.(prediction), .(scale$low), .(scale$high)))
  )
  a <- unlist(terms[names(terms) %in% c("add", "lnorm", "logitNorm")], use.names = FALSE)[[1]]
  if (identical(a, NA)) a <- NULL
  kind <- intersect(names(terms), c("prop", "propT", "pow", "powT"))
  b <- if (length(kind) > 0) terms[[kind]][[1]]
  size <- bquote(abs(.(if (any(endsWith(kind, "T"))) mean else prediction)))
  if (any(startsWith(kind, "pow"))) size <- bquote(.(size)^.(terms[[kind]][[2]]))
  variance <- bquote(.(a) * .(a) + .(b) * .(b) * (.(size) * .(size)))
  sd_and_log <- if (is.null(b)) {
    list(a, bquote(log(.(a))))
  } else if (is.null(a)) {
    list(bquote(.(b) * .(size)), bquote(log(.(b)) + log(.(size))))
  } else if ("combined1" %in% names(terms)) {
    list(bquote(.(a) + .(b) * .(size)), bquote(log(.(a) + .(b) * .(size))))
  } else {
    list(bquote(sqrt(.(variance))), bquote(0.5 * log(.(variance))))
  }
  list(
    nodes = vapply(c(list(mean), sd_and_log), translate_expression, 0L, scope),
    sds = as.character(Filter(is.name, list(a, b)))
  )
}

# The statement `x ~ ...`: an endpoint or, as in rxode2, an assignment that is not output.
translate_tilde <- function(statement, scope) {
  if (length(statement) != 3) stop_model(scope, "An endpoint needs a prediction before its `~`.")
  prediction <- statement[[2]]
  error <- statement[[3]]
  name <- if (is.name(prediction)) as.character(prediction) else call_name(prediction)
  if (name == "ll") stop_model(scope, "`ll()` is not supported.")
  if (call_name(error) == "|" && length(error) == 3) {
    name <- one_line(error[[3]])
    error <- error[[2]]
  }
  heads <- vapply(sum_terms(error), call_name, "")
  if (!any(heads %in% c(names(error_term_ranges), other_error_terms))) {
    return(translate_assignment(statement, scope))
  }
  if (scope$branches > 0) stop_model(scope, "An endpoint cannot stand inside an `if`.")
  if (name %in% names(scope$endpoints)) {
    stop_model(scope, "The endpoint `", name, "` is given twice.")
  }
  terms <- error_terms(error, scope)
  scale <- error_scale(terms, scope)
  scope$endpoints[[name]] <- c(scale, error_measures(prediction, terms, scale, scope))
}

# Between observed values and the scale of their error. `scales` has a row for each value, and `y`
# may have several columns.
to_error_scale <- function(y, scales) {
  log <- scales$kind == "log"
  logit <- scales$kind == "logit"
  if (any(log)) y[log] <- log(pmax(y[log], 0))
  if (any(logit)) {
    share <- (y[logit] - scales$low[logit]) / (scales$high - scales$low)[logit]
    y[logit] <- stats::qlogis(pmin(pmax(share, 0), 1))
  }
  y
}

from_error_scale <- function(z, scales) {
  log <- scales$kind == "log"
  logit <- scales$kind == "logit"
  if (any(log)) z[log] <- exp(z[log])
  if (any(logit)) {
    z[logit] <- scales$low[logit] + (scales$high - scales$low)[logit] * stats::plogis(z[logit])
  }
  z
}

# The log of d to_error_scale(y) / dy.
log_error_slope <- function(y, scales) {
  slope <- ifelse(scales$kind == "log", 1 / y, 1)
  logit <- scales$kind == "logit"
  slope[logit] <- (1 / (y - scales$low) + 1 / (scales$high - y))[logit]
  log(slope)
}
