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
  expect_output(print(wf_fit(data, build, c(s = 0), -0.01, 1)), "At a bound: s")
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
