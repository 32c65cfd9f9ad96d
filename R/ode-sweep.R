#' Solve a model for many parameter sets
#'
#' Solves each set with its own step sizes: one to a GPU thread, or one to each SIMD lane of each
#' CPU thread. A set that fails gets `NA` and a reason, and does not hold up the rest. On one back
#' end a set's result is the same to the last bit whatever the threads, the other sets and
#' `compile`.
#'
#' @inheritParams ode_solve
#' @inheritParams scaling-out
#' @param sets A data frame with a row for each set and a column for each parameter or start value
#'   that varies, or a [parameter_grid()].
#' @param summary What to keep of each output's values at `times`, in place of them all. To leave
#'   out a transient, begin `times` after it and give `start = 0`. Any of
#'   * `"final"`, `"min"`, `"max"` and `"mean"`;
#'   * `"auc"`: the area under the curve, by the trapezoidal rule;
#'   * `"peak_time"`: the first of `times` at which the output is highest;
#'   * `"period"`: the mean time between peaks, or `NA` if there are fewer than two. A peak counts
#'     once the output has fallen from it by half of the rise before it, and by 100 times the
#'     tolerances. `times` should have ten or more points in a cycle, and a period that spans
#'     fewer than five gives a warning.
#' @return A list of class `ode_sweep`:
#'   * `values`: an array of time x output x set, or of summary x output x set.
#'   * `status`: a factor, `"ok"` or why the set failed.
#'   * `times`, `summary`, `sets` and `backend`.
#'
#'   The attribute `sensitivities`, if they are asked for, is an array of time (or summary) x
#'   output x parameter x set.
#'
#'   `as.data.frame()` gives the long form, with the columns `set`, those of `sets`, `time` or
#'   `summary`, `output` and `value`. `plot()` draws the trajectories of one output, or a summary
#'   against the parameters.
#' @section Formula:
#' Set \eqn{k} solves \eqn{dy/dt = f(t, y, p_k)} under the error control of [ode_solve()].
#' @references Ackermann, Baecher, Franzel, Goesele and Hamacher, Massively-parallel
#'   simulation of biochemical systems.
#' @examples
#' predator_prey <- ode_model({
#'   d/dt(prey) <- prey * (1 - prey / k) - 2 * prey * predator / (1 + prey)
#'   d/dt(predator) <- predator * (prey / (1 + prey) - 0.4)
#' }, parameters = c(k = 2), initial = c(prey = 1, predator = 0.5))
#' sweep <- ode_sweep(predator_prey, parameter_grid(k = c(1, 5), n = 40),
#'   times = seq(400, 500, by = 0.1), start = 0, outputs = "prey", summary = c("min", "max")
#' )
#' sweep
#' head(as.data.frame(sweep))
#' plot(sweep)
#' @export
ode_sweep <- function(model, sets, times, parameters = NULL, initial = NULL, outputs = NULL,
                      summary = NULL, rtol = NULL, atol = NULL, method = "auto", step = NULL,
                      start = NULL, max_step = NULL, max_steps = NULL, precision = "double",
                      compile = NULL, seed = NULL, backend = NULL, threads = NULL,
                      distribute = FALSE, devices = NULL, checkpoint = NULL,
                      sensitivities = NULL) {
  scaling <- check_scaling(compute_settings(backend, threads), distribute, devices, checkpoint)
  model <- with_formula_outputs(check_ode_model(model), outputs)
  outputs <- select_outputs(model, outputs)
  sets <- as_sets(sets)
  check_result_size(sets)
  summary <- if (length(summary) > 0) {
    known <- cpp_ode_terms()$summaries
    unique(vapply(summary, check_choice, "", known, "summary", USE.NAMES = FALSE))
  }
  task <- sweep_task(times, start, outputs, nrow(sets), summary)
  warn_late_start(model, task, start)
  inform_short_tables(model, task$start, max(times))
  plan <- ode_plan(
    model, task$span, outputs,
    rtol = rtol, atol = atol, method = method, step = step, max_step = max_step,
    max_steps = max_steps, precision = precision, compile = compile, seed = seed
  )
  bound <- bind_sets(model, sets, parameters, initial)
  if ("period" %in% summary) task$least_swing <- 100 * typical_atol(model, plan, bound)
  solve <- function(plan, task) {
    scale_ensemble("ode_sweep", model, plan, bound, task, scaling, list(seed = seed))
  }
  result <- with_sensitivities(solve, model, plan, task, sensitivities)
  warn_failed_sets(result, function(status, set) {
    failure_cause(model, plan, bound, task, status, set, sensitivities)
  })
  if ("period" %in% summary) warn_coarse_times(result$values["period", , ], times)
  structure(
    list(
      format_version = ode_sweep_format, values = result$values, status = result$status,
      times = as.numeric(times), summary = summary, sets = sets, backend = result$backend
    ),
    class = "ode_sweep", sensitivities = result$sensitivities
  )
}

# With few points in a cycle, peaks are missed, and a fast oscillation can pass for a slow one.
warn_coarse_times <- function(periods, times) {
  points <- min(periods, Inf, na.rm = TRUE) / stats::median(diff(times))
  if (isTRUE(points < 5)) {
    warn(
      "input", "The shortest period spans only ", signif(points, 2), " steps of `times`, so the ",
      "periods may be wrong. Give ten or more times for each cycle."
    )
  }
}

ode_sweep_format <- 1L

check_sweep <- function(x) check_stored(x, "ode_sweep", ode_sweep_format)

# What the first dimension of a sweep's values stands for, as one named column.
sweep_rows <- function(x) {
  if (is.null(x$summary)) list(time = x$times) else list(summary = x$summary)
}

# A summary of an output in words, for titles and axes.
summary_label <- function(summary, output) {
  words <- c(
    final = "final value of", min = "minimum of", max = "maximum of", mean = "mean of",
    auc = "area under", peak_time = "peak time of", period = "period of"
  )
  paste(words[[summary]], output)
}

#' @export
print.ode_sweep <- function(x, ...) {
  warn_unused(...)
  size <- dim(check_sweep(x)$values)
  kept <- if (is.null(x$summary)) "" else paste0("the ", enumerate(x$summary), " of ")
  cat("A sweep of ", counted(size[3], "set"), ", solved on ", quoted(x$backend), "\n", sep = "")
  cat("  ", kept, enumerate(dimnames(x$values)$output, 8), " at ", sep = "")
  cat(counted(length(x$times), "time"), "from", x$times[1], "to", x$times[length(x$times)], "\n")
  cat("  status:", status_text(status_counts(x$status)), "\n")
  invisible(x)
}

#' @export
as.data.frame.ode_sweep <- function(x, ...) {
  warn_unused(..., .accepted = c("optional", "stringsAsFactors"))
  size <- dim(check_sweep(x)$values)
  require_memory(8 * prod(size) * (ncol(x$sets) + 4), "The long form")
  per_set <- size[1] * size[2]
  labels <- c(
    lapply(sweep_rows(x), rep, times = size[2] * size[3]),
    list(output = rep(rep(dimnames(x$values)$output, each = size[1]), times = size[3])),
    list(value = as.vector(x$values))
  )
  varied <- as.list(as.data.frame(x$sets))
  # A parameter may be called `value` or `set`; it is the one to be renamed.
  names(varied) <- make.unique(c("set", names(labels), names(varied)))[-(1:4)]
  list2DF(c(lapply(c(list(set = seq_len(size[3])), varied), rep, each = per_set), labels))
}
