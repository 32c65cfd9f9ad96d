beta_twins <- list(c(beta_pdf, dbeta), c(beta_cdf, pbeta), c(beta_quantile, qbeta))

for (backend in c("reference", "cpu", "cuda", "hybrid")) {
  test_that(paste("recycling, types and attributes are R's:", backend), {
    skip_unless_available(backend)
    grid <- matrix(1:6 / 7, 2, dimnames = list(c("a", "b"), NULL))
    calls <- list(
      list(c(u = 0.1, v = 0.7), 2, 3), list(0.3, c(u = 1, v = 2), c(s = 3, t = 4)),
      list(grid, 1:2, 3L), list(c(u = 0.2, v = 0.4), 2, grid), list(c(0.1, 0.6), 1:3, 1:7 / 2),
      list(0.3, TRUE, c(2L, NA)), list(NA, 2, 3), list(ts(1:4 / 5, start = 2000), 2, 3),
      list(numeric(), 1:3, 2), list(grid, numeric(), 2),
      list(1:1201 / 1202, 1:7, 1:601 / 10)
    )
    for (twins in beta_twins) {
      for (arguments in calls) {
        found <- do.call(twins[[1]], c(arguments, backend = backend))
        expect_equal(found, do.call(twins[[2]], arguments), tolerance = 1e-12)
      }
    }
  })

  test_that(paste("NA and NaN pass through, and invalid arguments warn:", backend), {
    skip_unless_available(backend)
    withr::local_options(warpbio.backend = backend)
    for (twins in beta_twins) {
      found <- expect_silent(twins[[1]](c(NA, NaN, NaN, 0.5), c(2, -1, NA, NaN), 3))
      expect_true(all(is.na(found)))
      expect_identical(is.nan(found), c(FALSE, TRUE, FALSE, TRUE))
      expect_warning(found <- twins[[1]](0.5, c(2, -1, -2), 3), "^NaNs produced$")
      expect_identical(is.nan(found), c(FALSE, TRUE, TRUE))
    }
    expect_true(with_nan_warning(beta_quantile(1.5, 2, 3))$warned)
    expect_true(with_nan_warning(beta_quantile(0.5, 2, 3, log.p = TRUE))$warned)
  })

  test_that(paste("the ends of the support and point masses are R's:", backend), {
    skip_unless_available(backend)
    withr::local_options(warpbio.backend = backend)
    density <- beta_pdf(c(-1, 0, 0, 0, 1, 2), c(1, 0.5, 1, 2, 3, 1), 1)
    expect_identical(density, c(0, Inf, 1, 0, 3, 0))
    expect_identical(beta_cdf(c(-Inf, 0, 1, Inf), 2, 3), c(0, 0, 1, 1))
    expect_identical(beta_cdf(0.4, c(0, 0, 2, Inf, 2), c(0, 2, 0, Inf, Inf)), c(0.5, 1, 0, 0, 1))
    expect_identical(beta_quantile(c(-Inf, 0), 2, 3, lower.tail = FALSE, log.p = TRUE), c(1, 0))
    masses <- beta_quantile(0.3, c(0, Inf, Inf, 1e308), c(2, 2, Inf, 1e308))
    expect_identical(masses, c(0, 1, 0.5, 0.5))
  })
}

test_each_beta_engine("special values keep their places in a long vector", function() {
  withr::local_seed(1)
  special <- c(NA, NaN, -Inf, -0.25, 0, 1, 1.25, Inf)
  places <- c(1, 512, 513, 9001, 20000, 30011, 50000, 50003)
  x <- replace(runif(50003), places, special)
  for (twins in beta_twins) {
    found <- with_nan_warning(twins[[1]](x, 2.5, 4))
    expected <- suppressWarnings(twins[[2]](x, 2.5, 4))
    expect_equal(found$value, expected, tolerance = 1e-13)
    expect_identical(is.nan(found$value), is.nan(expected))
    expect_identical(found$warned, identical(twins[[2]], qbeta))
  }
})

test_that("bad arguments are named", {
  rejects <- function(code, text) expect_error(code, text, class = "warpbio_input_error")
  rejects(beta_pdf("0.5", 1, 2), "`x` must be numeric")
  rejects(beta_cdf(NULL, 1, 2), "`q` must be numeric")
  rejects(beta_quantile(list(0.5), 1, 2), "`p` must be numeric")
  rejects(beta_cdf(0.5, factor(1), 2), "`shape1` must be numeric")
  rejects(beta_cdf(0.5, 1, 2i), "`shape2` must be numeric")
  rejects(beta_pdf(0.5, 1, 2, log = NA), "`log` must be TRUE or FALSE")
  rejects(beta_cdf(0.5, 1, 2, lower.tail = c(TRUE, FALSE)), "`lower.tail` must be TRUE or FALSE")
  rejects(beta_quantile(0.5, 1, 2, log.p = "yes"), "`log.p` must be TRUE or FALSE")
  rejects(beta_cdf(0.5, 1, 2, backend = "gpu"), "`backend` must be .* or \"hybrid\"")
  expect_identical(beta_cdf(0.3, 2, 3, 0, 1), beta_cdf(0.3, 2, 3, FALSE, TRUE))
})

test_that("a result that does not fit is an error", {
  withr::local_options(warpbio.host_memory = 1e4)
  expect_error(beta_cdf(numeric(1e4), 2, 3), "The result needs", class = "warpbio_memory_error")
})

test_that("a GPU that is not there is an error, not a fallback", {
  skip_if(backend_info()$cuda, "there is a GPU")
  for (backend in c("cuda", "hybrid")) {
    expect_error(beta_cdf(0.5, 2, 3, backend = backend), class = "warpbio_backend_error")
  }
})

test_that("cheap calls do not start CUDA: auto", {
  printed <- run_in_new_process({
    short <- warpbio::beta_quantile(1:10 / 11, 2, 3)
    long <- warpbio::beta_cdf(stats::runif(1e6), 2, 3)
    cat(warpbio:::cpp_cuda_usage()$started)
  })
  expect_identical(printed, "FALSE")
})

for (backend in c("cuda", "hybrid")) {
  test_that(paste("any length passes through little device memory:", backend), {
    skip_unless_available(backend)
    withr::local_seed(1)
    x <- runif(300007)
    varied <- log_uniform(length(x), 0.1, 1e4)
    for (shapes in list(list(2.5, 4), list(2.5, 1:101), list(varied, 1:101))) {
      expected <- beta_cdf(x, shapes[[1]], shapes[[2]], backend = "cpu")
      cpp_cuda_usage()
      found <- withr::with_options(
        list(warpbio.gpu_memory = 1e5),
        beta_cdf(x, shapes[[1]], shapes[[2]], backend = backend)
      )
      expect_lte(max(beta_error(found, expected)), 1e-14)
      usage <- cpp_cuda_usage()
      expect_true(usage$live == 0 && usage$peak > 5e4 && usage$peak <= 1e5)
    }
    withr::local_options(warpbio.gpu_memory = 8)
    expect_error(beta_cdf(x, 2, 3, backend = backend), class = "warpbio_memory_error")
  })

  test_that(paste("more values than the staging ring holds come back in place:", backend), {
    skip_unless_available(backend)
    withr::local_seed(2)
    x <- runif(7e6 + 1)
    found <- expect_silent(beta_cdf(x, 1:7, 1:11, backend = backend))
    expect_lte(max(abs(found / beta_cdf(x, 1:7, 1:11, backend = "cpu") - 1)), 1e-14)
    expect_warning(found <- beta_quantile(replace(x, 5, 2), 2, 1, backend = backend), "NaNs")
    expect_lte(max(abs(found[-5] / sqrt(x[-5]) - 1)), 1e-14)
  })
}
