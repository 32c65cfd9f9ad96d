cdf_rows <- read.csv(test_path("beta", "cdf.csv"))
quantile_rows <- read.csv(test_path("beta", "quantile.csv"))

test_each_beta_engine("high-precision values are met on every path", function() {
  expect_beta_accuracy(cdf_rows, quantile_rows)
})

test_that("high-precision values are met as far as GSL can: reference", {
  withr::local_options(warpbio.backend = "reference")
  path <- beta_paths$pair_per_element
  # GSL subtracts log-gamma values of up to 1e4 here, and takes small upper tails from 1.
  expect_lte(max(beta_cdf_errors(cdf_rows[cdf_rows$region == "paper", ], path)), 1e-11)
  rows <- quantile_rows[quantile_rows$region == "paper", ]
  expect_lte(max(beta_quantile_errors(rows, path)), 1e-11)
})

test_each_beta_engine("closed forms are met", function() {
  x <- c(1e-300, 1e-20, 1e-3, 0.25, 0.5, 0.9, 1 - 1e-12)
  expect_lte(max(beta_error(beta_pdf(x, 1, 1), 1)), 2e-15)
  expect_lte(max(beta_error(beta_cdf(x, 2, 2), x^2 * (3 - 2 * x))), 2e-15)
  expect_lte(max(beta_error(beta_quantile(x, 0.5, 1), x^2)), 2e-15)
  for (shape in c(1e-300, 1e-30, 0.3, 7, 1e30, 1e300)) {
    expect_lte(max(beta_error(beta_cdf(x, shape, 1, log.p = TRUE), shape * log(x))), 2e-15)
    upper <- beta_cdf(x, 1, shape, lower.tail = FALSE, log.p = TRUE)
    expect_lte(max(beta_error(upper, shape * log1p(-x))), 2e-15)
    expect_lte(beta_error(beta_cdf(0.5, shape, shape), 0.5), 2e-15)
  }
  expect_lte(beta_error(beta_cdf(2^-1074, 0.5, 1), 2^-537), 2e-15)
  expect_lte(beta_error(beta_pdf(2^-1074, 2, 1, log = TRUE), -1073 * log(2)), 2e-15)
})

test_each_beta_engine("a vanishing shape keeps the small tail's digits", function() {
  # As a falls to 0 and b grows, the upper tail at x = 0.5 / b tends to a times E1(0.5).
  a <- c(1e-30, 1e-250, 1e-20, 1e-300)
  b <- 2^c(100, 700, 996, 60)
  found <- beta_cdf(0.5 / b, a, b, lower.tail = FALSE)
  expect_lte(max(beta_error(found, a * 0.55977359477616081175)), 2e-15)
})

test_each_beta_engine("log tails stay finite where R's do not", function() {
  x <- (1:9999) / 1e4
  found <- beta_cdf(x, 30.5, 1695.87, lower.tail = FALSE, log.p = TRUE)
  expect_true(all(is.finite(found)))
  expected <- beta_cdf(x, 30.5, 1695.87, lower.tail = FALSE, log.p = TRUE, backend = "reference")
  expect_lte(max(beta_error(found, expected)), 1e-10) # GSL's own error
})

test_each_beta_engine("a table agrees with the direct method", backends = NULL, function() {
  withr::local_seed(1)
  hard <- list(c(1e-6, 1e-3), c(0.01, 40), c(3e3, 5e3), c(2, 1e7), c(4e7, 9e7), c(1e15, 3e15))
  for (shapes in c(paper_shapes[c(2, 5)], hard)) {
    x <- c(runif(2e4), rbeta(2e4, shapes[1], shapes[2]))
    some <- seq(1, length(x), by = 13)
    differ <- function(f, x, ..., floor = .Machine$double.xmin) {
      direct <- f(x[some], rep(shapes[1], length(some)), shapes[2], ...)
      max(beta_error(f(x, shapes[1], shapes[2], ...)[some], direct, floor))
    }
    worst <- max(
      differ(beta_pdf, x), differ(beta_pdf, x, log = TRUE, floor = 1),
      differ(beta_cdf, x), differ(beta_cdf, x, lower.tail = FALSE, log.p = TRUE)
    )
    expect_lte(worst, 1e-14)
    p <- runif(4e4)
    expect_lte(max(differ(beta_quantile, p), differ(beta_quantile, log(p), log.p = TRUE)), 5e-14)
  }
})

test_that("a table does not miss a peak that is narrower than its nodes: cpu", {
  a <- 1e15
  b <- 2.3e15
  x <- rep(c(a / (a + b), 0.3), 1e4)
  expect_identical(beta_pdf(x, a, b, backend = "cpu")[1:2], beta_pdf(x[1:2], a, b, backend = "cpu"))
  expect_gt(beta_pdf(x[1], a, b, backend = "cpu"), 1e7)
})
