# Calls `test()` in a test of its own for each back end and each of the CPU's three kernels.
test_each_beta_engine <- function(title, test, backends = c("cuda", "hybrid")) {
  for (engine in c("portable", "avx2", "avx512", backends)) {
    testthat::test_that(paste0(title, ": ", if (!engine %in% backends) "cpu, ", engine), {
      if (engine %in% backends) {
        skip_unless_available(engine)
        withr::local_options(warpbio.backend = engine)
      } else {
        testthat::skip_if_not(engine %in% available_simd(), paste("no", engine))
        withr::local_options(warpbio.backend = "cpu", warpbio.simd = engine)
      }
      test()
    })
  }
}

# Element by element. Subnormal numbers have fewer digits, hence the floor. NaN counts as infinite.
beta_error <- function(actual, expected, floor = .Machine$double.xmin) {
  error <- ifelse(actual == expected, 0, abs(actual - expected) / pmax(abs(expected), floor))
  replace(error, is.na(error), Inf)
}

log_uniform <- function(n, low, high) exp(stats::runif(n, log(low), log(high)))

paper_shapes <- list(
  c(9.34, 11.34), c(0.1796, 1.2166), c(190.69, 1.2166), c(0.1796, 1695.87), c(190.69, 1695.87)
)

# Three ways to evaluate `f(x, shape1, shape2, ...)` for a table's rows, which take different paths.
beta_paths <- list(
  one_by_one = function(f, x, a, b, ...) mapply(f, x, a, b, MoreArgs = list(...)),
  pair_per_element = function(f, x, a, b, ...) f(x, a, b, ...),
  # Enough copies of each value make the CPU build the table around it.
  planted = function(f, x, a, b, ...) {
    copies <- 6007
    for (rows in split(seq_along(x), sprintf("%a %a", a, b))) {
      long <- f(rep(x[rows], each = copies), a[rows[1]], b[rows[1]], ...)
      x[rows] <- long[seq_along(rows) * copies]
    }
    x
  }
)

# The worst error in each row of a table with the columns of cdf.csv.
beta_cdf_errors <- function(rows, path) {
  at <- function(f, ...) path(f, rows$x, rows$shape1, rows$shape2, ...)
  pmax(
    beta_error(at(beta_pdf), rows$pdf),
    beta_error(at(beta_pdf, log = TRUE), rows$log_pdf, floor = 1),
    beta_error(at(beta_cdf), rows$lower),
    beta_error(at(beta_cdf, lower.tail = FALSE), rows$upper),
    beta_error(at(beta_cdf, log.p = TRUE), rows$log_lower),
    beta_error(at(beta_cdf, lower.tail = FALSE, log.p = TRUE), rows$log_upper)
  )
}

# The error in each row of a table with the columns of quantile.csv.
beta_quantile_errors <- function(rows, path) {
  found <- numeric(nrow(rows))
  for (i in split(seq_along(found), paste(rows$lower_tail, rows$log_p))) {
    found[i] <- path(
      beta_quantile, rows$p[i], rows$shape1[i], rows$shape2[i],
      lower.tail = rows$lower_tail[i[1]], log.p = rows$log_p[i[1]]
    )
  }
  beta_error(found, rows$x)
}

# The promised bounds, on every path.
expect_beta_accuracy <- function(cdf, quantile) {
  for (name in names(beta_paths)) {
    error <- beta_cdf_errors(cdf, beta_paths[[name]])
    bound <- ifelse(cdf$region == "paper", 2e-14, 5e-13)
    testthat::expect_lte(max(error / bound), 1, label = paste("CDF error over bound,", name))
    error <- beta_quantile_errors(quantile, beta_paths[[name]])
    bound <- ifelse(quantile$region == "tiny", 1e-10, 1e-13)
    testthat::expect_lte(max(error / bound), 1, label = paste("quantile error over bound,", name))
  }
}

# The value of `code`, and whether it warned "NaNs produced".
with_nan_warning <- function(code) {
  warned <- FALSE
  value <- withCallingHandlers(code, warpbio_nan_warning = function(w) {
    warned <<- identical(conditionMessage(w), "NaNs produced")
    invokeRestart("muffleWarning")
  })
  list(value = value, warned = warned)
}
