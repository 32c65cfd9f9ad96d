# One new mutation a generation among `size` haploid or diploid chromosomes.
unit_model <- function(copies, inbreeding = 0, ...) {
  wf_model(copies * (1 + inbreeding) / 2, 1 / copies, 1, 0, inbreeding = inbreeding, ...)
}

test_that("the equilibrium is that of the full transition matrix under any selection", {
  cases <- list(
    c(0, 0.5, 0), c(-0.01, 0.1, 0), c(0.02, 0.5, 0), c(-0.005, -1.5, 0), c(0.01, -2, 0),
    c(-0.02, 0.2, 0.5), c(0.9, 1, 1), c(-1, 0, 0), c(-1, 1, 0), c(5, 0.5, 0)
  )
  for (size in c(12, 600)) {
    for (case in cases) {
      sites <- dense_equilibrium(size, function(x) selected_frequency(x, case[1], case[2], case[3]))
      model <- unit_model(size, s = case[1], h = case[2], inbreeding = case[3])
      # The chain drops transitions with a chance under exp(-45).
      cells <- inner_cells(wf_expected_sfs(model, 10))
      expect_each_close(cells, dense_sample(sites, 10), 1e-8, absolute = 1e-19)
    }
  }
})

test_that("changing sizes and frequency-dependent selection follow the full matrices", {
  size <- function(t) if (t == 0) 300 else if (t < 4) 8 else if (t < 9) 260 + 3 * t else 350
  s <- function(t, x) (if (t > 5) 0.05 else 0.01) * (0.3 - x)
  select <- function(t) function(x) selected_frequency(x, s(t, x), 0.2)
  sites <- 600 * dense_equilibrium(600, select(0))
  for (t in 1:12) {
    sites <- as.vector(sites %*% dense_transition(2 * size(t - 1), 2 * size(t), select(t)))
    sites[1] <- sites[1] + 2 * size(t)
  }
  model <- wf_model(size, 1e-8, 1e8, 12, s = s, h = 0.2)
  expect_each_close(inner_cells(wf_expected_sfs(model, 30)), dense_sample(sites, 30), 1e-8)
  without <- sites %*% outer(1:699, 1:29, function(k, i) dhyper(i, k, 700 - k, 30))
  expect_each_close(inner_cells(wf_expected_sfs(model, 30, "hypergeometric")), without, 1e-8)
})

test_that("the moment recursion and the chain agree, in double and in extended precision", {
  size <- function(t) if (t < 10) 1e5 else if (t < 30) 60 else 2000 + t
  neutral <- wf_model(size, 1e-8, 1e8, 60)
  nearly <- wf_model(size, 1e-8, 1e8, 60, s = 1e-18)
  for (n in c(2, 44, 45, 140)) {
    for (sampling in c("binomial", "hypergeometric")) {
      expected <- inner_cells(wf_expected_sfs(nearly, n, sampling))
      expect_each_close(inner_cells(wf_expected_sfs(neutral, n, sampling)), expected, 1e-6)
    }
  }
})

test_that("a million individuals have the known equilibrium in their lowest counts", {
  # A sample of everyone would be too large, so these are the diffusion's limits for a small one.
  neutral <- wf_expected_sfs(wf_model(1e6, 1e-8, 1e6, 0), 200)
  expect_each_close(inner_cells(neutral), 4e4 / 1:199, 1e-4)
  # Under strong selection, a new mutation leaves 1 / (h |s|) copies in all.
  harmful <- wf_expected_sfs(wf_model(1e6, 1e-8, 1e6, 0, s = -0.2), 200)
  expect_each_close(sum(harmful * 0:200) / 200, 0.01 / 0.1, 1e-5)
})

test_that("a joint spectrum projects and marginalises consistently in extended precision", {
  model <- admixture_model(1e8)
  small <- wf_expected_sfs(model, c(5, 4, 3))
  expect_each_close(
    inner_cells(sfs_project(wf_expected_sfs(model, c(20, 16, 12)), c(5, 4, 3))), inner_cells(small),
    1e-8
  )
  pair <- wf_expected_sfs(model, c(5, 0, 3))
  expect_identical(dim(pair), c(6L, 1L, 4L))
  expect_each_close(inner_cells(pair), inner_cells(sfs_marginal(small, c(1, 3))), 1e-10)
})

test_that("a distribution of effects gives the mixture of its spectra", {
  spectrum <- function(s) inner_cells(wf_expected_sfs(unit_model(100, s = s), 4))
  mixed <- spectrum(wf_dfe_discrete(c(-0.1, 0), c(0.7, 0.3)))
  expect_each_close(mixed, 0.7 * spectrum(-0.1) + 0.3 * spectrum(0), 1e-10)
  doubletons <- function(quantile) {
    at <- Vectorize(function(p) spectrum(-min(quantile(p), 1))[2])
    integrate(at, 0, 1, rel.tol = 1e-7)$value
  }
  expect_each_close(
    spectrum(wf_dfe_gamma(-0.05, 0.3))[2], doubletons(function(p) qgamma(p, 0.3, 6)), 1e-6
  )
  expect_each_close(
    spectrum(wf_dfe_lognormal(-4, 1.5))[2], doubletons(function(p) qlnorm(p, -4, 1.5)), 1e-6
  )
})

test_that("genotype fitnesses equal the same s and h", {
  by_fitness <- wf_expected_sfs(unit_model(300, s = wf_fitness(1.015, 0.99)), 8)
  by_dominance <- wf_expected_sfs(unit_model(300, s = -0.01, h = -1.5), 8)
  expect_each_close(inner_cells(by_fitness), inner_cells(by_dominance), 1e-10)
})

test_that("models without an exact spectrum are refused by the exact engine", {
  refused <- function(...) {
    expect_error(
      wf_expected_sfs(..., method = "exact"), "diffusion.*Simulate",
      class = "warpbio_unsupported_error"
    )
  }
  refused(admixture_model(1, s = 0.01), 2)
  refused(admixture_model(1, extra = 1), 2)
  refused(admixture_model(1), 50)
  balanced <- wf_model(1e4, 1e-8, 1, 0, s = wf_fitness(1.5, 1))
  expect_error(wf_expected_sfs(balanced, 4), "Population 1 has no equilibrium in generation 0")
})

test_that("populations that have ended do not count towards the limit of three", {
  from <- function(from, to) data.frame(from = from, to = to, proportion = 1)
  ended <- wf_model(
    function(t) 200 * c(C = t >= 20, root = t < 10, A = t >= 10, B = 2 * (t >= 10)), 1e-8, 1e8, 60,
    migration = function(t) if (t == 10) from("root", c("A", "B")) else if (t == 20) from("B", "C")
  )
  continued <- wf_model(
    function(t) 200 * c(C = t >= 20, A = 1, B = 2 * (t >= 10)), 1e-8, 1e8, 60,
    migration = function(t) if (t == 10) from("A", "B") else if (t == 20) from("B", "C")
  )
  n <- c(A = 4, B = 3, C = 2)
  spectrum <- wf_expected_sfs(ended, n, method = "exact")
  expect_each_close(inner_cells(spectrum), inner_cells(wf_expected_sfs(continued, n)), 1e-10)
  renamed <- wf_model(
    function(t) c(old = 200 * (t < 5), new = 300 * (t >= 5)), 1e-8, 1e8, 30,
    s = -0.01, migration = function(t) if (t == 5) from("old", "new")
  )
  single <- wf_model(function(t) if (t < 5) 200 else 300, 1e-8, 1e8, 30, s = -0.01)
  expect_each_close(
    inner_cells(wf_expected_sfs(renamed, 6, method = "exact")),
    inner_cells(wf_expected_sfs(single, 6)), 1e-10
  )
})

test_that("a sample that is large beside its population brings a message", {
  constant <- function(size) wf_model(size, 1e-8, 2.5e8 / size, 0)
  large <- "warpbio_large_sample_message"
  expect_message(wf_expected_sfs(constant(1000), 2000), "37% fewer singletons", class = large)
  expect_message(spectrum <- wf_expected_sfs(constant(1000), 200), "5% fewer", class = large)
  expect_message(wf_sfs(wf_simulate(constant(500), seed = 1), 5000), class = large)
  expect_message(wf_sfs(constant(500), 200, seed = 1), class = large)
  build <- function(size) wf_model(function(t) if (t == 0) 1000 else size, 1e-8, 1e8, 2)
  expect_message(wf_fit(spectrum, build, c(size = 1100), 10, 1e4), class = large)
  expect_silent(wf_expected_sfs(constant(1e5), 2000))
})

test_that("populations that exchange migrants but start apart bring a message", {
  islands <- wf_model(c(500, 500), 1e-8, 1e6, 0, migration = data.frame(
    from = 1:2, to = 2:1, proportion = 0.005
  ))
  apart <- "warpbio_separate_start_message"
  for (method in c("exact", "diffusion")) {
    expect_message(wf_expected_sfs(islands, 4, method = method), "start apart", class = apart)
  }
  expect_message(wf_simulate(islands, seed = 1), class = apart)
  expect_silent(wf_simulate(islands, "empty", seed = 1))
  expect_silent(wf_expected_sfs(wf_model(c(500, 500), 1e-8, 1e6, 9), 4))
})
