# The score and the observed information from one E step, by Louis's identity: the information of
# the complete data (observations and etas) less the posterior covariance of their score.
#
# The score by a mu-referenced theta is linear in the etas, and that by omega in their products. The
# kernel differentiates by the residual thetas. A structural theta is differenced over variants.

pairs_within <- function(n, diagonal) {
  cells <- upper.tri(matrix(0, n, n), diag = diagonal)
  cbind(row(cells)[cells], col(cells)[cells])
}

# The variants are the model; each structural theta up by its `spacing`; each down; each pair up.
score_request <- function(model, roles, spacing) {
  n <- nrow(model$etas)
  r <- length(roles$residual)
  s <- length(roles$structural)
  pairs <- pairs_within(s, FALSE)
  steps <- diag(spacing, s)
  shifts <- cbind(numeric(s), steps, -steps, steps[, pairs[, 1]] + steps[, pairs[, 2]])
  thetas <- matrix(model$thetas$value, nrow(model$thetas), 1 + 2 * s + nrow(pairs))
  if (s > 0) thetas[roles$structural, ] <- thetas[roles$structural, ] + shifts

  known <- length(kernel_residuals(model))
  term <- function(variant, index = 1) n + 1 + (variant - 1) * choose(known + 2, 2) + index
  slope <- match(roles$residual, kernel_residuals(model))
  cells <- matrix(slope[pairs_within(r, TRUE)], ncol = 2)
  up <- 1 + seq_len(s)
  entries <- free_entries(model)
  parts <- list(
    etas = features("value", seq_len(n)),
    products = features("product", entries$row, entries$column),
    residual = features("value", term(1, 1 + slope)),
    structural = features("difference", term(up), term(up + s)),
    residual_bends = features("value", term(1, 1 + known + choose(cells[, 2], 2) + cells[, 1])),
    mixed = features("difference", outer(up, 1 + slope, term), outer(up + s, 1 + slope, term)),
    rises = features("difference", term(up), term(1)),
    joint_rises = features("difference", term(1 + 2 * s + seq_len(nrow(pairs))), term(1))
  )
  part <- factor(rep(names(parts), vapply(parts, nrow, 0L)), names(parts))
  list(
    thetas = thetas, features = do.call(rbind, parts), covaried = sum(as.integer(part) <= 4),
    part = part, spacing = spacing
  )
}

# Minus the expected Hessian of the complete data by the residual and then the structural thetas.
likelihood_information <- function(request, totals) {
  totals <- split(totals, request$part)
  r <- seq_along(totals$residual)
  h <- request$spacing
  s <- length(r) + seq_along(h)
  hessian <- matrix(0, length(c(r, s)), length(c(r, s)))
  hessian[pairs_within(length(r), TRUE)] <- totals$residual_bends
  hessian[r, s] <- t(matrix(totals$mixed, length(s), length(r)) / (2 * h))
  hessian[cbind(s, s)] <- (2 * totals$rises - totals$structural) / h^2
  pairs <- pairs_within(length(s), FALSE)
  hessian[pairs + length(r)] <-
    (totals$joint_rises - totals$rises[pairs[, 1]] - totals$rises[pairs[, 2]]) /
      (h[pairs[, 1]] * h[pairs[, 2]])
  diag(diag(hessian), nrow(hessian)) - hessian - t(hessian)
}

# The etas' means for each subject: `value` [subject, eta], `slope` [subject and eta, theta] and
# `bend` [subject and eta, two thetas], by the mu-referenced thetas.
eta_means <- function(model, roles, study, derivatives = TRUE) {
  by <- if (derivatives) roles$mu - 1L else integer()
  values <- cpp_pk_evaluate(roles$ode, roles$means, by, typical_inputs(model, study$baseline))
  values <- matrix(values, ncol = 1 + length(by) + length(by)^2)
  list(
    value = matrix(values[, 1], length(study$ids)),
    slope = values[, 1 + seq_along(by), drop = FALSE],
    bend = values[, -seq_len(1 + length(by)), drop = FALSE]
  )
}

# The matrix that takes omega's estimated entries to all of its cells.
duplication_matrix <- function(model) {
  n <- nrow(model$omega)
  entries <- free_entries(model)
  cells <- c(entries$row + n * (entries$column - 1), entries$column + n * (entries$row - 1))
  replace(matrix(0, n^2, length(entries$row)), cbind(cells, rep(seq_along(entries$row), 2)), 1)
}

block_diagonal <- function(...) {
  blocks <- list(...)
  block <- rep(seq_along(blocks), vapply(blocks, nrow, 0L))
  whole <- matrix(0, length(block), length(block))
  for (b in seq_along(blocks)) whole[block == b, block == b] <- blocks[[b]]
  whole
}

# A symmetric matrix with the signs of its eigenvalues dropped, whatever the units.
absolute_matrix <- function(x) {
  if (length(x) == 0) {
    return(x)
  }
  size <- tcrossprod(sqrt(pmax(abs(diag(x)), 1e-100)))
  parts <- eigen(x / size, symmetric = TRUE)
  size * parts$vectors %*% (pmax(abs(parts$values), 1e-6) * t(parts$vectors))
}

# On the parameters' own scale, in the order of the working vector: each subject's `scores`, the
# observed `information`, and the `metric`, which is the complete data's expected information.
pk_information <- function(model, roles, means, request, expected) {
  n <- nrow(model$omega)
  subjects <- ncol(expected$means)
  precision <- if (n > 0) chol2inv(chol(model$omega)) else model$omega
  spread <- duplication_matrix(model)
  sandwiched <- function(x) crossprod(spread, kronecker(precision, x) %*% spread)
  moment <- tcrossprod(expected$mean) + rowSums(expected$covariance)
  by_omega <- sandwiched(precision) / 2
  pulls <- t(precision %*% expected$mean)

  # The scores by omega and the other thetas are `linear` in the features after the etas.
  rest <- n + seq_len(request$covaried - n)
  units <- c(rep(1, length(roles$residual)), 1 / (2 * request$spacing))
  linear <- block_diagonal(by_omega, diag(units, length(units)))
  offsets <- c(crossprod(spread, c(precision)) / 2, numeric(length(units)))
  covariances <- array(t(expected$covariances), c(subjects, request$covaried, request$covaried))
  fisher <- mu_missing <- matrix(0, length(roles$mu), length(roles$mu))
  mu_scores <- matrix(0, subjects, length(roles$mu))
  mixed_missing <- matrix(0, length(roles$mu), length(rest))
  mixed <- matrix(0, length(roles$mu), n^2)
  slopes <- lapply(seq_len(n) - 1, function(q) {
    means$slope[q * subjects + seq_len(subjects), , drop = FALSE]
  })
  weighted <- lapply(seq_len(n), function(q) Reduce(`+`, Map(`*`, slopes, precision[, q])))
  for (q in seq_len(n)) {
    mu_scores <- mu_scores + slopes[[q]] * pulls[, q]
    fisher <- fisher + crossprod(weighted[[q]], slopes[[q]])
    mixed[, (q - 1) * n + seq_len(n)] <- crossprod(weighted[[q]], pulls)
    mixed_missing <-
      mixed_missing + crossprod(weighted[[q]], matrix(covariances[, q, rest], subjects))
    for (p in seq_len(n)) {
      mu_missing <- mu_missing + crossprod(weighted[[q]] * covariances[, q, p], weighted[[p]])
    }
  }
  rest_missing <- linear %*% colSums(covariances)[rest, rest, drop = FALSE] %*% linear
  others <- likelihood_information(request, rowSums(expected$means))
  omega_complete <- sandwiched(precision %*% moment %*% precision) - subjects * by_omega
  mixed <- cbind(mixed %*% spread, matrix(0, nrow(mixed), length(units))) - mixed_missing %*% linear
  information <- rbind(
    cbind(fisher - c(crossprod(means$bend, c(pulls))) - mu_missing, mixed),
    cbind(t(mixed), block_diagonal(omega_complete, others) - rest_missing)
  )
  scores <- cbind(mu_scores, t(linear %*% expected$means[rest, , drop = FALSE] - offsets))
  metric <- block_diagonal(absolute_matrix(fisher), subjects * by_omega, absolute_matrix(others))
  place <-
    order(c(roles$mu, nrow(model$thetas) + seq_len(ncol(spread)), roles$residual, roles$structural))
  list(
    scores = scores[, place, drop = FALSE], information = information[place, place, drop = FALSE],
    metric = metric[place, place, drop = FALSE]
  )
}
