local_plan <- function(strategy, ..., frame = parent.frame()) {
  testthat::skip_if_not_installed("future")
  withr::local_envvar(R_TESTS = "")
  future::plan(strategy, ...)
  withr::defer(future::plan("sequential"), frame)
}

# Replaces one of the package's functions in this process for the rest of the test.
local_replacement <- function(name, value, frame = parent.frame()) {
  before <- utils::getFromNamespace(name, "warpbio")
  utils::assignInNamespace(name, value, "warpbio")
  withr::defer(utils::assignInNamespace(name, before, "warpbio"), frame)
  invisible(before)
}

shard_files <- function(folder) list.files(folder, "[.]shard$", full.names = TRUE)

file_bytes <- function(path) readBin(path, "raw", file.size(path))

resumed <- function(code) suppressMessages(code, "warpbio_checkpoint_message")

# The values of shards that call `f`, under the given arguments of check_scaling().
probe_shards <- function(f, shards, distribute = FALSE, devices = NULL, threads = NULL) {
  environment(f) <- asNamespace("warpbio")
  settings <- warpbio:::compute_settings(NULL, threads)
  scaling <- warpbio:::check_scaling(settings, distribute, devices, NULL)
  job <- warpbio:::open_job(scaling, "probe", list(), list(backend = "cpu", shards = shards))
  warpbio:::gather_shards(job, "do.call", function(i) list(f, list(i)))
}

selection_fit <- function(build = function(s) wf_model(100, 1e-8, 1e8, 0, s = s), ...) {
  data <- wf_sfs(wf_simulate(build(-0.01), seed = 1, backend = "cpu"), 10, draw = TRUE, seed = 2)
  wf_fit(data, build, c(s = -0.005), lower = -0.1, upper = -1e-5, ...)
}

small_pk_fit <- function() {
  model <- pk_test_model(
    "tcl <- 1; tv <- 3.4; b <- 0.15; eta.cl ~ 0.1",
    "cl <- exp(tcl + eta.cl); v <- exp(tv); linCmt() ~ prop(b)"
  )
  design <- data.frame(ID = 1, TIME = c(0, 1, 4, 12, 24), AMT = c(100, 0, 0, 0, 0))
  data <- pk_simulate(model, design, subjects = 12, seed = 1, doses = TRUE, backend = "cpu")
  pk_fit(model, data, samples = 128, seed = 1, backend = "cpu")
}

# One call of each function that scales out, waiting for its last arguments.
scaled_calls <- function() {
  lorenz <- lorenz_model()
  sobol <- parameter_grid(rho = c(5, 30), sigma = c(8, 12), n = 53, type = "sobol")
  counts <- random_counts(67, 1031, missing = 0.03)
  populations <- admixture_model(2e7, s = -0.01)
  spectrum_fit <- selection_fit()
  drug_fit <- small_pk_fit()
  list(
    ode_sweep = function(...) ode_sweep(lorenz, sobol, 0:3, compile = FALSE, ...),
    ode_lyapunov = function(...) {
      ode_lyapunov(lorenz, data.frame(rho = 21:31), 5, exponents = 2, compile = FALSE, ...)
    },
    wf_simulate = function(...) wf_simulate(populations, sample_at = c(0, 12), seed = 7, ...),
    confint = function(...) confint(spectrum_fit, replicates = 7, seed = 7, ...),
    pk_bootstrap = function(...) pk_bootstrap(drug_fit, 5, samples = 128, seed = 7, ...),
    grm = function(...) grm(counts, missing = "pairwise", ...)
  )
}
