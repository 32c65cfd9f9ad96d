# Runs lintr on the files given, with the helpers of the tests, benchmarks and demo in view.
suppressPackageStartupMessages(library(testthat))
shared <- attach(NULL, name = "helpers")
helpers <- Sys.glob(c(
  "tests/testthat/helper-*.R", "validation/helper-*.R", "bench/common.R", "bench/helper-*.R",
  "tools/demo-*.R"
))
# Benchmarks run from the root, and tests from their own folder.
for (helper in helpers) sys.source(helper, shared, chdir = !startsWith(helper, "bench/"))

lints <- do.call(rbind, lapply(commandArgs(TRUE), function(file) as.data.frame(lintr::lint(file))))
writeLines(with(lints, sprintf("%s:%d: [%s] %s", filename, line_number, linter, message)))
quit(status = as.integer(nrow(lints) > 0))
