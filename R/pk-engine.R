#' Arguments of the PK functions
#'
#' @param model A model from [pk_model()], the function that it takes, or a fit from [pk_fit()],
#'   which stands for its model at the estimates.
#' @param data A data frame with NONMEM's columns; see [read_pk_data()].
#' @param rtol,atol Each step's error in an amount `y` is kept near `atol + rtol * abs(y)`. They
#'   also say when a steady state is reached.
#' @param interpolation Which row's covariates hold between two rows: the later one's (`"nocb"`), as
#'   in NONMEM, or the earlier one's (`"locf"`), as in rxode2.
#' @param limit What `LIMIT` means: the other end of a censored value's `"interval"`, as in Monolix;
#'   or, with `"truncate"`, also that no value can lie beyond it, as in nlmixr2 (M2 and M4).
#' @param seed A whole number. `NULL` draws one from R's generator. A seed gives the same result for
#'   any number of threads.
#' @name pk-arguments
#' @keywords internal
NULL

# Streams of random numbers under one seed.
pk_streams <- c(pilot = 1L, samples = 2L, etas = 3L, residuals = 4L, resample = 5L, refit = 6L)

pk_parts <- function(model, study) {
  list(
    ode = model$ode, effects = nrow(model$thetas) + nrow(model$etas),
    initial = pk_nodes(model, "initial"), propagate = pk_nodes(model, "propagate"),
    dosing = dosing_nodes(model), measures = measure_nodes(model),
    residuals = kernel_residuals(model) - 1L,
    delayed = study$delayed, steady = study$steady, gated = study$gated
  )
}

# The thetas by which the kernel differentiates the likelihood.
kernel_residuals <- function(model) which(model$thetas$residual & !model$thetas$fixed)

# `samples` is about how often each subject will be solved, and `tolerances` has `rtol` and `atol`.
engine_plan <- function(study, samples, tolerances) {
  list(
    rtol = check_number(tolerances$rtol, 1e-14, 0.1, arg = "rtol"),
    atol = check_number(tolerances$atol, 1e-100, arg = "atol"), samples = samples,
    covariates = study$covariates, compile = pk_compile(samples * length(study$records$time)),
    toolchain = jit_toolchain
  )
}

# The option is the most records, over all solves, that are interpreted.
pk_compile <- function(records) {
  most <- getOption("warpbio.pk_interpreted")
  if (is.null(most)) "if_repaid" else if (records > most) "preferred" else "never"
}

# An engine, which is freed when the calling function exits.
local_pk_engine <- function(model, study, samples, tolerances, backend, threads,
                            frame = parent.frame()) {
  settings <- compute_settings(backend, threads, frame = frame)
  plan <- engine_plan(study, samples, tolerances)
  pointer <- cpp_pk_open(settings, pk_parts(model, study), study$records, plan)
  do.call(on.exit, list(as.call(list(cpp_pk_close, pointer)), add = TRUE), envir = frame)
  list(pointer = pointer, settings = settings, study = study)
}

engine_backend <- function(engine) cpp_pk_engine_backend(engine$pointer)

# Solves each subject for each sample. `values` is an array [sample, parameter, subject] for the
# thetas and etas named `varied`; the others are the model's thetas and etas of 0. The means and SDs
# are on the scale of the error, with a column for each sample.
pk_solve <- function(engine, model, varied = character(), values = numeric(), samples = 1L) {
  source <- match(c(model$thetas$name, model$etas$name), varied, 0L) - 1L
  fixed <- c(model$thetas$value, numeric(nrow(model$etas)))
  cpp_pk_solve(engine$settings, engine$pointer, fixed, source, values, samples)
}

# The row and the reason of failure number `i` among the `outcomes` of pk_solve().
outcome_text <- function(study, outcomes, i = 1) {
  row <- study$records$row[outcomes$record[i]]
  paste0(row_text(study$events, row), ": ", outcomes$reason[i], ".")
}

# At the model's own values, a steady state that cannot be is an error in the data.
check_steady_states <- function(study, outcomes) {
  refused <- which(outcomes$steady_state)
  if (length(refused) > 0) abort("data", outcome_text(study, outcomes, refused[1]))
}

# One warning for all the failed solves.
report_failures <- function(study, outcomes) {
  if (length(outcomes$failed) > 0) {
    warn(
      "solver", big(length(outcomes$failed)), " of ", counted(outcomes$solves, "solve"),
      " failed, and give NA from there on. The first: ", outcome_text(study, outcomes)
    )
  }
}
