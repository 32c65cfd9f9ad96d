wf_fit_format <- 1L

#' Fit a Wright-Fisher model to a spectrum
#'
#' Maximises the Poisson likelihood of [sfs_loglik()] over the parameters of a function that returns
#' a model. The spectrum comes from [wf_expected_sfs()] where that applies, and otherwise from
#' [wf_simulate()] with the same random numbers at every trial.
#'
#' Sizes and times are whole numbers, so the likelihood is a staircase. The search is Fisher scoring
#' with Levenberg-Marquardt damping, on differences wide enough to span the steps: 10% of each
#' parameter, then 3% and 1% (20% and 10% when simulating). It is local, so try several starts.
#' Parameters whose bounds exclude 0 move on a logarithmic scale. A trial that [wf_model()] refuses
#' counts as impossible.
#'
#' When simulating, give the model many more `sites` than the data have, so that its own noise is
#' small beside theirs.
#'
#' @param data The observed [sfs]. Its dimensions are the model's populations that exist in the last
#'   generation, in order or matched by label.
#' @param build A function that returns a [wf_model()]. It takes either the parameters by name, or
#'   one argument shaped like `start`.
#' @param start The parameters to start from: a named vector or list.
#' @param lower,upper Their bounds, by name or in order.
#' @param scale Whether the overall number of sites is fitted too, as in [sfs_loglik()]. It counts
#'   as a parameter in `AIC()`. With `FALSE`, `mu` and `sites` are taken as known.
#' @param method `"exact"`, `"simulate"`, or `"auto"` for the first if it applies.
#' @inheritParams wf_sfs
#' @inheritParams wf_simulate
#' @param max_iterations The most scoring steps to take. A warning says if they did not suffice.
#' @return A list of class `wf_fit` with the `coefficients`, `loglik`, the best `model`, `theta`
#'   (the factor on its number of sites), `method`, `converged` and `evaluations`. It has methods
#'   for `coef()`, `logLik()`, `AIC()`, `fitted()`, `residuals()`, `plot()` and [confint.wf_fit()].
#' @inherit sfs_fold references
#' @section Formula:
#' For observed counts \eqn{S_c} and expected ones \eqn{m_c}, the log-likelihood is \eqn{\sum_c S_c
#' \log m_c - m_c - \log S_c!} over the unmasked cells.
#' @examples
#' build <- function(growth, age) {
#'   wf_model(function(t) if (t == 0) 500 else 500 * growth, 1e-8, 1e8, round(age))
#' }
#' data <- wf_sfs(wf_simulate(build(3, 200), seed = 1), n = 20, draw = TRUE, seed = 2)
#' fit <- wf_fit(data, build, c(growth = 2, age = 100), lower = c(0.1, 5), upper = c(20, 2000))
#' fit
#' AIC(fit)
#' plot(fit)
#' @export
wf_fit <- function(data, build, start, lower = -Inf, upper = Inf, scale = TRUE, method = "auto",
                   sampling = "binomial", max_iterations = 100, seed = NULL, backend = NULL,
                   threads = NULL) {
  if (!(sum(check_sfs(data)) > 0)) abort("input", "`data` has no sites in its unmasked cells.")
  if (!is.function(build)) stop_input("build", "a function that returns a wf_model()", build)
  with_replacement(sampling)
  compute_settings(backend, threads)
  problem <- list(
    data = data, build = build, start = start, space = parameter_space(start, lower, upper),
    scale = check_flag(scale), sampling = sampling, max_iterations = check_count(max_iterations)
  )
  problem$method <- choose_fit_method(problem, check_choice(method, c("auto", "exact", "simulate")))
  if (problem$method == "simulate") problem$seed <- resolve_seed(seed)
  spectra <- cached_spectra(problem, backend, threads)
  spectra$at(problem$space$start, strict = TRUE)
  best <- maximise_likelihood(
    problem, spectra, problem$space$start, scoring_widths[[problem$method]]
  )
  if (!best$converged) {
    warn(
      "convergence", "The fit was still improving after ", counted(max_iterations, "iteration"), "."
    )
  }
  structure(
    c(problem, list(
      format_version = wf_fit_format, coefficients = to_parameters(best$at, problem$space),
      loglik = best$loglik, theta = best$theta, model = build_model(problem, best$at),
      fitted = best$model, unfolded = best$unfolded, at = best$at, converged = best$converged,
      evaluations = spectra$count()
    )),
    class = "wf_fit"
  )
}

# The search runs on log |value| where the bounds exclude 0, and otherwise on value / unit.
parameter_space <- function(start, lower, upper) {
  values <- check_numbers(unlist(start), arg = "start")
  if (length(values) == 0) stop_input("start", "at least one number", start)
  labels <- if (is.null(names(values))) paste0("p", seq_along(values)) else names(values)
  lower <- match_bounds(unlist(lower), labels, "lower", -Inf)
  upper <- match_bounds(unlist(upper), labels, "upper", Inf)
  outside <- which(values < lower | values > upper)
  if (length(outside) > 0) {
    i <- outside[[1]]
    abort(
      "input", "The start of `", labels[i], "`, ", values[[i]], ", is not between its bounds, ",
      lower[i], " and ", upper[i], "."
    )
  }
  logarithmic <- lower > 0 | upper < 0
  span <- ifelse(is.finite(upper - lower) & upper > lower, (upper - lower) / 10, 1)
  unit <- unname(ifelse(values != 0, values, span))
  coordinate <- function(x) ifelse(logarithmic, log(abs(x / unit)), x / unit)
  list(
    labels = labels, logarithmic = logarithmic, unit = unit, least = lower, most = upper,
    start = coordinate(values), lower = pmin(coordinate(lower), coordinate(upper)),
    upper = pmax(coordinate(lower), coordinate(upper))
  )
}

match_bounds <- function(bounds, labels, arg, default) {
  if (is.numeric(bounds) && !anyNA(bounds)) {
    if (is.null(names(bounds)) && length(bounds) %in% c(1, length(labels))) {
      return(rep_len(bounds, length(labels)))
    }
    if (!is.null(names(bounds)) && all(names(bounds) %in% labels)) {
      return(replace(rep(default, length(labels)), match(names(bounds), labels), bounds))
    }
  }
  stop_input(arg, paste("bounds for", enumerate(labels, Inf)), bounds)
}

to_parameters <- function(at, space) {
  values <- space$unit * ifelse(space$logarithmic, exp(at), at)
  stats::setNames(pmin(pmax(values, space$least), space$most), space$labels)
}

build_model <- function(problem, at) {
  values <- to_parameters(at, problem$space)
  model <- if (all(names(values) %in% names(formals(problem$build)))) {
    do.call(problem$build, as.list(values))
  } else if (length(required_arguments(problem$build)) > 1) {
    do.call(problem$build, stats::setNames(as.list(values), names(unlist(problem$start))))
  } else {
    problem$build(if (is.list(problem$start)) utils::relist(values, problem$start) else values)
  }
  check_wf_model(model, "build(start)")
}

# The model's populations that the dimensions of the data stand for.
sampled_populations <- function(data, model) {
  labels <- attr(data, "populations")
  existing <- which(schedule_at(model$chromosomes, model$generations) > 0)
  if (length(labels) > 0 && all(labels %in% model$populations) && !anyDuplicated(labels)) {
    match(labels, model$populations)
  } else if (length(dim(data)) == length(model$populations)) {
    seq_along(model$populations)
  } else if (length(dim(data)) == length(existing)) {
    existing
  } else {
    abort(
      "input", "`data` has ", counted(length(dim(data)), "population"),
      ", but the model ends with ",
      length(existing), ". Label them alike to say which were sampled."
    )
  }
}

# A parameter that starts at 0 may be the one that brings selection in, so a neighbour is tried too.
choose_fit_method <- function(problem, method) {
  if (method != "auto") {
    return(method)
  }
  space <- problem$space
  nearby <- ifelse(space$start + 0.01 <= space$upper, space$start + 0.01, space$start - 0.01)
  models <- list(build_model(problem, space$start), null_if_refused(build_model(problem, nearby)))
  obstacles <- lapply(Filter(length, models), cpp_wf_exact_obstacle, dim(problem$data) - 1)
  if (length(unlist(obstacles)) == 0) "exact" else "simulate"
}

null_if_refused <- function(value) {
  tryCatch(value, warpbio_input_error = function(e) NULL, warpbio_memory_error = function(e) NULL)
}

# at() gives the model's spectrum at a point, or NULL if there is none, and computes each only once.
cached_spectra <- function(problem, backend, threads) {
  known <- new.env()
  compute <- function(at) {
    model <- build_model(problem, at)
    axes <- sampled_populations(problem$data, model)
    n <- replace(integer(length(model$populations)), axes, dim(problem$data) - 1)
    spectrum <- if (problem$method == "exact") {
      wf_expected_sfs(model, n, problem$sampling, threads)
    } else {
      sim <- wf_simulate(model, seed = problem$seed, backend = backend, threads = threads)
      wf_sfs(sim, n, problem$sampling, threads = threads)
    }
    sfs_marginal(spectrum, axes)
  }
  list(
    at = function(at, strict = FALSE) {
      key <- paste(sprintf("%a", at), collapse = " ")
      if (!exists(key, known, inherits = FALSE)) {
        known[[key]] <- if (strict) compute(at) else null_if_refused(compute(at))
      }
      known[[key]]
    },
    count = function() length(known)
  )
}
