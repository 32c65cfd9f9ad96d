# Runs only the GPU tests of a file, whose names end in "cuda" or "hybrid", and prints a line as
# each ends. A second argument is a further pattern for their names. With no arguments, lists the
# files of tests/testthat that have such tests.
Sys.setenv(NOT_CRAN = "true", TESTTHAT = "true", TESTTHAT_EDITION = "3")
arguments <- commandArgs(TRUE)
uses_gpu <- function(name) grepl("(cuda|hybrid)$", name) && grepl(c(arguments[-1], "")[1], name)

# Helpers call it by its full name, so it is replaced in testthat itself.
replace_test_that <- function(f) utils::assignInNamespace("test_that", f, "testthat")

if (length(arguments) == 0) {
  found <- FALSE
  replace_test_that(function(desc, code) found <<- found || uses_gpu(desc))
  library(testthat)
  helpers <- new.env(parent = asNamespace("warpbio"))
  setwd("tests/testthat")
  for (file in Sys.glob(c("helper-*.R", "test-*.R"))) {
    found <- FALSE
    source(file, local = helpers)
    if (found) writeLines(file.path("tests/testthat", file))
  }
  quit()
}

any_test_that <- testthat::test_that
replace_test_that(function(desc, code) {
  if (uses_gpu(desc)) {
    test <- as.call(list(any_test_that, desc, substitute(code)))
    frame <- parent.frame()
    cat(sprintf("ran in %.1f s: %s\n", system.time(eval(test, frame), FALSE)[["elapsed"]], desc))
  }
})
results <- as.data.frame(testthat::test_file(
  arguments[1],
  package = "warpbio", load_package = "installed", reporter = testthat::CheckReporter$new()
))
failed <- results$failed > 0 | results$error | results$warning > 0
skipped <- results$skipped & !failed
cat(sprintf(
  "%d passed, %d failed, %d skipped\n", sum(!failed & !skipped), sum(failed), sum(skipped)
))
quit(status = as.integer(any(failed)))
