# Shards: what they cost and what they give. The case "workers" needs the package future.
source("bench/common.R")
source("bench/helper-grm.R")

lorenz <- ode_model(
  c("d/dt(x) <- 10 * (y - x)", "d/dt(y) <- x * (rho - z) - y", "d/dt(z) <- x * y - 8 / 3 * z"),
  parameters = c(rho = 28), initial = c(x = 1, y = 1, z = 1)
)
exponents <- function(sets, ...) {
  ode_lyapunov(lorenz, parameter_grid(rho = c(20, 200), n = sets), time = 100, ...)
}
simulation <- function(...) wf_simulate(wf_model(1e4, 1e-8, 1e8, 2000), seed = 1, ...)

run_cases(list(
  file = function() {
    panel <- simulate_panel(40000, 2000)
    gc()
    peak_memory(reset = TRUE)
    stem <- tempfile()
    seconds <- cpu_seconds(function() grm(panel, file = stem, backend = "cpu"))
    cat(sprintf(
      "G of 40,000 x 2,000 to a file: %.3g s of processor time, at most %.2g GB; G has %.3g GB\n",
      seconds, peak_memory() / 1e9, 8 * nrow(panel)^2 / 1e9
    ))
    unlink(paste0(stem, ".*"))
  },
  checkpoint = function() {
    exponents(8, backend = "cpu") # compiles
    calls <- list(ode_lyapunov = function(...) exponents(8192, ...), wf_simulate = simulation)
    for (name in names(calls)) {
      folder <- tempfile()
      seconds <- vapply(list(NULL, folder, folder), function(checkpoint) {
        cpu_seconds(function() calls[[name]](backend = "cpu", threads = 1, checkpoint = checkpoint))
      }, 0)
      cat(sprintf(
        "%s, processor time: %.3g s plain, %.3g s in %d kept shards, %.2g s from them\n",
        name, seconds[1], seconds[2], length(dir(folder)), seconds[3]
      ))
    }
  },
  workers = function() {
    workers <- backend_info()$threads
    future::plan("multisession", workers = workers)
    on.exit(future::plan("sequential"))
    time <- function(...) time_median(function() exponents(8192 * workers, backend = "cpu", ...))
    report(
      paste("Lyapunov exponents on", workers, "workers"), time(distribute = TRUE),
      "as many threads", time()
    )
  },
  gpu = function() {
    time <- function(...) time_median(function() exponents(2^21, ...), 1)
    report(
      "Lyapunov exponents of 2^21 sets, one card named twice", time(devices = c(0, 0)),
      "once", time(backend = "cuda")
    )
  }
))
