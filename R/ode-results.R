# In the order of Status in warpbio/ode/control.h.
ode_statuses <- c(
  "ok", "missing input", "not finite", "step too small", "step limit", "endless events",
  "too many waiting events", "tangent vanished", "chattering"
)

ode_remedies <- c(
  "missing input" = "A value in `sets` is NA.",
  "not finite" = "The solution blew up, or a rate became NaN.",
  "step too small" = "The solution may blow up there, or the tolerances may be too tight.",
  "step limit" = "Raise `max_steps`, or use a stiff method; or the solution may be diverging.",
  "endless events" = "Events keep triggering each other at one instant.",
  "too many waiting events" = "Delayed events are triggered far more often than they execute.",
  "tangent vanished" = "Use a smaller `step`, or renormalise more often.",
  chattering = "The solution is trapped where a condition flips; make that switch smooth."
)

# Solves, and returns `values` shaped by `task$dim`, `status`, `failures` and `backend`.
run_ensemble <- function(model, plan, sets, task, settings) {
  task$levels <- ode_statuses
  result <- cpp_ode_run(settings, model, plan, sets, task, jit_toolchain)
  failures <- stats::setNames(result$failures[seq_along(ode_statuses)], ode_statuses)
  result$failures <- failures[failures > 0]
  result
}

failure_text <- function(failures) paste(big(failures), quoted(names(failures)), collapse = ", ")

warn_failed_sets <- function(result) {
  if (length(result$failures) > 0) {
    warn(
      "solver", big(sum(result$failures)), " of ", counted(length(result$status), "set"),
      " failed and gave NA: ", failure_text(result$failures), ". See `$status`. ",
      ode_remedies[[names(which.max(result$failures))]]
    )
  }
}

check_result_size <- function(sets) {
  if (nrow(sets) > .Machine$integer.max) {
    abort("memory", "The results of ", big(nrow(sets)), " sets are too many for an R array.")
  }
}
