wf_backends <- c("reference", "cpu", "cuda")

# Cells that are independent Poisson counts must fit their expectation. Cells that expect under 5
# are pooled. A right sampler fails once in 10,000 seeds, and the seeds are fixed.
expect_poisson_fit <- function(observed, expected) {
  small <- expected < 5
  observed <- c(observed[!small], sum(observed[small]))
  expected <- c(expected[!small], sum(expected[small]))
  used <- expected > 0
  statistic <- sum((observed[used] - expected[used])^2 / expected[used])
  testthat::expect_gt(stats::pchisq(statistic, sum(used), lower.tail = FALSE), 1e-4)
}

# The cells of a spectrum without its corners.
inner_cells <- function(x) as.vector(x)[-c(1, length(x))]

drawn_cells <- function(model, n, backend, ..., seed = 1) {
  sim <- wf_simulate(model, ..., seed = seed, backend = backend)
  inner_cells(wf_sfs(sim, n, draw = TRUE, seed = seed))
}

# An oracle in plain R: the frequency after selection, the full transition matrix between the
# segregating counts of one population, and its equilibrium for one new mutation a generation.
selected_frequency <- function(x, s, h = 0.5, f = 0) {
  y <- 1 - x
  two <- (x^2 + f * x * y) * (1 + s)
  one <- 2 * x * y * (1 - f) * (1 + h * s)
  (two + one / 2) / (two + one + y^2 + f * x * y)
}

dense_transition <- function(from, to, select = identity) {
  outer(select(seq_len(from - 1) / from), seq_len(to - 1), function(p, k) stats::dbinom(k, to, p))
}

dense_equilibrium <- function(size, select = identity) {
  solve(t(diag(size - 1) - dense_transition(size, size, select)), c(1, numeric(size - 2)))
}

dense_sample <- function(sites, n) {
  x <- seq_along(sites) / (length(sites) + 1)
  as.vector(sites %*% outer(x, seq_len(n - 1), function(p, i) stats::dbinom(i, n, p)))
}

# Population 2 splits from 1; 3 is founded from both; then all exchange migrants.
admixture_model <- function(sites, s = 0, extra = 0) {
  wf_model(
    function(t) c(60, if (t >= 3) 25 + t else 0, if (t >= 10) 30 else 0, rep(20, extra)),
    1e-8, sites, 21,
    s = s,
    migration = function(t) {
      if (t == 3) {
        data.frame(from = 1, to = 2, proportion = 1)
      } else if (t == 10) {
        data.frame(from = 1:2, to = 3, proportion = c(0.3, 0.7))
      } else if (t > 10) {
        data.frame(from = c(1, 2, 3), to = c(2, 3, 1), proportion = c(0.02, 0.1, 0.001))
      }
    }
  )
}
