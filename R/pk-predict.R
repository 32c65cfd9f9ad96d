#' Predict and simulate a population PK/PD model
#'
#' `pk_predict()` solves the model with its random effects at 0. `pk_simulate()` draws them from
#' \eqn{N(0, \Omega)} and adds residual error. Neither needs a `DV`.
#'
#' @inheritParams pk-arguments
#' @inheritParams compute-arguments
#' @param parameters A data frame or matrix whose columns are thetas or etas. Every subject is then
#'   solved for each of its rows.
#' @param evid The kinds of row to predict: 0, or `c(0, 2)` for the other events too.
#' @param replicates How many times to simulate the whole data set.
#' @param subjects The number of subjects in each replicate. They take the data's subjects in turn
#'   as their designs, and are numbered from 1. `NULL` keeps the subjects as they are.
#' @param doses Whether to keep the other rows too, so that the result can be fitted.
#' @return The observation rows of `data` in their order, with the attribute `backend`.
#'   `pk_predict()` adds `PRED`, and `SET` if there are `parameters`. `pk_simulate()` adds
#'   `REPLICATE`, the etas, `PRED` and `IPRED`, and replaces `DV`, which it does not censor. A solve
#'   that fails gives `NA` and one warning.
#' @inherit pk_fit references
#' @examples
#' model <- pk_model(function() {
#'   ini({
#'     tcl <- 1
#'     tv <- 3.4
#'     eta.cl ~ 0.1
#'     b <- 0.1
#'   })
#'   model({
#'     d / dt(central) <- -exp(tcl + eta.cl - tv) * central
#'     cp <- central / exp(tv)
#'     cp ~ prop(b)
#'   })
#' })
#' data <- data.frame(ID = 1, TIME = c(0, 1, 12), AMT = c(100, 0, 0), II = 12, SS = c(1, 0, 0))
#' pk_predict(model, data)
#' pk_simulate(model, data, subjects = 2, seed = 1)
#' @export
pk_predict <- function(model, data, rtol = 1e-8, atol = 1e-10, parameters = NULL, evid = 0,
                       interpolation = "nocb", backend = NULL, threads = NULL) {
  model <- as_pk_model(model)
  if (!is.numeric(evid) || !all(evid %in% c(0, 2))) stop_input("evid", "0, 2 or both", evid)
  sets <- parameter_sets(model, parameters)
  study <- pk_study(model, data, FALSE, interpolation, evid = evid)
  engine <-
    local_pk_engine(model, study, nrow(sets), list(rtol = rtol, atol = atol), backend, threads)
  solved <- pk_solve(engine, model, colnames(sets), rep(sets, length(study$ids)), nrow(sets))
  if (is.null(parameters)) check_steady_states(study, solved$outcomes)
  report_failures(study, solved$outcomes)
  result <- take_rows(data, rep(study$rows, nrow(sets)))
  if (!is.null(parameters)) result$SET <- rep(seq_len(nrow(sets)), each = length(study$rows))
  result$PRED <- as.vector(from_error_scale(solved$mean, study$scales))
  structure(result, backend = engine_backend(engine))
}

# Much quicker than `[` for repeated rows, whose names it would make unique.
take_rows <- function(data, rows) list2DF(lapply(data, `[`, rows), length(rows))

parameter_sets <- function(model, parameters) {
  if (is.null(parameters)) {
    return(matrix(0, 1, 0))
  }
  sets <- if (is.data.frame(parameters)) as.matrix(parameters) else rbind(parameters)
  if (!is.numeric(sets) || length(sets) == 0 || is.null(colnames(sets))) {
    stop_input("parameters", "a table of numbers with named columns", parameters)
  }
  names <- colnames(sets)
  wrong <- names[duplicated(names) | !names %in% c(model$thetas$name, model$etas$name)]
  if (length(wrong) > 0) abort("input", "`parameters` has a stray column `", wrong[1], "`.")
  check_numbers(sets, arg = "parameters")
}

#' @rdname pk_predict
#' @export
pk_simulate <- function(model, data, replicates = 1, subjects = NULL, seed = NULL, doses = FALSE,
                        rtol = 1e-8, atol = 1e-10, interpolation = "nocb", backend = NULL,
                        threads = NULL) {
  model <- as_pk_model(model)
  check_count(replicates)
  check_flag(doses)
  study <- pk_study(model, data, FALSE, interpolation)
  designs <- length(study$ids)
  copies <- if (is.null(subjects)) 1 else ceiling(check_count(subjects) / designs)
  samples <- replicates * copies
  require_memory(
    8 * samples * nrow(data) * (ncol(data) + nrow(model$etas) + 14), "The simulation"
  )
  seed <- resolve_seed(seed)
  engine <- local_pk_engine(model, study, samples, list(rtol = rtol, atol = atol), backend, threads)
  typical <- pk_solve(engine, model)
  check_steady_states(study, typical$outcomes)
  drawn <- draw_observations(engine, model, seq_len(samples), seed)
  report_failures(study, drawn$outcomes)
  rows <- if (doses) seq_len(nrow(data)) else study$rows
  structure(
    simulation_table(model, data, study, rows, typical, drawn, copies, subjects),
    backend = engine_backend(engine)
  )
}

# `rows` of the data for each sample, of which `copies` make up a replicate.
simulation_table <- function(model, data, study, rows, typical, drawn, copies, subjects) {
  sample <- rep(seq_len(ncol(drawn$mean)), each = length(rows))
  row <- rep(rows, ncol(drawn$mean))
  person <- (sample - 1) %% copies * length(study$ids) + study$events$subject[row]
  kept <- person <= min(subjects, Inf)
  sample <- sample[kept]
  row <- row[kept]
  names(data) <- standard_names(names(data))
  result <- take_rows(data[!names(data) %in% c("CENS", "LIMIT")], row)
  if (!is.null(subjects)) result$ID <- as.integer(person[kept])
  result$REPLICATE <- as.integer((sample - 1) %/% copies + 1)
  for (j in seq_len(nrow(model$etas))) {
    result[[model$etas$name[j]]] <- drawn$etas[cbind(sample, j, study$events$subject[row])]
  }
  cells <- cbind(match(row, study$rows), sample)
  result$PRED <- from_error_scale(typical$mean, study$scales)[cells[, 1]]
  result$IPRED <- from_error_scale(drawn$mean, study$scales)[cells]
  result$DV <- from_error_scale(drawn$observed, study$scales)[cells]
  result
}

standard_normals <- function(seed, stream, replicates, count) {
  stats::qnorm(cpp_pk_uniforms(seed, pk_streams[[stream]], replicates, count))
}

# pk_solve() for random etas, with the `etas` and the `observed` values on the scale of their error.
# Each replicate depends on the seed and its own number alone.
draw_observations <- function(engine, model, replicates, seed) {
  n <- c(nrow(model$etas), length(engine$study$ids), length(replicates))
  etas <- standard_normals(seed, "etas", replicates, n[1] * n[2])
  if (n[1] > 0) etas <- crossprod(chol(model$omega), matrix(etas, n[1]))
  etas <- aperm(array(etas, n), c(3, 1, 2))
  solved <- pk_solve(engine, model, model$etas$name, etas, n[3])
  noise <- standard_normals(seed, "residuals", replicates, nrow(solved$mean))
  c(solved, list(etas = etas, observed = solved$mean + solved$sd * noise))
}
