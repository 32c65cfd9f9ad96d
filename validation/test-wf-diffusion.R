diffusion_path <- function(file) reference_path("wright-fisher", "diffusion", file)
reference_fit <- function(name) jsonlite::read_json(diffusion_path("fits.json"))[[name]]$reference

for (backend in c("cpu", "cuda")) {
  test_that(paste("every reference spectrum is met, within its own estimate of error:", backend), {
    skip_unless_available(backend)
    for (case in jsonlite::read_json(diffusion_path("spectra.json"))) {
      model <- read_demes(diffusion_path(case$model), case$mu, case$sites, case$s, case$h)
      spectrum <- wf_expected_sfs(model, unlist(case$n), method = "diffusion", backend = backend)
      error <- spectrum_error(spectrum, read_sfs(diffusion_path(case$file)))
      expect_lte(error, 0.005, label = case$id)
      # The files keep seven digits, and the last refinement bounds their own error.
      expect_lte(error, attr(spectrum, "error") + case$refinements[[2]] + 1e-6, label = case$id)
    }
  })

  test_that(paste("isolation with migration is fitted to YRI and CEU:", backend), {
    skip_unless_available(backend)
    expected <- reference_fit("isolation_with_migration")
    fit <- isolation_fit(read_sfs(diffusion_path("1KG_YRI_CEU_synonymous.fs")), backend = backend)
    expect_each_close(c(coef(fit), fit$theta), unlist(expected$estimates), 0.01)
    expect_lt(abs(fit$loglik - expected$loglik), 0.5)
  })

  test_that(paste("Godambe's standard errors and the first step of the DFE are met:", backend), {
    skip_unless_available(backend)
    data <- read_sfs(reference_path("wright-fisher", "spectra", "1KG_YRI_synonymous.fs"))
    bootstraps <- utils::read.csv(diffusion_path("1KG_YRI_synonymous_bootstraps.csv"))
    fit <- function(data, build, ...) {
      wf_fit(
        data, build, c(nu = 1.5, age = 0.3), 0.01, 20, method = "diffusion", backend = backend, ...
      )
    }
    for (build in list(two_epoch_demes, two_epoch_generations)) {
      expected <- reference_fit("godambe")
      unfolded <- fit(data, build, misidentification = TRUE)
      expect_each_close(c(coef(unfolded), unfolded$theta), unlist(expected$estimates), 0.01)
      errors <- sqrt(diag(vcov(unfolded, bootstraps = bootstraps, backend = backend)))
      expect_each_close(errors, unlist(expected$godambe_se)[1:3], 0.03)
      folded <- fit(sfs_fold(data), build)
      expected <- reference_fit("dfe_first_step")
      expect_each_close(c(coef(folded), folded$theta), unlist(expected$estimates), 0.01)
    }
  })

  test_that(paste("the gamma DFE of YRI is met:", backend), {
    skip_unless_available(backend)
    expected <- reference_fit("dfe_second_step")
    data <- sfs_fold(read_sfs(diffusion_path("1KG_YRI_nonsynonymous.fs")))
    model <- read_demes(diffusion_path("yri_two_epochs.yaml"), 1.5e-8, 24014378)
    fit <- wf_dfe_fit(data, model, backend = backend)
    expect_each_close(coef(fit)[["mean"]], expected$estimates$mean, 0.02)
    expect_each_close(coef(fit)[["shape"]], expected$estimates$shape, 0.01)
    expect_lt(abs(fit$loglik - expected$loglik), 0.25)
    expect_each_close(as.vector(fitted(fit))[2:11], unlist(expected$fitted), 1e-3)
  })
}

test_that("the demes specification's cases are read or refused as it says", {
  folder <- withr::local_tempdir()
  utils::untar(diffusion_path("demes-spec-cases.tar.xz"), exdir = folder)
  cases <- utils::read.csv(file.path(folder, "cases.csv"))
  outcomes <- vapply(file.path(folder, cases$file), function(path) {
    tryCatch(
      {
        model <- read_demes(path, 1e-8, 1e6)
        again <- read_demes(write_demes(model, file.path(folder, "again.yaml")), 1e-8, 1e6)
        present <- model$populations[model$epochs$last_size[length(model$epochs$end), ] > 0]
        n <- stats::setNames(2, present[1])
        solved <- tryCatch(
          sum(suppressMessages(wf_expected_sfs(model, n, method = "diffusion", tolerance = 0.05))),
          warpbio_unsupported_error = function(e) 1
        )
        if (identical(again$epochs, model$epochs) && solved > 0) "read" else "wrong"
      },
      warpbio_unsupported_error = function(e) "unsupported",
      warpbio_file_error = function(e) "invalid"
    )
  }, character(1))
  expect_identical(cases$file[!cases$valid & outcomes != "invalid"], character())
  expect_identical(cases$file[cases$plain & outcomes != "read"], character())
  expect_identical(cases$file[cases$valid & outcomes %in% c("invalid", "wrong")], character())
})
