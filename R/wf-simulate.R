wf_simulation_format <- 1L

#' Simulate a Wright-Fisher model
#'
#' Follows every mutation forward in time, with whole counts and binomial drift, and keeps those
#' that segregate in a sampled generation.
#'
#' A seed gives the same result for any number of threads and any memory limit. `"cpu"` and `"cuda"`
#' use the same random numbers but round differently, so a few trajectories differ between them, as
#' between SIMD levels. `"reference"` draws from GSL's generator, in one stream that is never cut
#' into shards.
#'
#' @param model A [wf_model()], or a model from [read_demes()].
#' @param start `"equilibrium"`: the mutation-selection balance of the discrete chain under
#'   generation 0's parameters. If several populations exist then, each starts with a balance of its
#'   own, as if isolated, and a message says so if they exchange migrants. (A model from
#'   [read_demes()] begins with a burn-in instead.) `"empty"` (or `"nothing"`): no variation. Or an
#'   earlier result, whose last generation, with its sizes, becomes generation 0.
#' @param sample_at The generations in which to record counts. The last one is always recorded.
#' @param seed A whole number; `NULL` draws one from R's generator.
#' @inheritParams compute-arguments
#' @inheritParams scaling-out
#' @return A list of class `wf_simulation`, to be read with [wf_sfs()], [wf_mutations()] and
#'   [wf_trajectories()]:
#'   * `id`: the mutations' identifiers, rising; a continued simulation keeps them.
#'   * `counts`: derived copies, an integer array of mutations x populations x `sample_at`.
#'   * `s`: each mutation's selection coefficient, under a distribution of fitness effects.
#'   * `fixations`: how many mutations have fixed in all populations, from the start of this
#'     simulation up to each generation of `sample_at`.
#'   * `sample_at`, `model`, `seed` and `backend`: how it was made.
#' @inherit wf_model references
#' @section Formula:
#' In a population of \eqn{M} chromosomes the next count is \eqn{Binomial(M, x')}, where \eqn{x'} is
#' the frequency after migration and selection, and \eqn{Poisson(M \mu L)} new mutations then enter
#' at one copy each.
#' @examples
#' model <- wf_model(size = 500, mu = 1e-8, sites = 1e7, generations = 100, s = -0.002)
#' sim <- wf_simulate(model, sample_at = c(50, 100), seed = 1)
#' sim
#' wf_sfs(sim, n = 10)
#'
#' # Carry on in a smaller population.
#' wf_simulate(wf_model(100, 1e-8, 1e7, 20), start = sim, seed = 2)
#' @export
wf_simulate <- function(model, start = "equilibrium", sample_at = NULL, seed = NULL,
                        backend = NULL, threads = NULL, distribute = FALSE, devices = NULL,
                        checkpoint = NULL) {
  model <- tabulate_model(check_wf_model(model))
  if (identical(start, "equilibrium")) note_separate_start(model)
  sample_at <- check_sample_at(sample_at, model$generations)
  carried <- NULL
  if (is.list(start)) {
    model <- inherit_sizes(model, check_wf_simulation(start))
    carried <- carried_mutations(start, length(model$populations))
  } else if (!is.character(start) || !isTRUE(start %in% c("equilibrium", "empty", "nothing"))) {
    stop_input("start", "\"equilibrium\", \"empty\" or a result of wf_simulate()", start)
  }
  scaling <- check_scaling(compute_settings(backend, threads), distribute, devices, checkpoint)
  request <- simulation_request(
    sample_at, resolve_seed(seed), identical(start, "equilibrium"), carried,
    leg = if (is.null(carried)) 0L else start$leg + 1L
  )
  sim <- scale_simulation(model, request, scaling, seed_given = !is.null(seed))
  if (!is.null(carried)) sim <- continue_numbering(sim, start, carried$id)
  sim$fixations <- cumsum(sim$fixations)
  how <- list(sample_at = sample_at, model = model, leg = request$leg)
  structure(c(list(format_version = wf_simulation_format), sim, how), class = "wf_simulation")
}

# What to simulate of a model, as C++ reads it.
simulation_request <- function(sample_at, seed, from_equilibrium = TRUE, carried = NULL, leg = 0L) {
  list(
    from_equilibrium = from_equilibrium, counts = carried$counts, s = carried[["s"]],
    sample_at = sample_at, seed = seed, leg = leg
  )
}

check_wf_simulation <- function(sim, arg = deparse(substitute(sim))) {
  check_stored(sim, "wf_simulation", wf_simulation_format, arg)
}

check_sample_at <- function(sample_at, generations) {
  if (is.null(sample_at)) {
    return(generations)
  }
  fractional <- check_numbers(sample_at, 0, generations) %% 1 != 0
  if (any(fractional)) stop_input("sample_at", "whole generations", sample_at[fractional][1])
  sort(unique(c(as.integer(sample_at), generations)))
}

inherit_sizes <- function(model, start) {
  count <- length(model$populations)
  before <- c(schedule_at(start$model$chromosomes, start$model$generations), integer(count))
  now <- c(model$chromosomes[1, ], integer(length(before) - count))
  differs <- which((before > 0) != (now > 0))
  if (length(differs) > 0) {
    abort(
      "input", "Population ", differs[1], " has ", counted(before[differs[1]], "chromosome"),
      " at the end of `start`, but ", big(now[[differs[1]]]), " in generation 0 of `model`. The ",
      "same populations must exist in both."
    )
  }
  if (any(before != now)) {
    model$chromosomes <- expand_rows(model$chromosomes, model$generations + 1)
    model$chromosomes[1, ] <- before[seq_len(count)]
  }
  model
}

# The counts in the k-th sample as a matrix, and which of them segregate.
sample_counts <- function(sim, k) {
  counts <- sim$counts[, , k]
  dim(counts) <- dim(sim$counts)[1:2]
  copies <- rowSums(counts)
  total <- sum(as.numeric(schedule_at(sim$model$chromosomes, sim$sample_at[k])))
  list(counts = counts, segregating = which(copies > 0 & copies < total))
}

carried_mutations <- function(start, populations) {
  last <- sample_counts(start, length(start$sample_at))
  rows <- last$segregating
  shared <- seq_len(min(populations, ncol(last$counts)))
  counts <- matrix(0L, length(rows), populations)
  counts[, shared] <- last$counts[rows, shared]
  list(id = start$id[rows], counts = counts, s = start[["s"]][rows])
}

# The core numbers the carried mutations from 1, and the new ones after them.
continue_numbering <- function(sim, start, carried) {
  shift <- start$arisen - length(carried)
  old <- sim$id <= length(carried)
  sim$id <- c(carried[sim$id[old]], sim$id[!old] + shift)
  sim$arisen <- sim$arisen + shift
  later <- lapply(sim$cohorts, `[`, sim$cohorts$generation > 0)
  later$first <- later$first + shift
  earlier <- start$cohorts
  earlier$generation <- earlier$generation - start$model$generations
  sim$cohorts <- Map(c, earlier, later)
  sim
}

#' @export
print.wf_simulation <- function(x, ...) {
  warn_unused(...)
  check_wf_simulation(x)
  cat(
    "Wright-Fisher simulation: ", counted(length(x$model$populations), "population"), ", ",
    counted(x$model$generations, "generation"), ", on ", quoted(x$backend), "\n",
    counted(length(x$id), "mutation"), " kept of ", big(x$arisen), "; ",
    counted(x$fixations[length(x$fixations)], "fixation"), "\n",
    "Sampled in generation", if (length(x$sample_at) > 1) "s", " ", enumerate(x$sample_at, 8), "\n",
    sep = ""
  )
  invisible(x)
}
