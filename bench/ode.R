# Rscript bench/ode.R [case]...   Times are R to R; the first call's compile time is given apart.
source("bench/common.R")
source("tests/testthat/helper-ode.R")

quietly <- function(result) suppressWarnings(result, classes = "warpbio_solver_warning")

# Builds bench/ode-peers.c as its users would, with R's compiler at -O2.
load_c_peers <- function() {
  if (!is.loaded("robertson")) {
    library <- file.path(tempdir(), "ode-peers.so")
    compiler <- sub("g++", "gcc", tail(warpbio:::jit_toolchain()$compiler, 1), fixed = TRUE)
    system2(compiler, c("-x c -O2 -fPIC -shared bench/ode-peers.c -lm -o", shQuote(library)))
    dyn.load(library)
  }
}

# Runs a case of bench/ode-peers.py, which prints its time and saves its results as doubles.
python_peer <- function(case, count) {
  file <- tempfile()
  printed <- system2("python3", c("bench/ode-peers.py", case, file), stdout = TRUE)
  list(seconds = as.numeric(tail(printed, 1)), values = readBin(file, "double", count))
}

report_errors <- function(ours, theirs, exact, relative = FALSE) {
  error <- function(x) max(abs(as.vector(x) - as.vector(exact)) / if (relative) abs(exact) else 1)
  kind <- if (relative) "relative" else "absolute"
  cat(sprintf("  largest %s error %.2g; the peer's %.2g\n", kind, error(ours), error(theirs)))
}

robertson_grid <- parameter_grid(
  k1 = c(0.004, 0.4), k2 = c(3e6, 3e8), k3 = c(1e3, 1e5),
  n = 10, type = "log"
)

final_values <- function(model, sets, time, backend, ...) {
  ode_sweep(model, sets, time, summary = "final", backend = backend, ...)$values
}

# Ours runs at the loosest tolerance, from the peer's down by factors of 2, that is as accurate.
against_diffrax <- function(case, model, sets, time, rtol, atol, relative) {
  peer <- python_peer(case, 3 * nrow(sets))
  solve <- function(scale) {
    final_values(model, sets, time, "cuda", rtol = scale * rtol, atol = scale * atol)
  }
  report(paste(case, "first call, with NVRTC"), seconds_of(function() solve(1)))
  exact <- final_values(model, sets, time, "cuda", rtol = 1e-12, atol = 1e-18)
  error <- function(x) max(abs(as.vector(x) - exact) / if (relative) abs(exact) else 1)
  scale <- 1
  while (error(solve(scale)) > error(peer$values) && scale > 1e-3) scale <- scale / 2
  work <- sprintf("%s, %g sets, rtol %.3g", case, nrow(sets), scale * rtol)
  report(work, time_median(function() solve(scale), 9), "diffrax", peer$seconds)
  report_errors(solve(scale), peer$values, exact, relative)
}

run_cases(list(
  new_model = function() {
    report("A new 10-equation model: ode_model() and ode_solve()", seconds_of(function() {
      ode_solve(network_model(10), 0:100)
    }))
    sweep <- function() ode_sweep(network_model(10), data.frame(k = 1:64), 1, backend = "cpu")
    report("A new 10-equation model: first sweep on the CPU", seconds_of(sweep))
  },
  gpu_new_model = function() {
    ode_sweep(rossler_model(), NULL, 0, method = "euler", step = 1, backend = "cuda")
    sweep <- function() ode_sweep(network_model(10), data.frame(k = 1:64), 1, backend = "cuda")
    report("A new 10-equation model: first sweep on a started GPU", seconds_of(sweep))
  },
  robertson = function() {
    load_c_peers()
    model <- robertson_model()
    ours <- function(...) final_values(model, robertson_grid, 1e5, "cpu", threads = 1, ...)
    rates <- as.matrix(as.data.frame(robertson_grid))
    theirs <- function() {
      apply(rates, 1, function(k) {
        deSolve::lsoda(
          c(1, 0, 0), c(0, 1e5), "robertson", k,
          rtol = 1e-6, atol = 1e-10, dllname = "ode-peers", initfunc = "robertson_setup"
        )[2, -1]
      })
    }
    report("Robertson grid, first call, with the compiler", seconds_of(ours))
    report("Robertson grid, 1 thread", time_median(ours, 9), "lsoda", time_median(theirs))
    report_errors(ours(), theirs(), ours(rtol = 1e-12, atol = 1e-18), relative = TRUE)
  },
  rossler = function() {
    load_c_peers()
    model <- rossler_model()
    sets <- data.frame(a = 0.15, b = 0.2, c = 10, x = -9 + 1:64 / 100)
    ours <- function() {
      ode_lyapunov(
        model, sets, 1000, 0,
        method = "euler", step = 0.001, precision = "single", backend = "cpu", threads = 1
      )$lambda1
    }
    theirs <- function() {
      vapply(sets$x, function(x) .C("rossler", 0.15, 0.2, 10, x, 1000000L, lambda = 0)$lambda, 0)
    }
    report("Rossler kernel, first call, with the compiler", seconds_of(ours))
    report("Rossler, 64e6 steps, 1 thread", time_median(ours, 9), "scalar C", time_median(theirs))
    cat(sprintf("  mean exponent %.4f; the peer's %.4f\n", mean(ours()), mean(theirs())))
  },
  gpu_paper = function() {
    model <- rossler_model()
    paper <- parameter_grid(a = c(0, 0.99), b = c(0, 0.99), c = c(0, 49.5), n = 100)
    bounded <- parameter_grid(a = c(0.05, 0.2), b = c(0.2, 0.99), c = c(3, 12), n = 100)
    ours <- function(sets, time = 5000) {
      quietly(ode_lyapunov(
        model, sets, time, 0,
        method = "euler", step = 0.001, precision = "single", backend = "cuda"
      ))$lambda1
    }
    report("The paper's sweep, first call, with NVRTC", seconds_of(function() ours(paper, 1)))
    for (case in c("paper", "bounded")) {
      peer <- python_peer(case, 1e6)
      found <- NULL
      seconds <- time_median(function() found <<- ours(get(case)), 1, 0)
      report(paste("1e6 Rossler sets x 5e6 steps:", case), seconds, "hand-written", peer$seconds)
      cat(sprintf(
        "  finite: %.1f%%, the peer's %.1f%%; median difference %.2g\n",
        100 * mean(is.finite(found)), 100 * mean(is.finite(peer$values)),
        median(abs(found - peer$values), na.rm = TRUE)
      ))
    }
  },
  gpu_lorenz = function() {
    model <- ode_model(lorenz_model()$equations, coef(lorenz_model()), c(x = 1, y = 0, z = 0))
    sets <- data.frame(rho = seq(0, 21, length.out = 1e6))
    against_diffrax("lorenz", model, sets, 1, 1e-8, 1e-8, relative = FALSE)
  },
  gpu_robertson = function() {
    sets <- data.frame(k3 = seq(1e3, 1e4, length.out = 1e5))
    against_diffrax("robertson", robertson_model(), sets, 1e5, 1e-6, 1e-10, relative = TRUE)
  }
))
