# Shapes from 1e-8 to 1e18, with values in the body, in the tails and where the methods meet.
random_beta_cases <- function(n, low = 1e-8, high = 1e18) {
  a <- log_uniform(n, low, high)
  b <- log_uniform(n, low, high)
  mean <- a / (a + b)
  deviation <- sqrt(mean) * sqrt(b / (a + b)) / sqrt(a + b + 1)
  choices <- cbind(
    mean, mean + 3 * deviation * rnorm(n), mean + 3 * deviation, runif(n),
    pmax(a, 1) / (pmax(a, 1) + pmax(b, 1)), log_uniform(n, 1e-300, 1), 1 - log_uniform(n, 1e-15, 1)
  )
  cases <- data.frame(x = choices[cbind(seq_len(n), sample(7, n, TRUE))], a = a, b = b)
  cases[cases$x > 1e-300 & cases$x < 1, ]
}

test_each_beta_engine("tails sum to one and their logs are finite", function() {
  withr::local_seed(1)
  cases <- rbind(random_beta_cases(2e4), random_beta_cases(2e4, 1e-300, 1e300))
  at <- function(f, ...) f(cases$x, cases$a, cases$b, ...)
  expect_lte(max(abs(at(beta_cdf) + at(beta_cdf, lower.tail = FALSE) - 1)), 1e-15)
  logs <- c(at(beta_cdf, log.p = TRUE), at(beta_cdf, lower.tail = FALSE, log.p = TRUE))
  expect_true(all(is.finite(logs) & logs <= 0))
  expect_true(all(is.finite(at(beta_pdf, log = TRUE))))
})

test_each_beta_engine("exchanging the shapes mirrors the tails", function() {
  withr::local_seed(2)
  cases <- random_beta_cases(2e4)
  y <- 1 - cases$x
  upper <- beta_cdf(1 - y, cases$a, cases$b, lower.tail = FALSE)
  expect_lte(max(beta_error(beta_cdf(y, cases$b, cases$a), upper)), 1e-14)
})

test_each_beta_engine("the CDF is monotone, also where its methods meet", function() {
  withr::local_seed(3)
  cases <- random_beta_cases(3e3)
  x <- outer(cases$x, 1 + (-4:4) * 2^-52)
  p <- beta_cdf(x, cases$a, cases$b)
  expect_true(all(p[, -1] >= p[, -9] * (1 - 1e-14) - 1e-320))
  for (shapes in paper_shapes) {
    p <- beta_cdf(sort(runif(1e5)), shapes[1], shapes[2])
    expect_true(all(p >= 0 & p <= 1 & p >= cummax(p) * (1 - 1e-14)))
  }
})

test_each_beta_engine("quantiles round-trip", function() {
  withr::local_seed(4)
  n <- 6e3
  a <- c(log_uniform(n / 2, 1e-8, 1e18), log_uniform(n / 2, 1e-100, 1e100))
  b <- c(log_uniform(n / 2, 1e-8, 1e18), log_uniform(n / 2, 1e-100, 1e100))
  log_p <- -ifelse(runif(n) < 0.5, rexp(n), log_uniform(n, 1e-200, 1e20))
  for (lower in c(TRUE, FALSE)) {
    x <- beta_quantile(log_p, a, b, lower.tail = lower, log.p = TRUE)
    # The true quantile lies within 1e-13 of x, give or take the error of the CDF.
    ends <- cbind(x * (1 - 1e-13) - 1e-320, x * (1 + 1e-13) + 1e-320)
    reached <- beta_cdf(if (lower) ends else ends[, 2:1], a, b, lower.tail = lower, log.p = TRUE)
    expect_true(all(reached[, 1] <= log_p * (1 - 1e-14) & reached[, 2] >= log_p * (1 + 1e-14)))
  }
})

test_that("results do not depend on the number of threads: cpu", {
  withr::local_seed(5)
  x <- runif(1e5 + 3)
  for (f in c(beta_pdf, beta_cdf, beta_quantile)) {
    for (a in list(190.69, log_uniform(1009, 0.1, 1e4))) {
      on <- function(threads) f(x, a, 1695.87, backend = "cpu", threads = threads)
      expect_identical(on(2), on(1))
    }
  }
})

test_that("arguments that repeat give the very values that they give alone", {
  withr::local_seed(1)
  distinct <- expand.grid(x = c(0.3, 0.5, 1, NA, NaN), a = c(1:40, -1), b = 1:30)
  rows <- sample(nrow(distinct), 1e5, TRUE)
  for (f in list(beta_pdf, beta_cdf, beta_quantile)) {
    call <- function(i, threads) {
      expect_warning(
        values <- with(distinct[i, ], f(x, a, b, backend = "cpu", threads = threads)),
        class = "warpbio_nan_warning"
      )
      values
    }
    alone <- call(TRUE, 1)[rows]
    for (threads in 1:2) expect_identical(call(rows, threads), alone)
  }
})
