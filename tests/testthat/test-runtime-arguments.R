test_that("no function takes `...` and never looks at it", {
  functions <- Filter(is.function, as.list(asNamespace("warpbio")))
  ignores_dots <- function(f) {
    "..." %in% names(formals(f)) && !any(grepl("^([.]{3}|nargs$|NextMethod$)", all.names(body(f))))
  }
  expect_identical(names(Filter(ignores_dots, functions)), character())
})

test_that("an argument that a method does not know is named in a warning", {
  unused <- function(code, name) expect_warning(code, name, class = "warpbio_unused_warning")
  genotypes <- read_genotypes(tiny_path("tiny.bed"))
  fit <- suppressMessages(gblup(y ~ 1, tiny_path("pheno.csv"), genotypes, variances = c(1, 1)))
  unused(predict(fit, genotypes = genotypes[1:3, ]), "`genotypes`")
  unused(predict(fit, data = genotypes[1:3, ]), "`data`")
  unused(snp_effects(fit, min_maf = 0.2), "`min_maf`")
  unused(summary(genotypes, 3, level = 1), "one without a name and `level`")
  withr::local_pdf(NULL)
  unused(plot(as_sfs(c(0, 5, 2, 0)), colour = "red"), "`colour`")
  unused(grm_plot(grm(genotypes), main = "G", title = "G"), ": `title`")
  expect_silent(data.frame(parameter_grid(k = 1:2)))
})

test_that("a decimal comma in printed numbers does not disturb messages", {
  withr::local_options(OutDec = ",")
  expect_identical(expect_silent(counted(1200, "animal")), "1,200 animals")
  expect_output(print(as_sfs(c(0, 1200.5, 0))), "1,200.5 sites")
})
