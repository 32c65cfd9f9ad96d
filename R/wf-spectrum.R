#' The spectrum of a simulation
#'
#' Counts sites by their derived copies in a sample from each population. A site with \eqn{k} copies
#' among \eqn{M} chromosomes has \eqn{i} in a sample of \eqn{n} with probability
#' `dbinom(i, n, k / M)` or, without replacement, `dhyper(i, k, M - k, n)`.
#'
#' @inheritParams wf_mutations
#' @param n The chromosomes to sample: one number for all populations that exist, or one per
#'   population, where 0 leaves a population out.
#' @param sampling `"binomial"` (with replacement) or `"hypergeometric"` (without).
#' @param draw `FALSE` averages over all possible samples. `TRUE` draws one, whose cells are
#'   independent Poisson counts.
#' @param seed The seed of that draw; `NULL` draws one from R's generator.
#' @inheritParams compute-arguments
#' @return An [sfs] with dimensions `n + 1`. Its two monomorphic corners are 0 and masked.
#' @inherit wf_model references
#' @examples
#' sim <- wf_simulate(wf_model(500, 1e-8, 1e7, 100), sample_at = 40, seed = 1)
#' wf_sfs(sim, n = 8)
#' wf_sfs(sim, n = 8, draw = TRUE, generation = 40) # an ancient sample
#' @export
wf_sfs <- function(sim, n, sampling = "binomial", draw = FALSE, generation = NULL, seed = NULL,
                   threads = NULL) {
  k <- sample_number(check_wf_simulation(sim), generation)
  replace <- with_replacement(sampling)
  n <- check_sample_sizes(n, sim$model, sim$sample_at[k], replace)
  cells <- cpp_wf_sample(
    compute_settings("cpu", threads), sim$counts, k - 1L,
    schedule_at(sim$model$chromosomes, sim$sample_at[k]), n, replace,
    if (check_flag(draw)) resolve_seed(seed)
  )
  model_spectrum(cells, n, sim$model)
}

#' The expected spectrum, without simulation
#'
#' The expectation of [wf_sfs()] in the last generation of a [wf_simulate()] that starts from
#' equilibrium. It is that of the discrete model, not of a diffusion.
#'
#' One population may be under any selection: its expected number of sites at each count is carried
#' through a banded transition operator. Two or three populations must be neutral, with up to 140
#' chromosomes sampled in all: the moments of their frequencies follow a closed recursion. Any other
#' model gives an error of class `warpbio_unsupported_error`, and must be simulated.
#'
#' @inheritParams wf_simulate
#' @inheritParams wf_sfs
#' @inherit wf_sfs return
#' @section Formula:
#' In one population of \eqn{M} chromosomes, the expected number \eqn{f_j} of sites with \eqn{j}
#' copies follows \deqn{f_j(t + 1) = \sum_k f_k(t) {M \choose j} x_k^j (1 - x_k)^{M - j} + M \mu L
#' [j = 1],} where \eqn{x_k} is the frequency of \eqn{k} copies after selection and \eqn{L} the
#' number of sites. It is then sampled as in [wf_sfs()].
#' @inherit wf_model references
#' @examples
#' growth <- wf_model(function(t) 1e4 * exp(0.01 * t), mu = 1e-8, sites = 1e8, generations = 400)
#' wf_expected_sfs(growth, n = 10)
#' wf_expected_sfs(wf_model(1000, 1e-8, 1e8, 0, s = -0.02, h = 0.1), n = 10)
#' @export
wf_expected_sfs <- function(model, n, sampling = "binomial", threads = NULL) {
  check_wf_model(model)
  replace <- with_replacement(sampling)
  n <- check_sample_sizes(n, model, model$generations, replace)
  obstacle <- cpp_wf_exact_obstacle(model, n)
  if (!is.null(obstacle)) {
    abort(
      "unsupported", "There is no exact spectrum for ", obstacle, ". Simulate it instead: ",
      "wf_sfs(wf_simulate(model), n)."
    )
  }
  cells <- cpp_wf_expected(compute_settings("cpu", threads), model, n, replace)
  model_spectrum(cells, n, model)
}

with_replacement <- function(sampling) {
  check_choice(sampling, c("binomial", "hypergeometric")) == "binomial"
}

check_sample_sizes <- function(n, model, t, replace) {
  sizes <- schedule_at(model$chromosomes, t)[1, ]
  check_numbers(n, 0, 1e6)
  if (any(n %% 1 != 0) || !length(n) %in% c(1, length(sizes)) || sum(n) == 0) {
    stop_input("n", paste("one positive whole number, or", length(sizes), "whole numbers"), n)
  }
  if (names_populations(names(n), model$populations, "n")) n <- n[model$populations]
  if (length(n) < length(sizes)) n <- n * (sizes > 0)
  excess <- which(n > sizes & (sizes == 0 | !replace))
  if (length(excess) > 0) {
    p <- excess[[1]]
    abort(
      "input", "`n` asks for ", counted(n[[p]], "chromosome"), " of population ", p, ", which has ",
      big(sizes[[p]]), " in generation ", big(t), "."
    )
  }
  as.integer(n)
}

model_spectrum <- function(cells, n, model) {
  cells[c(1, length(cells))] <- 0
  labelled <- !identical(model$populations, as.character(seq_along(n)))
  new_sfs(cells, n + 1L, corner_mask(cells), FALSE, if (labelled) model$populations)
}
