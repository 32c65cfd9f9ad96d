test_each_beta_engine("the reference tables are met on every path", function() {
  expect_beta_accuracy(
    read.csv(reference_path("beta", "cdf.csv")), read.csv(reference_path("beta", "quantile.csv"))
  )
}, backends = "cuda")

test_each_beta_engine("edge cases and their warnings are R's", function() {
  edges <- read.csv(reference_path("beta", "edge.csv"))
  one_row <- function(fun, x, shape1, shape2, lower_tail, log, ...) {
    with_nan_warning(switch(fun,
      dbeta = beta_pdf(x, shape1, shape2, log),
      pbeta = beta_cdf(x, shape1, shape2, lower_tail, log),
      qbeta = beta_quantile(x, shape1, shape2, lower_tail, log)
    ))
  }
  results <- .mapply(one_row, edges, NULL)
  found <- vapply(results, `[[`, numeric(1), "value")
  expect_identical(vapply(results, `[[`, logical(1), "warned"), edges$warns)
  expect_identical(is.na(found), is.na(edges$value))
  expect_identical(is.nan(found), is.nan(edges$value))
  # The table holds R's results, with their rounding errors.
  known <- !is.na(edges$value)
  expect_lte(max(beta_error(found[known], edges$value[known], floor = 1)), 1e-14)
}, backends = c("reference", "cuda"))
