pk_vpc_format <- 1L

#' Visual predictive check
#'
#' Compares percentiles of the observations in each bin of time (lines) with the range that they
#' take in data sets simulated from the model (bands). Prediction correction multiplies each value
#' by the median `PRED` of its bin over its own `PRED`, which takes out differences in dose and
#' covariates. An observed percentile is left out where censored values decide it.
#'
#' @inheritParams pk-arguments
#' @inheritParams compute-arguments
#' @param data The observed data. The default is that of a fit.
#' @param replicates The number of simulated data sets.
#' @param bins The most bins, which then hold about equally many observations; or their breaks.
#' @param probabilities The percentiles, as probabilities.
#' @param level The share of the simulations that a band covers.
#' @param prediction_corrected Whether to correct by `PRED`.
#' @param by A column of `data` whose values get separate panels, as endpoints do.
#' @param plot Whether to draw it. `plot()` on the result does too, and takes `log = TRUE`.
#' @return Invisibly, a list of class `pk_vpc`. Its `bands` has a row for each panel, bin
#'   and probability: the `observed` percentile, and the `lower`, `median` and `upper` simulated.
#' @source Bergstrand, Hooker, Wallin and Karlsson (2011), The AAPS Journal 13, 143.
#' @section Formula:
#' A prediction-corrected value in bin \eqn{b} is \eqn{y_{ij} \, median_b(PRED) / PRED_{ij}}.
#' @inherit pk_fit references
#' @example inst/examples/pk-fit.R
#' @examples
#' pk_vpc(fit, replicates = 100, seed = 1)
#' @export
pk_vpc <- function(model, data = NULL, replicates = 500, bins = 10,
                   probabilities = c(0.05, 0.5, 0.95), level = 0.95, prediction_corrected = FALSE,
                   by = NULL, plot = TRUE, seed = NULL, backend = NULL, threads = NULL) {
  fit <- if (inherits(model, "pk_fit")) model
  model <- as_pk_model(model)
  control <- if (is.null(fit)) formals(pk_fit) else fit$control
  if (is.null(data)) data <- fit$data
  check_count(replicates, 2)
  check_numbers(probabilities, 0, 1)
  check_flag(prediction_corrected)
  tails <- tail_levels(level)
  study <- quiet_flags(likelihood_study(model, data, control$interpolation, control$limit))
  points <- vpc_points(study, data, by, bins)
  seed <- resolve_seed(seed)
  engine <- local_pk_engine(model, study, replicates, control, backend, threads)
  drawn <- draw_observations(engine, model, seq_len(replicates), seed)
  report_failures(study, drawn$outcomes)
  values <- from_error_scale(cbind(pk_solve(engine, model)$mean, drawn$observed), study$scales)
  values <- values[study$ranges$counted, , drop = FALSE]
  simulated <- values[, -1, drop = FALSE]
  if (prediction_corrected) {
    typical <- stats::ave(values[, 1], points$panel, points$bin, FUN = stats::median)
    factor <- ifelse(values[, 1] > 0 & typical > 0, typical / values[, 1], 1)
    points$value <- points$value * factor
    simulated <- simulated * factor
  }
  cells <- split(seq_len(nrow(points)), points[c("bin", "panel")], drop = TRUE)
  bands <- lapply(unname(cells), function(rows) {
    vpc_band(points[rows, ], simulated[rows, , drop = FALSE], probabilities, tails)
  })
  result <- structure(class = "pk_vpc", list(
    format_version = pk_vpc_format, bands = do.call(rbind, bands), observations = points,
    prediction_corrected = prediction_corrected, seed = seed, backend = engine_backend(engine)
  ))
  if (check_flag(plot)) plot.pk_vpc(result)
  invisible(result)
}

# The observations that count, each with its panel and bin.
vpc_points <- function(study, data, by, bins) {
  if (length(bins) > 1) check_numbers(bins) else check_count(bins)
  rows <- study$rows[study$ranges$counted]
  panel <- study$scales$name[study$ranges$counted]
  if (!is.null(by)) {
    panel <- paste0(panel, ", ", check_choice(by, names(data)), " ", data[[by]][rows])
  }
  time <- study$events$TIME[rows]
  bin <- stats::ave(time, panel, FUN = function(time) {
    if (length(bins) > 1) findInterval(time, sort(bins), TRUE) else even_bins(time, bins)
  })
  data.frame(panel, bin, time, value = study$events$DV[rows], censored = study$events$CENS[rows])
}

# Equal times share a bin, and few distinct times get one each.
even_bins <- function(time, bins) {
  distinct <- sort(unique(time))
  if (length(distinct) <= bins) match(time, distinct) else ceiling(bins * rank(time) / length(time))
}

vpc_band <- function(points, simulated, probabilities, tails) {
  percentiles <- function(x, at = probabilities) stats::quantile(x, at, na.rm = TRUE, names = FALSE)
  observed <- percentiles(ifelse(points$censored == 0, points$value, -Inf * points$censored))
  each <- matrix(apply(simulated, 2, percentiles), length(probabilities))
  spread <- apply(each, 1, percentiles, c(tails[1], 0.5, tails[2]))
  data.frame(
    panel = points$panel[1], bin = points$bin[1], time = stats::median(points$time),
    n = nrow(points), probability = probabilities,
    observed = replace(observed, !is.finite(observed), NA), lower = spread[1, ],
    median = spread[2, ], upper = spread[3, ]
  )
}

#' @export
print.pk_vpc <- function(x, ...) {
  warn_unused(...)
  print(check_stored(x, "pk_vpc", pk_vpc_format)$bands, digits = 3, row.names = FALSE)
  invisible(x)
}
