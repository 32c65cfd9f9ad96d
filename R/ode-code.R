#' The generated source of a model
#'
#' Shows what [ode_sweep()] or [ode_lyapunov()] would compile: the model's routines, with shared
#' terms computed once and terms in the parameters alone moved out of the step, and a kernel that
#' joins them to the steppers in `system.file("include", package = "warpbio")`. The model's own
#' names appear only in comments.
#'
#' @inheritParams ode_solve
#' @param target `"cpu"` (or `"cpp"`) for C++ with one set in each SIMD lane, or `"cuda"`.
#' @param exponents The number of Lyapunov exponents; 0 for a sweep.
#' @return One string of class `model_code`, which prints as source.
#' @inherit ode_sweep references
#' @examples
#' decay <- ode_model(d/dt(x) <- -log(2) / half_life * x, c(half_life = 3), c(x = 1))
#' model_code(decay, "cuda", method = "tsit5")
#' @export
model_code <- function(model, target = "cpu", method = "auto", outputs = NULL, exponents = 0,
                       precision = "double") {
  check_ode_model(model)
  check_choice(target, c("cpu", "cpp", "cuda"))
  outputs <- if (check_count(exponents, min = 0) == 0) select_outputs(model, outputs) else integer()
  plan <- list(
    method = check_method(method), outputs = outputs, exponents = exponents,
    single = check_choice(precision, c("double", "single")) == "single"
  )
  structure(cpp_ode_code(model, plan, target == "cuda"), class = "model_code")
}

#' @export
print.model_code <- function(x, ...) {
  warn_unused(...)
  cat(x)
  invisible(x)
}

#' The rates and the Jacobian at one point
#'
#' Evaluates the right-hand side and the symbolic Jacobian that the stiff solvers use, for example
#' to judge the stability of a steady state.
#'
#' @inheritParams ode-arguments
#' @param state Named values of the states; those left out keep their start values.
#' @param parameters Named values that replace the model's own.
#' @param time The time.
#' @return A matrix with `d rate[i] / d state[j]` in row `i` and column `j`, and the rates in the
#'   attribute `rates`. Where a root or power has no finite slope, that slope counts as 0.
#' @section Formula:
#' For \eqn{dy/dt = f(t, y, p)}, the Jacobian is \eqn{J_{ij} = \partial f_i / \partial y_j}.
#' @inherit ode_sweep references
#' @examples
#' pendulum <- ode_model({
#'   d/dt(angle) <- speed
#'   d/dt(speed) <- -sin(angle) - friction * speed
#' }, parameters = c(friction = 0.1), initial = c(angle = 0, speed = 0))
#' eigen(ode_jacobian(pendulum, c(angle = pi)))$values
#' @export
ode_jacobian <- function(model, state = NULL, parameters = NULL, time = 0) {
  sets <- bind_sets(check_ode_model(model), as_sets(NULL), parameters, state)
  result <- cpp_ode_linearise(model, sets, check_number(time))
  states <- model$states$name
  structure(
    result$jacobian,
    dimnames = list(states, states), rates = stats::setNames(result$rates, states)
  )
}
