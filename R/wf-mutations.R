#' Mutations and their trajectories
#'
#' `wf_mutations()` lists the mutations that segregate in one sampled generation, with their ages.
#' `wf_trajectories()` follows mutations through all sampled generations.
#'
#' Mutations of the starting equilibrium count as born in generation 0, so their ages are lower
#' bounds. Those carried over from an earlier simulation were born in generation 0 or before.
#'
#' @param sim A result of [wf_simulate()].
#' @param generation One of the generations in `sim$sample_at`; by default the last.
#' @param id The identifiers of the mutations to follow; by default all that were kept.
#' @return A data frame that starts with `id`, `born` (the generation of origin), `origin` (the
#'   population's number) and, under a distribution of fitness effects, `s`. `wf_mutations()` adds
#'   `age` and a `count_` column for each population. `wf_trajectories()` has a row for each
#'   mutation, sampled generation and existing population, with `generation`, `population`, `count`
#'   and `frequency`.
#' @inherit wf_model references
#' @examples
#' model <- wf_model(size = 100, mu = 1e-8, sites = 1e6, generations = 200, s = 0.05)
#' sim <- wf_simulate(model, start = "empty", sample_at = 0:200, seed = 1)
#' mutations <- wf_mutations(sim)
#' oldest <- wf_trajectories(sim, mutations$id[which.max(mutations$age)])
#' plot(frequency ~ generation, oldest, type = "l")
#' @export
wf_mutations <- function(sim, generation = NULL) {
  k <- sample_number(check_wf_simulation(sim), generation)
  sample <- sample_counts(sim, k)
  mutations <- mutation_origins(sim, sample$segregating)
  mutations$age <- sim$sample_at[k] - mutations$born
  for (p in seq_along(sim$model$populations)) {
    mutations[[paste0("count_", sim$model$populations[p])]] <- sample$counts[sample$segregating, p]
  }
  list2DF(mutations)
}

#' @rdname wf_mutations
#' @export
wf_trajectories <- function(sim, id = NULL) {
  check_wf_simulation(sim)
  rows <- if (is.null(id)) seq_along(sim$id) else match(check_numbers(id), sim$id)
  if (anyNA(rows)) {
    abort(
      "input", "`id` names mutations that `sim` did not keep: ", enumerate(id[is.na(rows)]), "."
    )
  }
  sizes <- t(schedule_at(sim$model$chromosomes, sim$sample_at))
  exists <- which(sizes > 0)
  require_memory(64 * length(rows) * length(exists), "The table of trajectories")
  counts <- sim$counts[rows, , , drop = FALSE]
  dim(counts) <- c(length(rows), length(sizes))
  count <- as.vector(t(counts[, exists, drop = FALSE]))
  list2DF(c(
    lapply(mutation_origins(sim, rows), rep, each = length(exists)),
    list(
      generation = rep(sim$sample_at[col(sizes)[exists]], length(rows)),
      population = rep(row(sizes)[exists], length(rows)),
      count = count, frequency = count / sizes[exists]
    )
  ))
}

# Identifiers are handed out cohort by cohort, so they give the origin away.
mutation_origins <- function(sim, rows) {
  id <- sim$id[rows]
  cohort <- findInterval(id, sim$cohorts$first)
  origins <- list(
    id = id, born = sim$cohorts$generation[cohort], origin = sim$cohorts$population[cohort]
  )
  origins$s <- sim[["s"]][rows]
  origins
}

sample_number <- function(sim, generation) {
  if (is.null(generation)) {
    return(length(sim$sample_at))
  }
  k <- match(check_number(generation), sim$sample_at)
  if (is.na(k)) {
    rule <- paste0("one that was sampled (", enumerate(sim$sample_at, last = "or"), ")")
    stop_input("generation", rule, generation)
  }
  k
}
