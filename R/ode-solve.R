#' Solve a model once
#'
#' Integrates a model for one set of parameters. It starts at once and needs no compiler. Values
#' between steps come from each method's own interpolant, and the steps do not depend on the times
#' asked for.
#'
#' @inheritParams ode-arguments
#' @inheritParams compute-arguments
#' @param times The times to report, in increasing order.
#' @param outputs The names of the states, intermediate variables or parameters to report, or
#'   formulas in them such as `"2 * x"` and `"[A] + [B]"`. `NULL` gives the states.
#' @param start The time at which the start values hold. The default is the first of `times`, or 0
#'   if there is only one.
#' @param sensitivities The names of parameters, or of states for their start values, by which to
#'   differentiate the outputs. The derivatives are exact through initial assignments, switches and
#'   events, and take part in the error control. The reference back end takes differences instead,
#'   which need a tight `rtol`.
#' @return A data frame of class `ode_solution`, with `time` first and a `plot()` method.
#'   If the solution fails, the rows that it did not reach are `NA`, and a warning gives the reason.
#'   The attributes `status` and `backend` say how it ended and where it ran. The attribute
#'   `sensitivities`, if they are asked for, is an array of time x output x parameter.
#' @references Tsitouras (2011) \doi{10.1016/j.camwa.2011.06.002}; Steinebach (2023)
#'   \doi{10.1007/s10543-023-00967-x}; Bader and Deuflhard (1983) \doi{10.1007/BF01418331}.
#' @section Formula:
#' An adaptive method accepts a step when its estimate \eqn{e} of the local error has
#' \deqn{\sqrt{\frac{1}{n} \sum_i \left(\frac{e_i}{atol_i + rtol \, |y_i|}\right)^2} \le 1,} with
#' the larger of \eqn{|y_i|} before and after the step.
#' @examples
#' robertson <- ode_model({
#'   d/dt(a) <- -k1 * a + k3 * b * c
#'   d/dt(b) <- k1 * a - k2 * b^2 - k3 * b * c
#'   d/dt(c) <- k2 * b^2
#' }, parameters = c(k1 = 0.04, k2 = 3e7, k3 = 1e4), initial = c(a = 1, b = 0, c = 0))
#' solution <- ode_solve(robertson, times = 10^seq(-5, 5, by = 0.1), start = 0)
#' tail(solution, 3)
#' plot(solution, log = "xy")
#' @export
ode_solve <- function(model, times, parameters = NULL, initial = NULL, outputs = NULL, rtol = NULL,
                      atol = NULL, method = "auto", step = NULL, start = NULL, max_step = NULL,
                      max_steps = NULL, precision = "double", compile = NULL, seed = NULL,
                      backend = NULL, threads = NULL, sensitivities = NULL) {
  settings <- compute_settings(backend, threads)
  model <- with_formula_outputs(check_ode_model(model), outputs)
  outputs <- select_outputs(model, outputs)
  task <- sweep_task(times, start, outputs, sets = 1)
  warn_late_start(model, task, start)
  inform_short_tables(model, task$start, max(times))
  task$keep_partial <- TRUE
  plan <- ode_plan(
    model, task$span, outputs,
    rtol = rtol, atol = atol, method = method, step = step, max_step = max_step,
    max_steps = max_steps, precision = precision, compile = compile, seed = seed
  )
  sets <- bind_sets(model, as_sets(NULL), parameters, initial)
  solve <- function(plan, task) run_ensemble(model, plan, sets, task, settings)
  result <- with_sensitivities(solve, model, plan, task, sensitivities)

  columns <- lapply(seq_along(outputs), function(j) as.vector(result$values[, j, 1]))
  status <- as.character(result$status)
  if (status != "ok") {
    lost <- c(task$times[rowSums(is.na(result$values) & !is.nan(result$values)) > 0], max(times))
    warn(
      "solver", "The solution failed before time ", format(lost[1]), " with \"", status, "\". ",
      ode_remedy(status), failure_cause(model, plan, sets, task, status, 1, sensitivities)
    )
  }
  structure(
    list2DF(c(list(time = task$times), stats::setNames(columns, names(outputs)))),
    class = c("ode_solution", "data.frame"), status = status, backend = result$backend,
    sensitivities = without_last_dimension(result$sensitivities)
  )
}

warn_late_start <- function(model, task, start) {
  if (inherits(model, "sbml_model") && is.null(start) && task$start != 0) {
    warn(
      "input", "The start values are taken to hold at the first of `times`, ", task$start, ", but ",
      "in SBML they hold at time 0. Give `start = 0` for that, or `start = ", task$start, "`."
    )
  }
}

# What the sweep kernel is to store, as C++ reads it.
sweep_task <- function(times, start, outputs, sets, summary = NULL) {
  start <- check_times(times, start)
  last <- times[length(times)]
  rows <- if (is.null(summary)) length(times) else length(summary)
  labels <- list(summary, output = names(outputs), set = NULL)
  names(labels)[1] <- if (is.null(summary)) "time" else "summary"
  list(
    start = start, span = last - start, keep_partial = FALSE, least_swing = 0,
    times = as.numeric(if (identical(summary, "final")) last else times),
    summaries = as.character(summary),
    dim = as.integer(c(rows, length(outputs), sets)), dimnames = labels
  )
}
