withr::local_envvar(R_TESTS = "")

is_running <- function(pid) {
  status <- suppressWarnings(try(readLines(sprintf("/proc/%d/stat", pid)), silent = TRUE))
  !inherits(status, "try-error") && !grepl("[)] [ZX]", status[1])
}

test_that("workers give the result of one process", {
  local_plan("multisession", workers = 2)
  # Far less than any shard's data.
  withr::local_options(future.globals.maxSize = 1000)
  calls <- scaled_calls()
  withr::local_seed(1)
  state <- .Random.seed
  for (call in calls) {
    expect_identical(call(backend = "cpu", distribute = TRUE), call(backend = "cpu"))
  }
  expect_identical(.Random.seed, state)

  paths <- calls$grm(backend = "cpu", file = withr::local_tempfile(), distribute = TRUE)
  expected <- calls$grm(backend = "cpu", file = withr::local_tempfile())
  expect_identical(lapply(paths, file_bytes), lapply(expected, file_bytes))
  unlink(c(paths, expected))

  # `build` needs a variable and a function of the workspace, and the attached package.
  eval(quote({
    scale_test_size <- 100
    scale_test_model <- function(s) wf_model(scale_test_size, 1e-8, 1e8, 0, s = s)
  }), globalenv())
  withr::defer(rm("scale_test_size", "scale_test_model", envir = globalenv()))
  fit <- selection_fit(eval(quote(function(s) scale_test_model(s)), globalenv()))
  expect_identical(
    withr::with_seed(2, confint(fit, replicates = 3, distribute = TRUE)),
    withr::with_seed(2, confint(fit, replicates = 3))
  )
})

test_that("workers get the options and a share of the cores, and their conditions come back", {
  local_plan("multisession", workers = 2)
  withr::local_options(warpbio.simd = "portable", warpbio.gpu_memory = 1e9)
  look <- function(i) c(compute_settings(), pid = Sys.getpid())
  seen <- probe_shards(look, 4, distribute = TRUE)
  expect_length(setdiff(vapply(seen, `[[`, 0, "pid"), Sys.getpid()), 2)
  expect_equal(
    seen[[4]][c("backend", "threads", "simd", "gpu_memory")],
    list(
      backend = "cpu", threads = max(1, backend_info()$threads %/% 2), simd = "portable",
      gpu_memory = 1e9
    )
  )
  expect_equal(probe_shards(look, 1, distribute = TRUE, threads = 3)[[1]]$threads, 3)
  expect_null(future::value(future::future(getOption("warpbio.simd"))))

  warns <- function(i) warn("solver", "in every shard")
  expect_identical(capture_warnings(probe_shards(warns, 4, distribute = TRUE)), "in every shard")
  fails <- function(i) if (i == 2) abort("memory", "no room") else i
  expect_error(probe_shards(fails, 4, TRUE), "On a worker: no room", class = "warpbio_memory_error")
  expect_error(probe_shards(look, 4, TRUE, devices = 0:2), "only 2 workers")

  local_replacement("own_version", function() "99.0")
  expect_error(
    probe_shards(look, 1, distribute = TRUE), "has warpbio [0-9.]+, but this session has 99.0",
    class = "warpbio_worker_error"
  )
})

test_that("a worker killed halfway costs only its shard", {
  local_plan("multisession", workers = 2)
  withr::local_options(warpbio.shards = 12)
  folder <- withr::local_tempdir()
  killed <- withr::local_tempfile()
  entry <- worker_entry()
  doomed <- portable_function(function(order) {
    if (length(dir(folder)) >= 5 && dir.create(killed, FALSE)) tools::pskill(Sys.getpid(), 9)
    entry(order)
  })
  local_replacement("worker_entry", function() doomed)
  model <- wf_model(200, 1e-8, 1e9, 200)
  simulate <- function(...) wf_simulate(model, seed = 1, backend = "cpu", ...)
  expect_error(
    simulate(distribute = TRUE, checkpoint = folder), "A worker was lost.*will go on from",
    class = "warpbio_worker_error"
  )
  kept <- shard_files(folder)
  expect_true(length(kept) %in% 5:11)

  future::plan("sequential")
  future::plan("multisession", workers = 2)
  expect_message(
    result <- simulate(distribute = TRUE, checkpoint = folder), paste("Took", length(kept), "of 12")
  )
  expect_identical(result, simulate())
})

test_that("a worker that dies inside a shard is noticed, and another plan finishes the job", {
  folder <- withr::local_tempdir()
  home <- Sys.getpid()
  armed <- TRUE
  fit <- selection_fit(function(s) {
    if (armed && Sys.getpid() != home && length(dir(folder)) >= 3) tools::pskill(Sys.getpid(), 9)
    wf_model(100, 1e-8, 1e8, 0, s = s)
  })
  intervals <- function(...) confint(fit, replicates = 8, seed = 1, ...)
  # Exact spectra use no GPU, so `devices` merely starts processes.
  expect_error(intervals(devices = c(0, 0), checkpoint = folder), class = "warpbio_worker_error")
  expect_true(length(shard_files(folder)) %in% 3:7)
  armed <- FALSE
  local_plan("sequential")
  expect_identical(resumed(intervals(distribute = TRUE, checkpoint = folder)), intervals())
})

test_that("forked workers stay on the CPU", {
  skip_if_not_installed("future")
  skip_if_not(future::supportsMulticore(), "no forking here")
  local_plan("multicore", workers = 2)
  simulate <- function(...) wf_simulate(wf_model(100, 1e-8, 1e8, 20), seed = 1, ...)
  expect_identical(simulate(distribute = TRUE), simulate(backend = "cpu"))
  expect_error(
    simulate(backend = "cuda", distribute = TRUE), "does not survive a fork",
    class = "warpbio_backend_error"
  )
})

test_that("only `distribute` needs future, and each device gets a process", {
  local_replacement("has_future", function() FALSE)
  look <- function(i) c(compute_settings()$device, Sys.getpid())
  expect_error(probe_shards(look, 1, TRUE), "needs the package future", class = "warpbio_error")
  seen <- unique(probe_shards(look, 6, devices = c(3, 1)))
  expect_identical(vapply(seen, `[`, 0, 1), c(3, 1))
  expect_length(setdiff(vapply(seen, `[`, 0, 2), Sys.getpid()), 2)
  expect_identical(probe_shards(look, 1, devices = 2)[[1]], c(2, Sys.getpid()))
})

test_that("an interrupt stops the processes of `devices`", {
  skip_on_os(c("windows", "mac"))
  folder <- withr::local_tempdir()
  withr::local_options(warpbio.test = list(folder = folder, home = Sys.getpid()))
  wait <- function(i) {
    test <- getOption("warpbio.test")
    file.create(file.path(test$folder, Sys.getpid()))
    while (length(dir(test$folder)) < 2) Sys.sleep(0.01)
    if (i == 1) tools::pskill(test$home, tools::SIGINT)
    Sys.sleep(600)
  }
  outcome <- tryCatch(probe_shards(wait, 2, devices = 0:1), interrupt = function(e) "stopped")
  expect_identical(outcome, "stopped")
  running <- function() any(vapply(as.integer(dir(folder)), is_running, NA))
  for (attempt in 1:200) if (running()) Sys.sleep(0.05)
  expect_false(running())
})

test_that("a function travels with what it names, and nothing else", {
  make <- function(offset, unused, ...) {
    ballast <- numeric(1e5)
    steps <- list(down = function(n) if (n == 0) offset else steps$down(n - 1))
    function(n, spline = stats::splinefun(1:3, 1:3)) steps$down(n) + spline(2) + sum(...)
  }
  f <- utils::removeSource(make(10, , 1, 2))
  expect_identical(f(3), 15)
  moved <- portable_function(f)
  expect_identical(unserialize(serialize(moved, NULL))(3), 15)
  expect_false(exists("ballast", environment(moved)))
})

test_that("`devices` without a GPU gives the reason", {
  skip_if(backend_info()$cuda, "there is a GPU")
  expect_error(
    wf_simulate(wf_model(100, 1e-8, 1e8, 20), devices = c(0, 0)), "No GPU can be used",
    class = "warpbio_backend_error"
  )
})
