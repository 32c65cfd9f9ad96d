#' Lyapunov exponents over parameter sets
#'
#' Integrates the analytic tangent equations \eqn{v' = J(y) v} beside each trajectory, keeps the
#' vectors orthonormal, and averages the logarithms of their growth (Benettin's method). A positive
#' first exponent means chaos; zero a cycle; a negative one a stable steady state.
#'
#' The tangent vectors take part in the error control, and are carried correctly across switches and
#' events. Two jumps at the same instant, as of identical cells that start alike, give a warning. A
#' delayed event that depends on the states is refused. With `method = "euler"` the exponents are
#' those of Euler's map, not of the flow: at `step = 0.01` the standard Rossler attractor is no
#' longer chaotic.
#'
#' @inheritParams ode_sweep
#' @param sets As for [ode_sweep()]; `NULL` for the model's own values.
#' @param time The time to average over.
#' @param transient The time to discard first.
#' @param exponents How many of the largest exponents to find.
#' @param renormalise_every With `"euler"` and `"rk4"`, the steps between renormalisations: by
#'   default 64 for one exponent and 4 for more. Adaptive methods renormalise after every step.
#' @return A data frame of class `ode_lyapunov`, with the columns of `sets`; `lambda1`,
#'   `lambda2`, ... in natural logarithms per unit of time; their standard errors `se1`, `se2`, ...,
#'   from the spread over 20 equal windows; and `status`. [plot.ode_lyapunov()] draws it.
#' @references Benettin, Galgani, Giorgilli and Strelcyn (1980) \doi{10.1007/BF02128236}.
#' @examples
#' lorenz <- ode_model({
#'   d/dt(x) <- sigma * (y - x)
#'   d/dt(y) <- x * (rho - z) - y
#'   d/dt(z) <- x * y - beta * z
#' }, parameters = c(sigma = 10, rho = 28, beta = 8 / 3), initial = c(x = 1, y = 1, z = 1))
#' ode_lyapunov(lorenz, data.frame(rho = c(10, 28)), time = 500, transient = 50, exponents = 3)
#' @export
ode_lyapunov <- function(model, sets = NULL, time, transient = time / 10, exponents = 1,
                         parameters = NULL, initial = NULL, rtol = NULL, atol = NULL,
                         method = "auto", step = NULL, renormalise_every = NULL, max_step = NULL,
                         max_steps = NULL, precision = "double", compile = NULL, seed = NULL,
                         backend = NULL, threads = NULL, distribute = FALSE, devices = NULL,
                         checkpoint = NULL) {
  scaling <- check_scaling(compute_settings(backend, threads), distribute, devices, checkpoint)
  check_ode_model(model)
  sets <- as_sets(sets)
  check_result_size(sets)
  if (optional_positive(time) == 0) stop_input("time", "a positive number", time)
  span <- time + check_number(transient, min = 0)
  inform_short_tables(model, 0, span)
  check_count(exponents, max = 1e6)
  if (is.null(renormalise_every)) renormalise_every <- if (exponents == 1) 64 else 4
  plan <- ode_plan(
    model, span,
    exponents = exponents, rtol = rtol, atol = atol, method = method, step = step,
    max_step = max_step, max_steps = max_steps, precision = precision, compile = compile,
    seed = seed
  )
  if (plan$step > time) stop_input("step", paste("at most `time`,", time), step)
  task <- list(
    start = 0, span = span, transient = transient, duration = time,
    renormalise_every = check_count(renormalise_every, max = 4096),
    dim = as.integer(c(2 * exponents, nrow(sets))), dimnames = NULL
  )
  result <- scale_ensemble(
    "ode_lyapunov", model, plan, bind_sets(model, sets, parameters, initial), task, scaling,
    asked = list(seed = seed)
  )
  result$status <- flag_simultaneous_jumps(result)
  warn_failed_sets(result)

  found <- lapply(seq_len(2 * exponents), function(i) result$values[i, ])
  names(found) <- paste0(rep(c("lambda", "se"), each = exponents), seq_len(exponents))
  found$status <- result$status
  varied <- as.list(as.data.frame(sets))
  names(varied) <- make.unique(c(names(found), names(varied)))[-seq_along(found)]
  structure(
    list2DF(c(varied, found)),
    class = c("ode_lyapunov", "data.frame"), backend = result$backend
  )
}

# Warns of the sets that met simultaneous jumps but still have exponents. Returns the statuses, in
# which those sets are "ok".
flag_simultaneous_jumps <- function(result) {
  cause <- "simultaneous jumps"
  sets <- if (cause %in% names(status_counts(result$status))) which(result$status == cause)
  doubtful <- sets[!is.na(result$values[1, sets])]
  if (length(doubtful) == 0) {
    return(result$status)
  }
  warn(
    "input", "The exponents may be wrong for ", counted(length(doubtful), "set"),
    ", beginning with set ", big(doubtful[1]), ". ", ode_remedy(cause)
  )
  replace(result$status, doubtful, "ok")
}
