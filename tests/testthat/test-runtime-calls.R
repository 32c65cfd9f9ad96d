# How a running call behaves, shown on grm().

test_that("a request for a GPU that is not there fails with the reason", {
  info <- backend_info()
  skip_if(info$cuda, "there is a GPU")
  expect_error(
    grm(diag(2), backend = "cuda"), info$reason,
    fixed = TRUE, class = "warpbio_backend_error"
  )
})

test_that("a small job under \"auto\" does not start CUDA", {
  skip_on_cran()
  output <- run_in_new_process({
    G <- warpbio::grm(diag(2))
    cat(attr(G, "backend"), warpbio:::cpp_cuda_usage()$started)
  })
  expect_identical(output, "cpu FALSE")
})

test_that("forked children do not hang after the parent has used its threads", {
  skip_on_cran()
  output <- run_in_new_process({
    x <- matrix(rep_len(c(0, 1, 2, 2, 0, 1, 1), 900 * 300), 900)
    options(warpbio.backend = "cpu", warpbio.threads = 2)
    work <- function(i) warpbio::grm_inverse(warpbio::grm(x), 1)
    before_loading <- parallel::mclapply(1:2, work, mc.cores = 2)
    expected <- work()
    results <- c(before_loading, parallel::mclapply(1:2, work, mc.cores = 2))
    cat(vapply(results, identical, NA, expected))
  })
  expect_identical(output, "TRUE TRUE TRUE TRUE")
})

test_that("a forked child is told that CUDA did not survive: cuda", {
  skip_unless_available("cuda")
  grm(diag(2), backend = "cuda")
  work <- function(i) tryCatch(grm(diag(2), backend = "cuda"), error = conditionMessage)
  expect_match(parallel::mclapply(1:2, work, mc.cores = 2)[[1]], "PSOCK cluster")
})

for (backend in c("cpu", "cuda")) {
  test_that(paste("an interrupt stops a call, frees the card, and the next works:", backend), {
    skip_on_cran()
    skip_unless_available(backend)
    x <- as_genotypes(random_counts(3001, 101, missing = 0.05))[, rep(1:101, 3000)]
    model <- despite_rare(grm_model(x, count_alleles(x), "standardized", "mean", NULL, NULL, 0))
    spec <- product_spec(model, 0.05)
    settings <- compute_settings(backend)
    fractions <- numeric()
    settings$progress <- function(step, fraction) {
      fractions <<- c(fractions, fraction)
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(1)
    }
    outcome <- tryCatch(cpp_multiply(settings, panel_of(x), NULL, spec), interrupt = class)
    expect_identical(outcome[1], "interrupt")
    expect_true(length(fractions) == 1 && fractions < 1)
    expect_identical(cpp_cuda_usage()$live, 0)
    expect_close(grm(x[, 1:101], backend = backend), grm(x[, 1:101], backend = "cpu"), 1e-12)
  })
}

test_that("the core notices a pending interrupt or time limit by itself", {
  skip_on_cran()
  x <- as_genotypes(random_counts(3001, 101))[, rep(1:101, 3000)]
  limited <- function() {
    setTimeLimit(elapsed = 1, transient = TRUE)
    on.exit(setTimeLimit())
    despite_rare(grm(x, "standardized", backend = "cpu", threads = 1))
  }
  calls <- NULL
  note_calls <- function(e) calls <<- sys.calls()
  expect_error(withCallingHandlers(limited(), error = note_calls), "time limit")
  expect_true(any(vapply(calls, function(call) startsWith(deparse(call[[1]])[1], "cpp_"), NA)))
})

test_that("progress is drawn as a bar that ends with the call", {
  withr::local_options(warpbio.progress = TRUE, cli.progress_show_after = 0, cli.dynamic = FALSE)
  long_call <- function() {
    report <- compute_settings()$progress
    report("Inverting", 0.5)
    cli::cli_progress_num()
  }
  bars <- cli::cli_progress_num()
  expect_identical(suppressMessages(long_call()), bars + 1L)
  expect_identical(cli::cli_progress_num(), bars)
})
