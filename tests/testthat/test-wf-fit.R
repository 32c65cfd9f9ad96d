growth_model <- function(growth, age) {
  wf_model(function(t) if (t == 0) 500 else 500 * growth, 1e-8, 1e9, round(age))
}

test_that("an exact fit recovers the truth, and the bootstrap has the right width", {
  data <- wf_sfs(wf_simulate(growth_model(3, 200), seed = 1), 20, draw = TRUE, seed = 2)
  fit <- wf_fit(
    data, growth_model, c(growth = 1.5, age = 600), c(0.1, 5), c(age = 2000, growth = 20)
  )
  truth <- wf_expected_sfs(growth_model(3, 200), 20)
  expect_identical(fit$method, "exact")
  expect_gte(as.numeric(logLik(fit)), sfs_loglik(truth, data))
  expect_equal(as.numeric(logLik(fit)), sfs_loglik(wf_expected_sfs(fit$model, 20), data))
  expect_equal(AIC(fit), 6 - 2 * fit$loglik)
  expect_output(print(fit), "exact spectra")
  expect_equal(sum(fitted(fit)), sum(data))
  expect_lt(max(abs(residuals(fit)), na.rm = TRUE), 4)
  withr::local_pdf(NULL)
  expect_identical(plot(fit), fit)

  limits <- confint(fit, level = 0.999, replicates = 30, seed = 1)
  expect_true(all(limits[, 1] < c(3, 200) & c(3, 200) < limits[, 2]))
  fewer <- confint(fit, "age", replicates = 3, seed = 1)
  expect_identical(attr(fewer, "replicates"), attr(limits, "replicates")[1:3, ])
})

test_that("the bootstrap of a Poisson mean has its standard error", {
  build <- function(p) wf_model(50, p$mu, 1e8, 0)
  data <- sfs_fold(wf_expected_sfs(build(list(mu = 1e-7)), 4))
  fit <- wf_fit(data, build, list(mu = 3e-8), lower = 1e-9, upper = 1e-5, scale = FALSE)
  expect_each_close(coef(fit), c(mu = 1e-7), 1e-3)
  estimates <- attr(confint(fit, replicates = 100, seed = 1), "replicates")
  expect_each_close(sd(estimates), 1e-7 / sqrt(sum(data)), 0.25) # 3.5 standard errors
})

test_that("a fit stops at a bound, crosses zero, and survives impossible trials", {
  build <- function(s) wf_model(50, 1e-8, 1e10, 0, s = s)
  data <- wf_expected_sfs(build(-0.02), 8)
  expect_each_close(coef(wf_fit(data, build, c(s = 0.01))), -0.02, 1e-3)
  expect_warning(
    bounded <- wf_fit(data, build, c(s = 0), -0.01, 1), "bound for `s` \\(-0.01\\)",
    class = "warpbio_bound_warning"
  )
  expect_output(print(bounded), "At a bound: s")
  expect_identical(vcov(bounded), matrix(NA_real_, dimnames = list("s", "s")))
  lethal <- wf_expected_sfs(build(-0.97), 8)
  expect_each_close(coef(wf_fit(lethal, build, c(s = -0.5), scale = FALSE)), -0.97, 0.01)
  expect_warning(wf_fit(data, build, c(s = 0.01), max_iterations = 1), "still improving")
  expect_error(wf_fit(data, build, c(s = 2), 0, 1), "start of `s`, 2, is not between")
  expect_error(wf_fit(data, build, c(s = -2)), "must not be negative")
  expect_error(wf_fit(data, function(s) s, c(s = 1)), "of class \"wf_model\"")
})

for (backend in c("cpu", "cuda")) {
  test_that(paste("selection in two populations is fitted by simulation:", backend), {
    skip_unless_available(backend)
    moves <- data.frame(from = 1:2, to = 2:1, proportion = 0.02)
    build <- function(p, sites = 1e10) {
      wf_model(c(40, 40), 1e-8, sites, 30, s = c(0, p[["s"]]), migration = moves)
    }
    data <- wf_sfs(wf_simulate(build(c(s = -0.1), 5e9), seed = 9), 4, draw = TRUE, seed = 9)
    run <- function() wf_fit(data, build, c(s = 0), -0.5, 0.5, seed = 1, backend = backend)
    fit <- run()
    expect_identical(fit$method, "simulate")
    expect_each_close(coef(fit), -0.1, 0.1)
    expect_identical(coef(run()), coef(fit))
  })
}

split_model <- function(size, age, rate = 0) {
  graph <- list(time_units = "generations", demes = list(
    list(name = "a", epochs = list(list(start_size = 1000))),
    list(name = "b", ancestors = "a", start_time = age, epochs = list(list(start_size = size)))
  ), migrations = list(list(demes = c("a", "b"), rate = rate)))
  read_demes(graph, 1e-8, 1e8)
}

test_that("the diffusion recovers a history and misidentification, from several starts", {
  truth <- wf_expected_sfs(split_model(400, 250.5, 3e-4), c(b = 5, a = 6), method = "diffusion")
  data <- 0.95 * truth + 0.05 * rev(as.vector(truth))
  start <- c(size = 900, age = 100, rate = 1e-4)
  fit <- wf_fit(data, split_model, start, start / 50, start * 50,
    misidentification = TRUE, starts = 3, seed = 1
  )
  expect_identical(fit$method, "diffusion")
  expect_named(coef(fit), c("size", "age", "rate", "misidentification"))
  expect_each_close(coef(fit), c(400, 250.5, 3e-4, 0.05), 0.002)
  expect_equal(fit$loglik, sfs_loglik(fitted(fit), data))
  expect_output(print(fit), "the diffusion.*3 of 3 starts")

  simpler <- wf_fit(data, split_model, start[1:2], 10, 1e4, starts = data.frame(age = 500))
  expect_identical(nrow(simpler$searches), 2L)
  table <- anova(fit, simpler)
  expect_identical(rownames(table), c("simpler", "fit"))
  expect_equal(table$Chisq[2], 2 * (fit$loglik - simpler$loglik))
  expect_equal(table[["Pr(>Chisq)"]][2], pchisq(table$Chisq[2], 2, lower.tail = FALSE))
  expect_error(wf_fit(sfs_fold(data), split_model, start, misidentification = TRUE), "folded")
})

test_that("ancient samples are fitted", {
  data <- wf_expected_sfs(
    split_model(400, 300), c(b = 4, b = 3), method = "diffusion", ago = c(0, 150)
  )
  fit <- wf_fit(data, split_model, c(size = 900, age = 500), c(10, 151), 1e4, ago = c(0, 150))
  expect_each_close(coef(fit), c(400, 300), 0.005)
})

test_that("Godambe's covariance is the inverse information times the overdispersion", {
  build <- function(size = 1000, age = 200) split_model(size, age)
  truth <- wf_expected_sfs(build(600), c(a = 3, b = 3), method = "diffusion")
  fit <- wf_fit(truth, build, c(size = 900, age = 150), 10, 1e4)
  # Each pair of spectra moves one cell, so that all of them have 4 times the Poisson covariance.
  cells <- 2:15
  bootstraps <- Map(function(cell, sign) {
    truth + replace(numeric(16), cell, sign * sqrt(4 * length(cells) * truth[cell]))
  }, rep(cells, 2), rep(c(-1, 1), each = length(cells)))
  expect_each_close(vcov(fit, bootstraps = bootstraps), 4 * vcov(fit), 0.002)
  limits <- confint(fit, "age", bootstraps = lapply(bootstraps, t))
  expect_each_close(
    limits, coef(fit)[["age"]] + c(-2, 2) * qnorm(0.975) * sqrt(vcov(fit)[2, 2]), 1e-4
  )
  simpler <- wf_fit(truth, build, c(age = 150), 10, 1e4)
  adjusted <- anova(simpler, fit, bootstraps = bootstraps)
  expect_each_close(adjusted$Chisq[2], anova(simpler, fit)$Chisq[2] / 4, 0.002)
  expect_error(vcov(fit, bootstraps = lapply(bootstraps, sfs_fold)), "is folded, but `data`")

  # The variance of a Poisson mean's estimate is the mean over the number of units.
  rate <- function(mu) wf_model(50, mu, 1e8, 0)
  data <- wf_expected_sfs(rate(1e-7), 4, method = "diffusion")
  fit <- wf_fit(data, rate, c(mu = 3e-8), 1e-9, 1e-5, scale = FALSE, method = "diffusion")
  expect_each_close(vcov(fit), 1e-14 / sum(data), 0.002)
})
