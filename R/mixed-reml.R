# The animal model on the scale of the records: var(y) = Vu H, with H = Z K Z' + ratio I and
# ratio = Ve / Vu, once rows are multiplied by the roots of their weights. Each value of the ratio
# costs one inverse of H, which also gives the likelihood's first two derivatives; K may be
# singular.

# `x` is the design matrix. Returns what gblup() reports, and the solutions for all animals.
solve_directly <- function(K, x, records, variances, settings, reliabilities = TRUE) {
  system <- weighted_system(K, x, records, settings)
  state <- if (is.null(variances)) {
    maximise_reml(system, settings)
  } else {
    reml_state(system, variances[[2]] / variances[[1]], settings)
  }
  genetic <- if (is.null(variances)) state$forms[1] / system$df else variances[[1]]

  loads <- sum_by_group(system$root * state$py, records$animal, nrow(K))
  coefficients <- replace(rep(NA_real_, ncol(x)), system$estimable, state$coefficients)
  covariance <- matrix(NA_real_, ncol(x), ncol(x), dimnames = list(colnames(x), colnames(x)))
  covariance[system$estimable, system$estimable] <- genetic * state$covariance
  diagonal <- diag(K, names = FALSE)
  explained <- if (reliabilities) explained_variances(K, system, state, records$animal, settings)
  list(
    variances = c(genetic = genetic, residual = genetic * state$ratio),
    variances_vcov = if (is.null(variances)) variance_covariance(state, genetic),
    coefficients = coefficients, vcov = covariance,
    values = drop(times_thin(K, loads, settings)),
    reliability =
      if (reliabilities) ifelse(diagonal > 0, pmin(pmax(explained / diagonal, 0), 1), 0),
    error_variance = if (reliabilities) genetic * pmax(diagonal - explained, 0),
    loglik = system$constant -
      (system$df * log(genetic) + state$forms[1] / genetic + state$log_determinants) / 2,
    iterations = state$iterations, solver = "direct", backend = attr(state$inverse, "backend")
  )
}

sum_by_group <- function(values, group, groups) {
  replace(numeric(groups), unique(group), rowsum(values, group, reorder = FALSE))
}

weighted_system <- function(K, x, records, settings) {
  root <- sqrt(records$weight)
  decomposition <- qr(x)
  estimable <- decomposition$pivot[seq_len(decomposition$rank)]
  df <- nrow(x) - decomposition$rank
  if (df < 1) abort("input", "The fixed effects explain every record, so nothing is left to fit.")
  list(
    k = gather(K, records$animal, records$animal, settings, root, root),
    x = root * x[, estimable, drop = FALSE], y = root * records$y, root = root,
    estimable = estimable, df = df,
    # With the term in X'X that frees the likelihood from how the fixed effects are coded.
    constant = sum(log(abs(diag(decomposition$qr)[seq_along(estimable)]))) + sum(log(root)) -
      df / 2 * log(2 * pi)
  )
}

# With P = inverse(H) - B C B', where B = inverse(H) X and C = inverse(X' B): the traces of P and
# its square, and y' P y, y' P^2 y and y' P^3 y.
reml_state <- function(system, ratio, settings) {
  indefinite <- function(e) {
    abort(
      "singular", "The covariance of the records is not positive definite when the residual ",
      "variance is ", signif(ratio, 3), " times the genetic: the relationship matrix has negative ",
      "eigenvalues. Build G with `missing = \"mean\"`."
    )
  }
  inverse <- tryCatch(invert_matrix(system$k, ratio, settings), warpbio_singular_error = indefinite)
  p <- seq_len(ncol(system$x))
  first <- times_thin(inverse, cbind(system$x, system$y), settings)
  b <- first[, p, drop = FALSE]
  factor <- if (length(p) > 0) chol(crossprod(system$x, b)) else matrix(0, 0, 0)
  covariance <- if (length(p) > 0) chol2inv(factor) else factor
  coefficients <- covariance %*% crossprod(b, system$y)
  py <- drop(first[, length(p) + 1] - b %*% coefficients)
  second <- times_thin(inverse, cbind(b, py), settings)
  ppy <- second[, length(p) + 1] - b %*% (covariance %*% crossprod(b, py))
  projected <- covariance %*% crossprod(b)
  list(
    ratio = ratio, inverse = inverse, b = b, covariance = covariance, py = py,
    coefficients = drop(coefficients), iterations = 0,
    log_determinants = attr(inverse, "log_determinant") + 2 * sum(log(diag(factor))),
    forms = c(sum((system$y - system$x %*% coefficients) * py), sum(py^2), sum(py * ppy)),
    traces = c(
      sum(diag(inverse)) - sum(diag(projected)),
      attr(inverse, "squares") - 2 * sum(covariance * crossprod(b, second[, p, drop = FALSE])) +
        sum(projected * t(projected))
    )
  )
}

# Newton's method on the share h = s / (s + ratio) of the variance that is genetic, where s is the
# mean diagonal, within a bracket that the sign of the slope narrows.
maximise_reml <- function(system, settings) {
  size <- mean(diag(system$k))
  limits <- c(1e-6, 1 - 1e-6)
  bracket <- c(0, 1)
  share <- starting_share(system, size, settings)
  for (iteration in 1:60) {
    state <- NULL # frees the last inverse
    state <- reml_state(system, size * (1 - share) / share, settings)
    state$iterations <- iteration
    step <- newton_step(state, system$df, share, size)
    bracket[1 + (step < 0)] <- share
    proposal <- min(max(share + step, limits[1]), limits[2])
    if (abs(proposal - share) <= 2e-7 * share * (1 - share)) {
      if (share %in% limits) {
        warn(
          "boundary", "The ", if (share < 0.5) "genetic" else "residual",
          " variance is estimated as zero."
        )
      }
      return(state)
    }
    share <- if (proposal > bracket[1] && proposal < bracket[2]) proposal else mean(bracket)
  }
  warn("convergence", "REML did not converge in 60 iterations.")
  state
}

newton_step <- function(state, df, share, size) {
  forms <- state$forms / state$forms[1]
  traces <- state$traces
  # Twice the derivatives of the likelihood in the ratio, with Vu profiled out.
  slope <- df * forms[2] - traces[1]
  curvature <- traces[2] - df * (2 * forms[3] - forms[2]^2)
  rate <- -size / share^2 # of the ratio with the share
  newton <- curvature * rate^2 + slope * 2 * size / share^3
  expected <- -(traces[2] - traces[1]^2 / df) * rate^2
  -slope * rate / min(if (newton < 0) newton else expected, -1e-300)
}

# The Haseman-Elston estimate, from moments, which costs no inverse and saves about two.
starting_share <- function(system, size, settings) {
  decomposition <- qr(system$x)
  q <- qr.Q(decomposition)
  residual <- qr.resid(decomposition, system$y)
  if (sum(residual^2) <= 1e-24 * sum(system$y^2)) {
    abort("input", "The records do not vary once the fixed effects are taken out.")
  }
  product <- times_thin(system$k, cbind(residual, q), settings)
  kq <- product[, -1, drop = FALSE]
  trace <- size * nrow(q) - sum(q * kq)
  squares <- sum(cpp_check_symmetric(settings, system$k, "G")$squares) -
    2 * sum(kq^2) + sum(crossprod(q, kq)^2)
  spread <- squares - trace^2 / system$df
  if (spread <= 1e-10 * squares) {
    abort(
      "input", "The genetic variance cannot be told from the residual: the animals with records ",
      "are all equally related, or too few. Give `variances`."
    )
  }
  genetic <- (sum(residual * product[, 1]) - trace * sum(residual^2) / system$df) / spread
  total <- genetic * size + (sum(residual^2) - genetic * trace) / system$df
  min(max(genetic * size / abs(total), 0.05), 0.95)
}

# Of the estimates of Vu and Ve, from the average information.
variance_covariance <- function(state, genetic) {
  q <- state$forms
  cross <- q[2] - state$ratio * q[3]
  information <-
    matrix(c(q[1] - state$ratio * (q[2] + cross), cross, cross, q[3]), 2) / (2 * genetic^3)
  names <- c("genetic", "residual")
  structure(
    tryCatch(chol2inv(chol(information)), error = function(e) NA * information),
    dimnames = list(names, names)
  )
}

# The diagonal of K Z' P Z K: for each animal, the variance of its prediction over Vu.
explained_variances <- function(K, system, state, animal, settings) {
  form <- function(left, right) rowSums((left %*% state$covariance) * right)
  # For an animal with a record, Z K Z' = H - ratio I leaves only diagonals to compute.
  ratio <- state$ratio
  through_fixed <- system$x - ratio * state$b
  by_record <-
    diag(system$k) - ratio + ratio^2 * diag(state$inverse) - form(through_fixed, through_fixed)
  explained <- replace(numeric(nrow(K)), animal, by_record / system$root^2)
  others <- seq_len(nrow(K))[-animal]
  for (rows in split(others, ceiling(seq_along(others) / max(length(animal), 4096)))) {
    product <- cpp_transform_rows(
      settings, gather(K, rows, animal, settings, 1, system$root), state$inverse
    )
    fixed <- times_thin(product, system$x, settings)
    explained[rows] <- attr(product, "quadratic_forms") - form(fixed, fixed)
  }
  explained
}
