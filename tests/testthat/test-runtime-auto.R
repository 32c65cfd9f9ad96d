cards <- list(
  h100 = list(multiprocessors = 132, cores = 128, gigahertz = 1.98, double_ratio = 2),
  t4 = list(multiprocessors = 40, cores = 64, gigahertz = 1.59, double_ratio = 32),
  rtx_4090 = list(multiprocessors = 128, cores = 128, gigahertz = 2.52, double_ratio = 64)
)

local_machine <- function(card, threads = 16, simd = "avx512", frame = parent.frame()) {
  machine <- c(list(threads = threads, simd = simd, time_limit = FALSE), cards[[card]])
  warpbio:::cpp_assume_machine(machine)
  withr::defer(warpbio:::cpp_assume_machine(NULL), frame)
}

# What "auto" prefers for a job, which is not run. The machine need not have a GPU.
preference <- function(ask) {
  suppressMessages(ask(warpbio:::compute_settings("auto")), "warpbio_backend_message")
  warpbio:::cpp_last_preference()
}

sweep_job <- function(sets, steps = 1e4, precision = "double", model = lorenz_model()) {
  outputs <- warpbio:::select_outputs(model, NULL)
  plan <- warpbio:::ode_plan(
    model, 1, outputs,
    method = "rk4", step = 1 / steps, precision = precision
  )
  task <- warpbio:::sweep_task(1, 0, outputs, sets)
  sets <- warpbio:::bind_sets(model, parameter_grid(x = c(1, 2), n = sets, type = "sobol"))
  function(settings) warpbio:::cpp_ode_backend(settings, model, plan, sets, task)
}

test_that("\"auto\" follows the card's rate in each precision, and the processor", {
  choice <- function(card, precision, ...) {
    local_machine(card, ...)
    preference(sweep_job(1e7, precision = precision))
  }
  expect_identical(choice("h100", "double"), "cuda")
  expect_identical(choice("t4", "double"), "cpu")
  expect_identical(choice("t4", "single"), "cuda")
  expect_identical(choice("t4", "double", threads = 4, simd = "avx2"), "cuda")
  expect_identical(choice("rtx_4090", "double", threads = 128), "cpu")
  expect_identical(choice("rtx_4090", "single", threads = 128), "cuda")
  expect_identical(choice("none", "single"), "cpu")
})

test_that("the card is started once the calls so far would have repaid that, alike on every run", {
  choices <- function() {
    local_machine("h100")
    vapply(1:40, function(i) preference(sweep_job(1e4)), "")
  }
  first <- choices()
  expect_identical(rle(first)$values, c("cpu", "cuda"))
  expect_identical(choices(), first)
})

test_that("a build is repaid by its own model's calls, and small jobs stay on the CPU", {
  local_machine("h100")
  expect_identical(preference(sweep_job(1e7)), "cuda")
  expect_identical(preference(sweep_job(1e4)), "cuda")
  expect_identical(preference(sweep_job(1e4, model = rossler_model())), "cpu")
  expect_identical(unique(vapply(1:50, function(i) preference(sweep_job(8)), "")), "cpu")
})

test_that("the savings of all families count towards the start", {
  product <- function(settings) grm(counts, backend = "auto")
  quantiles <- function(settings) beta_quantile(0.3, 1:2e4, 2, backend = "auto")
  counts <- random_counts(300, 3000, missing = 0.1)
  calls_until_card <- function(job) Position(function(i) preference(job) == "cuda", 1:200)
  local_machine("h100", threads = 1, simd = "portable")
  alone <- calls_until_card(quantiles)
  expect_gt(alone, 1)
  local_machine("h100", threads = 1, simd = "portable")
  calls_until_card(product)
  expect_identical(calls_until_card(quantiles), 1L)
})

test_that("\"auto\" uses the CPU and says why if the card cannot be started", {
  printed <- run_in_new_process({
    options(warpbio.device = 999)
    card <- list(multiprocessors = 132, cores = 128, gigahertz = 2, double_ratio = 2)
    warpbio:::cpp_assume_machine(c(card, threads = 1, simd = "portable", time_limit = FALSE))
    quantiles <- function(backend) warpbio::beta_quantile(0.3, 1:2e5, 2, backend = backend)
    cat(identical(quantiles("auto"), quantiles("cpu")), "\n")
  })
  expect_match(printed[1], "runs on the CPU, since the GPU cannot run it. .*GPU")
  expect_identical(printed[2], "TRUE ")
})

test_that("\"auto\" uses the CPU and says why if a job does not fit the card: cuda", {
  skip_unless_available("cuda")
  local_machine("h100", threads = 1, simd = "portable")
  withr::local_options(warpbio.gpu_memory = 100)
  sweep <- function(...) {
    ode_sweep(lorenz_model(), data.frame(x = 1:4000), 1, method = "rk4", step = 1e-5, ...)
  }
  expect_message(result <- sweep(), "on the CPU.*One set needs", class = "warpbio_backend_message")
  expect_identical(result, sweep(backend = "cpu"))
  withr::local_options(warpbio.gpu_memory = 1e5)
  model <- theophylline_model()
  objective <- function(...) pk_objective(model, theophylline_data(), 2^16, seed = 1, ...)
  expect_message(result <- objective(), "One subject needs", class = "warpbio_backend_message")
  expect_identical(result$backend, "cpu")
  expect_each_close(result$m2ll, objective(backend = "cpu")$m2ll, 1e-4)
})

test_that("short launches for a card with a display give the same result: cuda", {
  skip_unless_available("cuda")
  sweep <- function() {
    sets <- data.frame(rho = 1:20000 / 1000)
    ode_sweep(lorenz_model(), sets, 1, method = "rk4", step = 1e-5, backend = "cuda")$values
  }
  whole <- sweep()
  warpbio:::cpp_assume_machine(c(cards$t4, threads = 1, simd = "avx2", time_limit = TRUE))
  withr::defer(warpbio:::cpp_assume_machine(NULL))
  expect_identical(sweep(), whole)
})

test_that("a card that is newer than the toolkit runs a model's PTX: cuda", {
  skip_unless_available("cuda")
  warpbio:::cpp_assume_newest_architecture(75)
  withr::defer(warpbio:::cpp_assume_newest_architecture(.Machine$integer.max))
  solution <- ode_solve(robertson_model(), 1e5, backend = "cuda")
  expect_each_close(unlist(solution[-1]), robertson_final, 1e-5)
  predict <- function(backend) pk_predict(poster_model(), theophylline_data(), backend = backend)
  expect_each_close(predict("cuda")$PRED, predict("cpu")$PRED, 1e-6)
})
