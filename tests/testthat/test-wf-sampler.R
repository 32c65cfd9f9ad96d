# The sampler inverts one random word, so its whole distribution can be checked without noise: the
# words at which the draw steps up are found by bisection.
sampler_probabilities <- function(size, mean, backend) {
  reach <- ceiling(7 * sqrt(mean * (1 - mean / size)) + 14)
  k <- max(0, floor(mean) - reach):min(size, floor(mean) + reach)
  below <- rep(-1, length(k))
  above <- rep(2^32, length(k))
  for (step in 1:33) {
    middle <- pmin(pmax(floor((below + above) / 2), 0), 2^32 - 1)
    draws <- cpp_wf_binomials(compute_settings(backend), size, rep(mean, length(k)), middle)
    below[draws <= k] <- middle[draws <= k]
    above[draws > k] <- middle[draws > k]
  }
  list(k = k, sampler = diff(c(0, above)) / 2^32, exact = stats::dbinom(k, size, mean / size))
}

# Both sides of each change of method: search and series at a mean of 12, the mirror at half the
# size, the two forms of P(X > 0) at 0.125, and the shorter series from a variance of 60.
sampler_cases <- function() {
  means <- c(1e-6, 1e-3, 0.1249, 0.1251, 0.5, 1, 3, 8, 11.999, 12, 12.001, 14, 20, 50)
  means <- c(means, 59.9, 60.1, 121, 1000.3, 5e4)
  cases <- expand.grid(mean = means, size = c(1, 2, 7, 24, 25, 40, 100, 242, 1e5, 2e6, 2e9))
  cases <- cases[cases$mean <= cases$size / 2, ]
  mirrored <- cases[cases$size %in% c(25, 1e5), ]
  rbind(cases, data.frame(mean = mirrored$size - mirrored$mean, size = mirrored$size))
}

expect_binomial_sampler <- function(backend) {
  cases <- sampler_cases()
  # Each case takes 33 launches, and a sanitizer makes every launch slow.
  if (backend == "cuda" && under_sanitizer()) cases <- cases[seq(1, nrow(cases), by = 7), ]
  errors <- mapply(function(size, mean) {
    p <- sampler_probabilities(size, mean, backend)
    gap <- p$sampler - p$exact
    c(distance = sum(abs(gap)) / 2, divergence = sum(gap^2 / (p$exact + 1e-9)))
  }, cases$size, cases$mean)
  # n draws shift a chi-square statistic by n times the divergence: 0.4 for 4e7 of them.
  testthat::expect_lt(max(errors["divergence", ]), 1e-8)
  testthat::expect_lt(max(errors["distance", ]), 2e-5)
}

for (level in intersect(available_simd(), c("portable", "avx2", "avx512"))) {
  test_that(paste("drift is binomial on both sides of every change of method: cpu,", level), {
    withr::local_options(warpbio.simd = level)
    expect_binomial_sampler("cpu")
  })
}

test_that("drift is binomial on both sides of every change of method: cuda", {
  skip_unless_available("cuda")
  expect_binomial_sampler("cuda")
})

for (backend in c("cpu", "cuda")) {
  test_that(paste("draws stay in range, and lost or fixed alleles stay so:", backend), {
    skip_unless_available(backend)
    words <- c(0, 1, 2^31 - 1, 2^31, 2^32 - 2, 2^32 - 1)
    draw <- function(size, mean) {
      cpp_wf_binomials(compute_settings(backend), size, rep(mean, 6), words)
    }
    for (size in c(1L, 24L, 30L, 100000L)) {
      expect_identical(draw(size, 0), integer(6))
      expect_identical(draw(size, size), rep(size, 6))
      expect_identical(draw(size, size * (1 + 2e-16)), rep(size, 6))
      expect_true(all(findInterval(draw(size, size / 2), c(0, size + 1)) == 1))
    }
  })
}

test_that("Poisson draws fit on both sides of their change of method", {
  for (mean in c(0.01, 5, 39.9, 40, 3000)) {
    draws <- cpp_wf_poisson(rep(mean, 2e5), 1, 1)
    expect_poisson_fit(tabulate(draws + 1, 4000), 2e5 * dpois(0:3999, mean))
  }
})
