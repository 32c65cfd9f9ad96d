# Runs the installed command as a process, through a link to it, in the working folder.
command <- function(...) {
  folder <- withr::local_tempdir()
  paths <- file.path(folder, c("warpbio", "output", "errors"))
  file.symlink(system.file("exec", "warpbio", package = "warpbio"), paths[1])
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  withr::local_path(R.home("bin"))
  status <- system2(paths[1], shQuote(c(...)), stdout = paths[2], stderr = paths[3])
  list(status = status, output = readLines(paths[2]), errors = readLines(paths[3]))
}

expect_done <- function(...) {
  result <- command(..., "--backend", "cpu", "--threads", "2")
  testthat::expect_identical(result[1:2], list(status = 0L, output = character()))
  invisible(result)
}

example_file <- function(name) system.file("extdata", name, package = "warpbio")
skip_on_cran()
withr::local_dir(withr::local_tempdir())

test_that("grm writes G, or its inverse", {
  herd <- example_file("herd.bed")
  expect_done("grm", herd, "--out", "herd.grm.bin", "--method", "standardized")
  expect_close(read_grm("herd.grm.bin"), grm(herd, "standardized"), 1e-7) # single precision
  expect_done("grm", herd, "--out=herd.giv", "--inverse", "--ridge", "0.01")
  expected <- grm_inverse(grm(herd, backend = "cpu"), 0.01, backend = "cpu")
  expect_identical(read_grm("herd.giv"), expected[, ])
})

test_that("spectrum writes the expected spectrum, or a simulated one with the same axes", {
  path <- example_file("island.yaml")
  arguments <- c("spectrum", path, "--mu", "1e-8", "--sites", "1e7", "--sample=island=4,mainland=6")
  expect_done(arguments, "--out", "expected.fs")
  model <- read_demes(path, 1e-8, 1e7)
  expected <- wf_expected_sfs(model, c(island = 4, mainland = 6), method = "diffusion")
  expect_equal(as.array(read_sfs("expected.fs")), as.array(expected), tolerance = 1e-12)
  for (out in c("a.fs", "b.fs")) expect_done(arguments, "--out", out, "--simulate", "--seed", "1")
  expect_identical(readLines("a.fs"), readLines("b.fs"))
  simulated <- read_sfs("a.fs")
  expect_identical(attr(simulated, "populations"), c("island", "mainland"))
  expect_equal(sum(simulated), sum(expected), tolerance = 0.1) # thousands of Poisson counts
})

test_that("sweep writes time courses, summaries or exponents", {
  skip_without_libsbml()
  sets <- data.frame(translation.k = c(0.1, 0.15))
  writeLines(c("translation.k", "0.1", "0.15"), "sets.csv")
  sweep <- function(...) {
    expect_done("sweep", clock_path(), "--sets", "sets.csv", "--time", "20", "--out", "r.csv", ...)
    utils::read.csv("r.csv", check.names = FALSE)
  }
  expected <- ode_sweep(read_sbml(clock_path()), sets, seq(0, 20, by = 0.2), backend = "cpu")
  courses <- sweep()
  expect_identical(courses$translation.k, rep(sets$translation.k, each = 101))
  expect_each_close(courses$`[mRNA]`, expected$values[, "[mRNA]", ], 1e-12)
  highest <- sweep("--summary", "max", "--outputs", "[mRNA]")
  expect_named(highest, c("set", "translation.k", "summary", "[mRNA]", "status"))
  expect_each_close(highest$`[mRNA]`, apply(expected$values[, "[mRNA]", ], 2, max), 1e-12)
  exponents <- ode_lyapunov(read_sbml(clock_path()), sets, 20, seed = 1, backend = "cpu")
  expect_each_close(sweep("--lyapunov", "--seed", "1")$lambda1, exponents$lambda1, 1e-12)
})

test_that("help and the machine's description go to standard output", {
  expect_match(command("--help")$output, "spectrum", all = FALSE)
  for (name in c("grm", "spectrum", "sweep", "info")) {
    help <- command(name, "--help")
    expect_identical(help$status, 0L)
    expect_length(grep("^\\s*--(backend|threads)", help$output), 2)
  }
  expect_match(command("info", "--threads", "1")$output, "^Threads: +1", all = FALSE)
})

test_that("bad input gives one line, a status and no file", {
  withr::local_dir(withr::local_tempdir())
  refused <- function(status, pattern, ...) {
    result <- command(...)
    expect_identical(result[1:2], list(status = status, output = character()))
    expect_length(result$errors, 1)
    expect_match(result$errors, paste0("^warpbio: error: .*", pattern))
  }
  herd <- c("grm", example_file("herd.bed"))
  refused(2L, "must be grm, spectrum", "gmr")
  refused(2L, "--out is required", herd)
  refused(2L, "colour", herd, "--out", "g.csv", "--colour")
  refused(2L, "--ridge must be a number", herd, "--out", "g.csv", "--inverse", "--ridge", "0,01")
  refused(1L, "no such file", "grm", "absent.bed", "--out", "g.csv")
  refused(1L, "folder does not exist", herd, "--out", "absent/g.csv")
  refused(1L, "singular", herd, "--out", "g.giv", "--inverse")
  expect_length(list.files(all.files = TRUE, no.. = TRUE), 0)
})
