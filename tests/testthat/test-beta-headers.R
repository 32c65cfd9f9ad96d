# What the programs in beta/ compute.
consumer_values <- c(
  beta_pdf(0.4, 30.5, 1695.87), beta_cdf(0.4, 30.5, 1695.87, FALSE, TRUE),
  beta_quantile(0.4, 30.5, 1695.87)
)

expect_command <- function(command, ...) {
  output <- suppressWarnings(system2(command, shQuote(c(...)), stdout = TRUE, stderr = TRUE))
  testthat::expect(is.null(attr(output, "status")), paste(output, collapse = "\n"))
  output
}

test_that("a package gets the scalar functions through LinkingTo", {
  skip_on_cran()
  skip_if(!nzchar(Sys.which("make")), "no build tools")
  package <- file.path(withr::local_tempdir(), "consumer")
  library <- withr::local_tempdir()
  dir.create(file.path(package, "src"), recursive = TRUE)
  file.copy(test_path("beta", "consumer.cpp"), file.path(package, "src"))
  file.create(file.path(package, "NAMESPACE"))
  writeLines("CXX_STD = CXX17", file.path(package, "src", "Makevars"))
  writeLines(
    c("Package: consumer", "Version: 1.0", "LinkingTo: warpbio"), file.path(package, "DESCRIPTION")
  )
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  expect_command(file.path(R.home("bin"), "R"), "CMD", "INSTALL", "-l", library, package)

  built <- file.path(library, "consumer", "libs", paste0("consumer", .Platform$dynlib.ext))
  consume <- getNativeSymbolInfo("consume", dyn.load(built))
  withr::defer(dyn.unload(built))
  found <- .C(consume, 0.4, 30.5, 1695.87, result = numeric(3))$result
  expect_lte(max(beta_error(found, consumer_values)), 2e-15)
})

test_that("device code gets the scalar functions: cuda", {
  skip_on_cran()
  nvcc <- Sys.which(c("nvcc", "/usr/local/cuda/bin/nvcc"))
  skip_if(!backend_info()$cuda_built || !any(nzchar(nvcc)), "no nvcc")
  program <- withr::local_tempfile()
  expect_command(
    nvcc[nzchar(nvcc)][1], "-std=c++17", "-I", system.file("include", package = "warpbio"),
    paste0("-arch=sm_", backend_info()$cuda_architectures[1]),
    test_path("beta", "consumer.cu"), "-o", program
  )
  skip_unless_available("cuda")
  expect_lte(max(beta_error(as.numeric(expect_command(program)), consumer_values)), 2e-15)
})
