dadi_spectrum <- function(name) read_sfs(reference_path("wright-fisher", "spectra", name))

dadi_values <- function(name) {
  path <- reference_path("wright-fisher", "spectra", "values.json")
  jsonlite::read_json(path, simplifyVector = TRUE)[[name]]
}

# dadi's arrays are in file order, to 12 digits, with NA for masked cells.
expect_dadi_cells <- function(x, expected) {
  testthat::expect_equal(as.vector(aperm(as.array(x))), expected, tolerance = 1e-10)
}

expect_dadi_stats <- function(x, expected) {
  stats <- sfs_stats(x)
  shared <- intersect(names(stats), names(expected))
  testthat::expect_equal(stats[shared], expected[shared], tolerance = 1e-10)
}

test_that("dadi's values for YRI_CEU.fs are reproduced", {
  x <- dadi_spectrum("YRI_CEU.fs")
  values <- dadi_values("YRI_CEU.fs")
  expect_dadi_stats(x, values)
  expect_dadi_stats(sfs_marginal(x, 1), values$marginal_YRI)
  expect_dadi_stats(sfs_marginal(x, 2), values$marginal_CEU)
  expect_equal(sfs_stats(x)$pi, c(values$marginal_YRI$pi, values$marginal_CEU$pi))
  expect_dadi_cells(sfs_project(x, c(4, 3)), values$projected_4_3)
  expect_dadi_cells(sfs_fold(sfs_project(x, 4)), values$projected_4_4_then_folded)
})

test_that("dadi's values for one population are reproduced", {
  x <- dadi_spectrum("1KG_YRI_synonymous.fs")
  values <- dadi_values("1KG_YRI_synonymous.fs")
  expect_dadi_stats(x, values)
  expect_dadi_stats(sfs_fold(x), values$folded_statistics)
  expect_dadi_cells(sfs_project(x, 8), values$projected_8)
  expect_dadi_cells(sfs_fold(x), values$folded)
  neutral <- as_sfs(c(0, 1 / 1:19, 0))
  expect_equal(sfs_theta(neutral, x), values$neutral_fit$theta, tolerance = 1e-10)
  expect_equal(sfs_loglik(neutral, x), values$neutral_fit$log_likelihood, tolerance = 1e-10)
})

test_that("dadi's values for a folded and masked spectrum are reproduced", {
  x <- dadi_spectrum("1KG_YRI_CEU_folded_masked.fs")
  values <- dadi_values("1KG_YRI_CEU_folded_masked.fs")
  expect_dadi_stats(x, values)
  expect_equal(sum(x), values$sum_of_unmasked)
  expect_identical(sum(is.na(x)), values$masked_cells)
  expect_dadi_cells(sfs_project(x, c(6, 4)), values$projected_6_4)
})

test_that("the YRI_CEU model has dadi's likelihood, and is found from 30% off", {
  data <- dadi_spectrum("YRI_CEU.fs")
  values <- dadi_values("YRI_CEU.fs")$fit
  published <- unlist(values$parameters)
  # The discrete model tends to the diffusion; dadi's own two grids differ by 0.3 and 0.25%.
  expected <- wf_expected_sfs(yri_ceu_model(published, 2e4), 20)
  expect_lt(abs(sfs_loglik(expected, data) - values$finer$log_likelihood), 0.3)
  expect_each_close(sfs_theta(expected, data), values$finer$theta, 0.0025)
  fit <- yri_ceu_fit(data, published * c(1.3, 0.7), 2000)
  expect_gt(as.numeric(logLik(fit)), -1075)
})
