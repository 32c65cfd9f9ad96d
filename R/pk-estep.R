# The E step. A `posterior` has, with a column for each subject, the `mean` and the `covariance` of
# the etas.

# A proposal as narrow as the posterior has unstable weights.
proposal_inflation <- 1.5

# Samples of the E steps that only place the proposals.
pilot_samples <- 256

# Quantities to average, from rows `a` and `b` of a subject's samples. `kind` is "value", "product"
# or "difference".
features <- function(kind, a, b = a) {
  rows <- as.integer(c(a, rep_len(b, length(a))))
  matrix(rows, ncol = 2, dimnames = list(rep(kind, length(a)), NULL))
}

# What an E step is to average: `thetas` has a column for each variant that is solved, and the first
# `covaried` of the `features` also get their covariances. The etas always come first.
plain_request <- function(model) {
  n <- nrow(model$etas)
  list(thetas = cbind(model$thetas$value), features = features("value", seq_len(n)), covaried = n)
}

check_samples <- function(samples) 2^ceiling(log2(max(check_count(samples, max = 2^22), 32)))

# `sampling` has `samples`, `seed` and `stream`.
pk_expect <- function(engine, model, posterior, sampling, request = plain_request(model)) {
  n <- nrow(model$etas)
  summaries <- cpp_pk_expect(engine$settings, engine$pointer, list(
    effects = rbind(request$thetas, matrix(0, n, ncol(request$thetas))), omega = model$omega,
    mean = posterior$mean, covariance = posterior$covariance, inflation = proposal_inflation,
    features = request$features, covaried = request$covaried, samples = sampling$samples,
    seed = sampling$seed, stream = pk_streams[[sampling$stream]]
  ))
  eta_cells <- outer(seq_len(n), (seq_len(n) - 1) * request$covaried, "+")
  list(
    contributions = -2 * c(summaries$log_likelihood) + engine$study$constants,
    mc_error = 2 * sqrt(sum(summaries$variance)), ess = c(summaries$ess),
    failed = c(summaries$failed), means = summaries$means, covariances = summaries$covariances,
    mean = summaries$means[seq_len(n), , drop = FALSE],
    covariance = summaries$covariances[c(eta_cells), , drop = FALSE]
  )
}

pk_modes <- function(engine, model, start = NULL) {
  if (is.null(start)) start <- matrix(0, nrow(model$etas), length(engine$study$ids))
  cpp_pk_modes(engine$settings, engine$pointer, model$thetas$value, model$omega, start)
}

# The next proposal. The last one counts as a few samples, which keeps the covariance positive
# definite however few samples carry the weight.
refine_posterior <- function(posterior, expected) {
  usable <- which(is.finite(expected$ess))
  trust <- expected$ess[usable] / (expected$ess[usable] + 2 * nrow(posterior$mean))
  trust <- rep(trust, each = nrow(posterior$covariance))
  posterior$mean[, usable] <- expected$mean[, usable]
  posterior$covariance[, usable] <-
    trust * expected$covariance[, usable] + (1 - trust) * posterior$covariance[, usable]
  posterior
}

degenerate <- function(expected, sampling) {
  is.na(expected$ess) | expected$ess < min(0.04 * sampling$samples, 30)
}

# An E step, with the `posterior` for the next. Where the weights degenerate, it is done again from
# the mode.
adaptive_expect <- function(engine, model, posterior, sampling, request = plain_request(model)) {
  expected <- pk_expect(engine, model, posterior, sampling, request)
  lost <- degenerate(expected, sampling)
  if (any(lost)) {
    modes <- pk_modes(engine, model, refine_posterior(posterior, expected)$mean)
    for (part in names(modes)) posterior[[part]][, lost] <- modes[[part]][, lost]
    expected <- pk_expect(engine, model, posterior, sampling, request)
  }
  c(expected, list(posterior = refine_posterior(posterior, expected)))
}

first_posterior <- function(engine, model, seed) {
  if (engine$study$steady) check_steady_states(engine$study, pk_solve(engine, model)$outcomes)
  pilot <- list(samples = pilot_samples, seed = seed, stream = "pilot")
  adaptive_expect(engine, model, pk_modes(engine, model), pilot)$posterior
}

# A study with what each subject's -2LL has beyond the kernel's sum.
likelihood_study <- function(model, data, interpolation, limit) {
  study <- pk_study(model, data, TRUE, interpolation, limit)
  if (!any(study$ranges$counted)) abort("data", "The data have no observation with a DV.")
  by_subject <- function(x) {
    unname(rowsum(c(x, numeric(length(study$ids))), c(study$subject, seq_along(study$ids)))[, 1])
  }
  study$observations <- by_subject(study$ranges$counted)
  study$constants <- by_subject(log(2 * pi) * study$ranges$exact - 2 * study$ranges$log_slope)
  study
}

# Names the row that leaves a subject with no likelihood at any sample.
check_likelihood <- function(engine, model, expected) {
  lost <- which(!is.finite(expected$contributions))
  if (length(lost) == 0) {
    return(invisible())
  }
  study <- engine$study
  typical <- pk_solve(engine, model)
  failure <- match(lost[1], typical$outcomes$failed)
  if (!is.na(failure)) abort("data", outcome_text(study, typical$outcomes, failure))
  hopeless <-
    study$subject %in% lost & study$ranges$exact & !(typical$sd > 0 & is.finite(typical$mean))
  refuse_rows(
    study$events, study$rows[which(hopeless)], "the prediction or the residual SD is 0, so this ",
    "observation has no likelihood. Set its MDV to 1, or use an additive error."
  )
  abort("data", "Subject ", as_ids(study$ids[lost[1]]), " has no likelihood at the model's values.")
}

report_sampling <- function(study, expected, sampling) {
  if (sum(expected$failed) > 0.01 * sampling$samples * length(study$ids)) {
    warn("solver", big(sum(expected$failed)), " solves failed, and were given no weight.")
  }
  thin <- degenerate(expected, sampling)
  if (any(thin)) {
    warn(
      "sampling", "Very few samples carry the weight for the subjects ",
      enumerate(as_ids(study$ids[thin])), ". Use more `samples`."
    )
  }
}

# The objective as users see it.
new_pk_objective <- function(engine, model, expected, sampling) {
  study <- engine$study
  names <- model$etas$name
  n <- length(names)
  variances <- expected$covariance[seq_len(n) * (n + 1) - n, , drop = FALSE]
  subjects <- data.frame(
    ID = study$ids, nobs = study$observations, m2ll = expected$contributions, ess = expected$ess,
    failed = expected$failed
  )
  subjects[sprintf("mean_%s", names)] <- matrix_rows(expected$mean)
  subjects[sprintf("sd_%s", names)] <- matrix_rows(sqrt(variances))
  m2ll <- sum(expected$contributions)
  ids <- as_ids(study$ids)
  structure(class = "pk_objective", list(
    format_version = pk_objective_format,
    m2ll = m2ll, ofv = m2ll - sum(study$ranges$exact) * log(2 * pi),
    mc_error = expected$mc_error, nobs = sum(study$observations), subjects = subjects,
    eta_mean = array(t(expected$mean), c(length(ids), n), list(ids, names)),
    eta_covariance = array(expected$covariance, c(n, n, length(ids)), list(names, names, ids)),
    samples = sampling$samples, seed = sampling$seed, backend = engine_backend(engine)
  ))
}

matrix_rows <- function(x) lapply(seq_len(nrow(x)), function(i) x[i, ])
