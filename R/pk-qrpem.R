# The iterations of QRPEM. A `point` is a model with the results of an E step at its values.

em_iterations <- 4

# Directions with less than this share of the complete data's information are taken to have this
# much: the share itself is lost in Monte Carlo error.
least_information <- 0.004

# An eta whose posterior is on average this close to its prior no longer moves its thetas.
least_eta_information <- 0.03

# The observed information in the units of the metric: its eigenvalues are the `shares` that the
# data hold, along the columns of `axes`.
information_axes <- function(information, metric) {
  size <- sqrt(pmax(diag(metric), 1e-100))
  identity <- diag(length(size))
  root <- backsolve(chol(metric / tcrossprod(size) + 1e-10 * identity), identity) / size
  parts <- eigen(crossprod(root, information %*% root), symmetric = TRUE)
  list(shares = parts$values, axes = root %*% parts$vectors)
}

# Everything that a step needs, on the working scale.
local_picture <- function(model, natural) {
  gradient <- colSums(natural$scores)
  scale <- working_scale(model, gradient)
  to_working <- function(x) crossprod(scale$jacobian, x %*% scale$jacobian)
  metric <- to_working(natural$metric)
  picture <- information_axes(to_working(natural$information) - scale$curvature, metric)
  gradient <- c(crossprod(scale$jacobian, gradient))
  held <- pmax(abs(picture$shares), least_information)
  pull <- c(crossprod(picture$axes, gradient))
  errors <- sqrt(picture$axes^2 %*% (1 / held))
  c(picture, scale, list(
    metric = metric, gradient = gradient, held = held, pull = pull, scores = natural$scores,
    distance = max(abs(picture$axes %*% (pull / held)) / errors)
  ))
}

# A fiftieth of what one subject's data could tell apart if its etas were known.
structural_spacing <- function(model, roles, previous) {
  free <- match(roles$structural, which(!model$thetas$fixed))
  slopes <- theta_slopes(model)
  size <- ifelse(slopes$bounded[free], 1, pmax(abs(model$thetas$value[roles$structural]), 0.01))
  spacing <- 1e-3 * size
  if (!is.null(previous)) {
    resolved <- 0.02 * sqrt(nrow(previous$scores) / diag(previous$metric)[free])
    spacing <- pmin(resolved, 0.02 * pmax(size, !slopes$bounded[free]))
  }
  spacing * slopes$first[free]
}

# The E step at `model`. The proposals follow `previous` in such a way that the subjects' own
# parameters stay where they were.
evaluate_point <- function(engine, model, roles, previous, sampling) {
  means <- eta_means(model, roles, engine$study)
  posterior <- previous$expected$posterior
  posterior$mean <- posterior$mean +
    t(eta_means(previous$model, roles, engine$study, FALSE)$value - means$value)
  point <- list(model = model, roles = roles, means = means, m2ll = Inf)
  if (!all(is.finite(posterior$mean)) || !positive_definite(model$omega)) {
    return(point)
  }
  request <- score_request(model, roles, structural_spacing(model, roles, previous$picture))
  point$expected <- expected <- adaptive_expect(engine, model, posterior, sampling, request)
  if (all(is.finite(expected$means), is.finite(expected$covariances), is.finite(means$slope))) {
    point$picture <- local_picture(model, pk_information(model, roles, means, request, expected))
    point$m2ll <- sum(expected$contributions)
  }
  point
}

# The M step: scoring on the complete data for the thetas, which is least squares for those that
# are mu-referenced, and then omega in closed form. `trust` shortens it.
em_step <- function(point, study, trust) {
  picture <- point$picture
  thetas <- seq_len(sum(!point$model$thetas$fixed))
  step <- c(picture$axes %*% picture$pull)[thetas]
  structural <- which(!point$model$thetas$fixed) %in% point$roles$structural
  reach <- crossprod(step * structural, picture$metric[thetas, thetas] %*% (step * structural))
  step[structural] <- step[structural] * min(1, 2 / sqrt(reach / length(study$ids)))
  long <- picture$logarithmic[thetas]
  step[long] <- pmin(pmax(step[long], -0.7), 0.7)
  model <- move_thetas(point$model, trust * step)

  shift <- point$means$value - eta_means(model, point$roles, study, FALSE)$value
  moment <- tcrossprod(point$expected$mean + t(shift)) + rowSums(point$expected$covariance)
  free <- rowSums(duplication_matrix(model)) > 0
  model$omega[free] <- (trust * moment / length(study$ids) + (1 - trust) * model$omega)[free]
  model
}

# Newton's step, damped towards EM's until it moves the subjects by no more than `trust` of their
# standard deviations, and no variance or bounded theta by too large a factor.
qrpem_step <- function(point, study, trust) {
  picture <- point$picture
  for (damping in c(0, 2^seq(-10, 40, 0.5))) {
    along <- picture$pull / (picture$held + damping)
    step <- c(picture$axes %*% along)
    reach <- max(sqrt(sum(along^2) / length(study$ids)) / 1.5, abs(step[picture$logarithmic]) / 0.6)
    if (reach <= trust) break
  }
  move_model(point$model, step)
}

# The roles for the next iteration: see least_eta_information.
next_roles <- function(point, study) {
  model <- point$model
  n <- nrow(model$omega)
  left <- diag(matrix(rowMeans(point$expected$covariance), n)) / diag(model$omega)
  frozen <- rep(left > 1 - least_eta_information, each = length(study$ids))
  stuck <- point$roles$mu[colSums(point$means$slope[frozen, , drop = FALSE] != 0) > 0]
  if (length(stuck) == 0) {
    return(point$roles)
  }
  theta_roles(model, study$varying, c(stuck, setdiff(seq_len(nrow(model$thetas)), point$roles$mu)))
}

first_point <- function(engine, model, sampling) {
  posterior <- first_posterior(engine, model, sampling$seed)
  start <- list(model = model, expected = list(posterior = posterior))
  point <- evaluate_point(engine, model, theta_roles(model, engine$study$varying), start, sampling)
  if (is.infinite(point$m2ll)) {
    check_likelihood(engine, model, point$expected)
    abort("model", "The likelihood has no derivatives at the model's starting values.")
  }
  point
}

# A `run` has its present `point`, the `sampling` of that, and a `trace` of its steps.
noted <- function(run, method) {
  point <- run$point
  values <- c(
    samples = run$sampling$samples, m2ll = point$m2ll, distance = point$picture$distance,
    stats::coef(point$model)
  )
  run$trace <- c(run$trace, list(list(method = method, values = values)))
  run
}

# Steps until the next would be shorter than `tolerance`, the trace has `iterations` of them, or
# `patience` Newton steps in a row have gained nothing. A step that loses is taken back.
climb <- function(engine, run, tolerance, iterations, patience) {
  trust <- 1
  stalled <- 0
  while (run$point$picture$distance >= tolerance && length(run$trace) <= iterations) {
    point <- run$point
    em <- length(run$trace) <= em_iterations && point$picture$distance > 2
    moved <- (if (em) em_step else qrpem_step)(point, engine$study, trust)
    roles <- if (em) point$roles else next_roles(point, engine$study)
    trial <- evaluate_point(engine, moved, roles, point, run$sampling)
    gain <- (point$m2ll - trial$m2ll) / (0.02 + 2 * point$expected$mc_error)
    stalled <- (stalled + !em) * (gain < 0.5)
    if (gain > -1) {
      trust <- min(1, 2 * trust)
      run$point <- trial
      run <- noted(run, c("Newton", "EM")[1 + em])
    } else {
      trust <- trust / 3
      run <- noted(run, "rejected")
    }
    if (stalled >= patience || trust < 1e-4) break
  }
  run
}

# Climbs on an eighth of the samples until it is near, and then on all of them with new points.
run_qrpem <- function(engine, model, control) {
  coarse <- max(control$samples / 8, pilot_samples * 2^(nrow(model$etas) > 4))
  sampling <- list(samples = min(coarse, control$samples), seed = control$seed, stream = "pilot")
  run <- noted(list(point = first_point(engine, model, sampling), sampling = sampling), "start")
  run <- climb(engine, run, 0.5, control$max_iterations - 1, patience = 2)

  sampling <- list(samples = control$samples, seed = control$seed, stream = "samples")
  point <- evaluate_point(engine, run$point$model, run$point$roles, run$point, sampling)
  if (is.finite(point$m2ll)) {
    run[c("point", "sampling")] <- list(point, sampling)
    run <- climb(engine, noted(run, "resample"), control$tolerance, control$max_iterations, 30)
  }
  run$converged <- is.finite(point$m2ll) && run$point$picture$distance < control$tolerance
  run$trace <- data.frame(
    iteration = seq_along(run$trace) - 1L, method = vapply(run$trace, `[[`, "", "method"),
    do.call(rbind, lapply(run$trace, `[[`, "values")),
    check.names = FALSE
  )
  run
}
