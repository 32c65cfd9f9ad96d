# Henderson's mixed model equations for given variances, by conjugate gradients with a diagonal
# preconditioner. They need only products with the inverse relationship matrix, so memory follows
# that matrix, and fixed effects may have many levels.
solve_iteratively <- function(inverse, x, records, variances, settings) {
  ratio <- variances[[2]] / variances[[1]]
  operator <- inverse_operator(inverse, settings)
  n <- length(records$y)
  z <- Matrix::sparseMatrix(seq_len(n), records$animal, x = 1, dims = c(n, nrow(inverse)))
  design <- sqrt(records$weight) * cbind(x, z)
  normal <- Matrix::crossprod(design)
  random <- ncol(x) + seq_len(ncol(z))
  plus_random <- function(v, extra) replace(v, random, v[random] + ratio * extra)

  # Solving for deviations from the mean keeps a large mean from using up the tolerance.
  intercept <- colnames(x) == "(Intercept)"
  centre <- if (any(intercept)) stats::weighted.mean(records$y, records$weight) else 0
  run <- conjugate_gradients(
    function(v) plus_random(as.numeric(normal %*% v), operator$times(v[random])),
    as.numeric(Matrix::crossprod(design, sqrt(records$weight) * (records$y - centre))),
    plus_random(Matrix::diag(normal, names = FALSE), operator$diagonal), settings
  )
  list(
    variances = c(genetic = variances[[1]], residual = variances[[2]]),
    coefficients = run$solution[-random] + centre * intercept, values = run$solution[random],
    loglik = NA_real_, iterations = run$iterations, solver = "iterative", backend = "cpu"
  )
}

inverse_operator <- function(inverse, settings) {
  if (inherits(inverse, "apy_inverse")) {
    list(times = function(v) drop(apy_times(inverse, cbind(v))), diagonal = apy_diagonal(inverse))
  } else if (is.matrix(inverse)) {
    list(times = function(v) drop(times_thin(inverse, v, settings)), diagonal = diag(inverse))
  } else {
    list(times = function(v) as.numeric(inverse %*% v), diagonal = Matrix::diag(inverse))
  }
}

conjugate_gradients <- function(times, right, diagonal, settings, tolerance = 1e-11,
                                max_iterations = 20000) {
  diagonal[diagonal == 0] <- 1 # a combination of levels that no record has
  solution <- numeric(length(right))
  residual <- right
  direction <- residual / diagonal
  size <- first_size <- sum(residual * direction)
  for (iteration in 0:max_iterations) {
    if (size >= 0 && size <= tolerance^2 * first_size) {
      return(list(solution = solution, iterations = iteration))
    }
    image <- times(direction)
    curvature <- sum(direction * image)
    if (!isTRUE(curvature > 0 && size > 0)) abort("singular", "`inverse` is not positive definite.")
    solution <- solution + size / curvature * direction
    residual <- residual - size / curvature * image
    next_size <- sum(residual^2 / diagonal)
    direction <- residual / diagonal + next_size / size * direction
    size <- next_size
    if (!is.null(settings$progress)) {
      settings$progress("Solving", max(0, log(size / first_size) / log(tolerance^2)))
    }
  }
  abort("convergence", "The equations did not converge in ", big(max_iterations), " iterations.")
}
