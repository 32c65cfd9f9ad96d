# The parametric bootstrap of a fit. A shard is a range of its replicates.

bootstrap_estimates <- function(fit, replicates, seed, scaling) {
  drawn <- resolve_seed(seed)
  if (fit$method != "simulate") scaling$asked_backend <- NULL
  job <- open_job(
    scaling, "confint.wf_fit",
    inputs = list(
      fit = bootstrap_inputs(fit), "number of replicates" = replicates,
      # Rounded, since it is computed afresh, and machines differ in the last bit.
      "model that `build` gives" = lapply(model_inputs(build_model(fit, fit$at)), signif, 8)
    ),
    choices = replicate_choices(scaling, replicates, drawn, bootstrap_backend(fit, scaling)),
    asked = list(seed = if (!is.null(seed)) drawn)
  )
  if (uses_workers(scaling) && fit$method != "table") fit$build <- portable_function(fit$build)
  results <- gather_replicates(job, "refit_spectra", fit)
  unfinished <- sum(!vapply(results, `[[`, logical(1), "converged"))
  if (unfinished > 0) warn("convergence", counted(unfinished, "replicate"), " did not converge.")
  do.call(rbind, lapply(results, function(result) to_parameters(result$at, fit$space)))
}

bootstrap_inputs <- function(fit) {
  list(
    fit[c("data", "unfolded", "at", "scale", "sampling", "max_iterations", "method")],
    is.na(fit$data), fit$space[c("labels", "least", "most", "unit")], fit[["seed"]]
  )
}

# One back end for all trials: the one that the fitted model would be simulated on.
bootstrap_backend <- function(fit, scaling) {
  if (fit$method != "simulate") {
    return("cpu")
  }
  model <- tabulate_model(fit$model)
  request <- simulation_request(model$generations, fit$seed)
  job_backend(scaling, cpp_wf_plan(scaling$settings, model, request)$backend)
}

# All replicates start from the same point, so they share the spectra around it.
refit_spectra <- function(numbers, seed, fit) {
  progress <- compute_settings()$progress
  spectra <- cached_spectra(fit, NULL, NULL)
  width <- utils::tail(utils::head(scoring_widths[[fit$method]], 2), 1)
  lapply(seq_along(numbers), function(i) {
    if (!is.null(progress)) progress("Bootstrapping", i / length(numbers))
    drawn <- update_sfs(
      fit$unfolded, cpp_wf_poisson(unmasked_values(fit$unfolded), seed, numbers[i])
    )
    fit$data <- sfs_mask(if (is_folded(fit$data)) sfs_fold(drawn) else drawn, is.na(fit$data))
    maximise_likelihood(fit, spectra, fit$at, width)[c("at", "converged")]
  })
}
