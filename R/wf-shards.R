# A shard of a simulation is a range of its mutations. Each worker numbers them all anew, from the
# seed, and follows its own.

# `request` is as cpp_wf_simulate() takes it. Returns that function's result and the `seed` used.
scale_simulation <- function(model, request, scaling, seed_given) {
  if (!scaling$sharded) {
    return(c(cpp_wf_simulate(scaling$settings, model, request), request["seed"]))
  }
  job <- open_job(
    scaling, "wf_simulate",
    inputs = list(
      model = model_inputs(model), start = request[c("from_equilibrium", "counts", "s", "leg")],
      "generations to sample" = request$sample_at
    ),
    choices = simulation_choices(model, request, scaling),
    asked = list(seed = if (seed_given) request$seed)
  )
  request$seed <- job$choices$seed
  shards <- gather_shards(job, "simulate_shard", function(i) {
    list(model, request, job$choices$cuts[i + 0:1], job$choices$mutations)
  })
  c(join_simulations(shards), request["seed"])
}

model_inputs <- function(model) {
  if (has_epochs(model)) {
    return(c(model$epochs, model[c("mutation", "heterozygote", "homozygote", "classes")]))
  }
  model[c(
    "generations", "chromosomes", "mutation", "heterozygote", "homozygote", "inbreeding", "curve",
    "curves", "migration", "proportions", "knots", "classes"
  )]
}

simulation_choices <- function(model, request, scaling) {
  settings <- scaling$settings
  # The reference draws from one serial stream, which cannot be cut.
  if (settings$backend == "reference") {
    return(list(backend = "reference", seed = request$seed, shards = 1, cuts = c(0, Inf)))
  }
  if (settings$backend == "cuda") settings$backend <- "cpu" # both have the same plan
  plan <- cpp_wf_plan(settings, model, request)
  backend <- job_backend(scaling, plan$backend)
  grain <- if (backend == "cuda") 1e11 else 1e8 * worker_threads(scaling) # a second's work
  count <- shard_count(scaling, plan$steps, grain, plan$bytes)
  cuts <- plan$cuts[1 + even_cuts(length(plan$cuts) - 1, count)]
  list(
    backend = backend, seed = request$seed, shards = length(cuts) - 1, cuts = cuts,
    mutations = cuts[length(cuts)]
  )
}

simulate_shard <- function(model, request, range, mutations) {
  shard <- cpp_wf_simulate(compute_settings(), model, c(request, list(range = range)))
  if (!is.null(mutations) && shard$arisen != mutations) {
    abort(
      "worker", "The seed gives ", counted(shard$arisen, "mutation"), " here, but gave ",
      big(mutations), " where the job began, so the shards would not fit together."
    )
  }
  if (range[1] > 0) shard["cohorts"] <- list(NULL)
  shard
}

join_simulations <- function(shards) {
  sim <- shards[[1]]
  part <- function(name) lapply(shards, `[[`, name)
  cuts <- cumsum(c(0, lengths(part("id"))))
  shape <- c(cuts[length(cuts)], dim(sim$counts)[-1])
  require_memory(
    shape[1] * (16 + 4 * prod(shape[-1])), paste("Keeping", counted(shape[1], "mutation"))
  )
  counts <- array(0L, shape)
  for (i in seq_along(shards)) counts[cut_items(cuts, i), , ] <- shards[[i]]$counts
  sim[c("id", "counts", "s", "fixations")] <-
    list(unlist(part("id")), counts, unlist(part("s")), Reduce(`+`, part("fixations")))
  sim
}
