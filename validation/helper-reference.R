# A path under the folder that WARPBIO_REFERENCE names. Skips the test if it is not there.
reference_path <- function(...) {
  root <- Sys.getenv("WARPBIO_REFERENCE")
  testthat::skip_if(!nzchar(root), "WARPBIO_REFERENCE is not set")
  path <- file.path(root, ...)
  testthat::skip_if_not(all(file.exists(path)), paste("no reference data at", file.path(...)[1]))
  path
}

for (helper in Sys.glob("../tests/testthat/helper-*.R")) source(helper, local = TRUE)
