rate_grid <- parameter_grid(
  k1 = c(0.004, 0.4), k2 = c(3e6, 3e8), k3 = c(1e3, 1e5),
  n = c(7, 5, 3), type = "log"
)

for (engine in setdiff(names(ode_engines), "reference")) {
  sweep <- function(...) on_engine(engine, ode_sweep, robertson_model(), ...)

  test_that(paste("a sweep matches the reference:", engine), {
    times <- c(0, 10^(-2:5))
    result <- sweep(rate_grid, times, rtol = 1e-9, atol = 1e-14)
    expected <- ode_sweep(
      robertson_model(), rate_grid, times,
      rtol = 1e-11, atol = 1e-16, backend = "reference"
    )
    expect_identical(dim(result$values), c(9L, 3L, 105L))
    expect_identical(result$backend, ode_engines[[engine]]$backend)
    expect_true(all(result$status == "ok"))
    expect_each_close(result$values, expected$values, 1e-7, absolute = 1e-13) # ten times `atol`
  })

  test_that(paste("a set's bits do not depend on its neighbours or the threads:", engine), {
    sets <- as.data.frame(rate_grid)
    times <- c(0, 1, 1e5)
    whole <- sweep(rate_grid, times, threads = 1)$values
    picked <- c(105:60, 3, 3)
    expect_identical(sweep(sets[picked, ], times, threads = 2)$values, whole[, , picked])
    withr::local_options(warpbio.gpu_memory = 8000)
    expect_identical(sweep(rate_grid, times)$values, whole)
  })

  test_that(paste("summaries equal those of the full result:", engine), {
    times <- 10^seq(-4, 2, length.out = 13)
    full <- sweep(rate_grid, times, start = 0)$values
    reduced <- sweep(rate_grid, times, start = 0, summary = c("max", "final", "mean", "min"))$values
    expect_identical(reduced["final", , ], full[13, , ])
    expect_identical(reduced["min", , ], apply(full, 2:3, min))
    expect_identical(reduced["max", , ], apply(full, 2:3, max))
    expect_equal(reduced["mean", , ], colMeans(full), tolerance = 1e-14)
    final <- sweep(rate_grid, times, start = 0, summary = "final")$values
    expect_identical(final[1, , ], full[13, , ])
  })
}

for (engine in names(ode_engines)) {
  test_that(paste("a set that fails costs only itself:", engine), {
    sets <- data.frame(k1 = c(0.04, NA, 0.04, Inf, 0.04), k2 = c(3e7, 3e7, -3e7, 3e7, 3e7))
    expect_warning(
      result <- on_engine(engine, ode_sweep, robertson_model(), sets, c(0, 1e5), max_steps = 2e4),
      "3 of 5 sets failed",
      class = "warpbio_solver_warning"
    )
    expect_identical(result$status == "ok", c(TRUE, FALSE, FALSE, FALSE, TRUE))
    expect_identical(as.character(result$status[c(2, 4)]), c("missing input", "not finite"))
    expect_identical(as.vector(result$values[, , 2:4]), rep(NA_real_, 18))
    expect_each_close(result$values[2, , 5], robertson_final, 1e-5) # ten times `rtol`
  })
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("single precision is as good as its tolerance:", backend), {
    skip_unless_available(backend)
    skip_without_compiler()
    k <- seq(0.5, 2, length.out = 67)
    result <- ode_sweep(smooth_model(), data.frame(k), 0:2, precision = "single", backend = backend)
    expected <- vapply(k, smooth_solution, matrix(0, 3, 2), t = 0:2)
    expect_close(result$values, expected, 1e-4)
    expect_gt(max(abs(result$values - expected)), 1e-8)
  })
}

test_that("every SIMD level gives the same answer", {
  skip_on_cran()
  solve <- function(engine) on_engine(engine, ode_sweep, robertson_model(), rate_grid, 1e5)$values
  for (level in available_simd()) {
    withr::local_options(warpbio.simd = level)
    expect_each_close(solve("compiled"), solve("interpreter"), 1e-6, label = level)
  }
})

test_that("sets larger than one batch stay in order: cuda", {
  skip_unless_available("cuda")
  # racecheck records every barrier, so there the batches are made small.
  small <- under_sanitizer("racecheck")
  withr::local_options(warpbio.gpu_memory = if (small) 2e5)
  sets <- parameter_grid(k = c(0.5, 2), n = if (small) 20003 else 2^21 + 3)
  result <- ode_sweep(smooth_model(), sets, 1, summary = "final", backend = "cuda")
  expect_each_close(result$values[1, "x", ], 1 / (1 + as.data.frame(sets)$k), 1e-6)
  expect_identical(warpbio:::cpp_cuda_usage()$live, 0)
})

test_that("start values follow each set's parameters unless they are given", {
  model <- ode_model("d/dt(x) <- 0; d/dt(y) <- 0; y(0) <- x + 1", c(a = 1), c(x = 2 * a))
  starts <- function(sets, ...) unname(ode_sweep(model, sets, 0, ...)$values[1, , ])
  expect_identical(starts(data.frame(a = 1:2)), cbind(c(2, 3), c(4, 5)))
  expect_identical(starts(data.frame(x = 7:8)), cbind(c(7, 8), c(8, 9)))
  expect_identical(starts(data.frame(a = 1:2), initial = c(y = 0)), cbind(c(2, 0), c(4, 0)))
})

test_that("the long form has a row for each value", {
  sets <- data.frame(c = c(4, 5), x = c(1, 2))
  result <- ode_sweep(rossler_model(), sets, 0:2, outputs = c("z", "x"))
  long <- as.data.frame(result)
  expect_named(long, c("set", "c", "x", "time", "output", "value"))
  chosen <- long[long$c == 5 & long$output == "x", ]
  expect_equal(chosen$time, 0:2)
  expect_identical(chosen$value, ode_solve(rossler_model(), 0:2, c(c = 5), c(x = 2))$x)
  lowest <- as.data.frame(ode_sweep(rossler_model(), sets, 0:2, summary = "min"))
  expect_identical(lowest$summary, rep("min", 6))
  expect_identical(nrow(as.data.frame(ode_sweep(rossler_model(), sets[0, ], 0:2))), 0L)
  expect_output(print(result), "2 sets.*z and x at 3 times.*2 \"ok\"")
})

test_that("bad sets are named", {
  refused <- function(pattern, sets, ..., class = "warpbio_input_error") {
    expect_error(ode_sweep(rossler_model(), sets, 0:1, ...), pattern, class = class)
  }
  refused("`sets` names `d`", data.frame(d = 1))
  refused("`sets\\$a` must be a numeric vector", data.frame(a = factor(1)))
  refused("names `a` twice", data.frame(a = 1, a = 2, check.names = FALSE))
  refused("a data frame or a parameter_grid", 1:3)
  refused("`summary`", data.frame(a = 1), summary = "median")
  edited <- parameter_grid(a = 1:2)
  edited$columns$a$values <- numeric()
  refused("grid is damaged", edited)
  huge <- parameter_grid(a = 0:1, b = 0:1, n = 1e5)
  refused("10,000,000,000 sets", huge, class = "warpbio_memory_error")
  withr::local_options(warpbio.host_memory = 1e6)
  refused("The result", parameter_grid(a = 0:1, n = 1e5), class = "warpbio_memory_error")
})

test_that("grids expand as expand.grid() does", {
  axes <- list(a = c(3, 1, 2), b = 1:4 / 2, c = 7)
  expect_equal(as.data.frame(parameter_grid(axes)), expand.grid(axes), ignore_attr = "out.attrs")
  ranged <- as.data.frame(parameter_grid(a = c(0, 1), b = c(1, 100), n = c(2, 3), log = "b"))
  expect_equal(ranged, data.frame(a = c(0, 1), b = rep(c(1, 10, 100), each = 2)))
  huge <- parameter_grid(a = c(0, 1), b = c(0, 1), c = c(0, 1), n = 1e4 + 1)
  expect_lt(object.size(huge), 1e6)
  expect_equal(huge[nrow(huge) - 1, ], data.frame(a = 0.9999, b = 1, c = 1))
  expect_output(print(huge), "1,000,300,030,001 sets")
  expect_error(parameter_grid(a = c(0, 1), n = 3, type = "log"), "`a` must be positive")
  expect_error(parameter_grid(a = 1:3, n = 3), "a range")
  expect_error(parameter_grid(a = 0:1, type = "sobol"), "need `n`")
  expect_error(parameter_grid(1:3), "must have a name")
})

test_that("Sobol points are stratified in every dimension", {
  box <- stats::setNames(rep(list(0:1), 40), paste0("p", 1:40))
  points <- as.data.frame(parameter_grid(box, n = 2^15 - 1, type = "sobol"))
  for (column in points) expect_identical(sort(column), 1:(2^15 - 1) / 2^15)
  expect_identical(points$p1[1:3], c(0.5, 0.75, 0.25))
  cells <- table(floor(points$p1 * 128), floor(points$p2 * 256))
  expect_identical(sum(cells == 1), 32767L) # a (0, 15, 2)-net, less its corner
  far <- parameter_grid(box[1:2], n = 1e9, type = "sobol")
  expect_identical(unlist(far[12345, ]), unlist(points[12345, 1:2]))
})

test_that("the first 40 Sobol dimensions are GSL's, and Joe and Kuo's follow", {
  box <- stats::setNames(rep(list(0:1), 1111), paste0("p", 1:1111))
  grid <- parameter_grid(box, n = 2^10 - 1, type = "sobol")
  directions <- vapply(grid$columns, `[[`, integer(30), "directions")
  # The weighted sum of release 0.1.0's numbers, which it took from gsl_qrng_sobol.
  expect_identical(sum(as.numeric(directions[, 1:40]) * 1:1200), 379133070501480)
  expect_identical(
    directions[1:13, 1111] / 2^(29:17), c(1, 1, 5, 15, 19, 1, 7, 211, 157, 603, 403, 1387, 1583)
  )
  expect_identical(anyDuplicated(t(directions)), 0L)
  points <- as.matrix(as.data.frame(grid))
  expect_true(all(apply(points, 2, sort) == 1:(2^10 - 1) / 2^10))
  expect_error(parameter_grid(c(box, q = 1), n = 4, type = "sobol"), "at most 1111")
})

test_that("a parameter called n is not taken for the number of points in silence", {
  hill <- ode_model("d/dt(x) <- k / (1 + (x / K)^n)", c(k = 1, K = 1, n = 2), c(x = 1))
  axes <- list(k = c(0.1, 0.5), K = c(1, 2), n = c(2, 4))
  ambiguous <- do.call(parameter_grid, axes)
  for (f in list(ode_sweep, ode_lyapunov)) {
    expect_warning(f(hill, ambiguous, 1), "has a parameter `n`", class = "warpbio_input_warning")
  }
  expect_silent(ode_sweep(hill, ambiguous, 1, parameters = c(n = 3)))
  expect_silent(ode_sweep(hill, parameter_grid(axes[1:2], n = c(2, 4)), 1))
  expect_named(as.data.frame(ode_sweep(hill, parameter_grid(axes), 1)$sets), names(axes))
  for (wrong in list(list(n = 1:3), list(n = 1.5), list(type = 1:2), list(log = 0:1))) {
    advice <- paste0("To vary `", names(wrong), "`")
    expect_error(do.call(parameter_grid, c(axes[1], wrong)), advice, class = "warpbio_input_error")
  }
})

for (engine in c("interpreter", "compiled", "cuda")) {
  test_that(paste("a long call can be interrupted, and the next one works:", engine), {
    skip_on_cran()
    solve <- function(...) on_engine(engine, ode_sweep, robertson_model(), rate_grid, ...)
    before <- solve(1)$values
    setTimeLimit(elapsed = 0.3, transient = TRUE)
    expect_error(solve(1, step = 1e-9), "time limit")
    setTimeLimit()
    expect_identical(solve(1)$values, before)
  })
}

for (engine in c("compiled", "cuda")) {
  test_that(paste("a lane that is refilled keeps nothing of the set before:", engine), {
    sweep <- function(sets) {
      on_engine(engine, ode_sweep, robertson_model(), sets, c(0, 1, 1e5), threads = 1)
    }
    alone <- sweep(rate_grid)
    # More sets than any card holds threads.
    many <- engine == "cuda" && !under_sanitizer("racecheck")
    picked <- rep_len(seq_len(nrow(rate_grid)), if (many) 500003 else 105)
    sets <- list2DF(lapply(as.data.frame(rate_grid), `[`, picked))
    spoilt <- seq(2, nrow(sets), by = 4)
    sets$k1[spoilt] <- rep_len(c(NA, Inf), length(spoilt))
    expect_warning(holed <- sweep(sets), class = "warpbio_solver_warning")
    expect_true(identical(which(holed$status != "ok"), as.integer(spoilt)))
    expect_true(all(is.na(holed$values[, , spoilt])))
    expect_true(identical(holed$values[, , -spoilt], alone$values[, , picked[-spoilt]]))
  })
}

for (precision in c("double", "single")) {
  test_that(paste("a set that changes method often is the same alone and in a crowd:", precision), {
    # Van der Pol's oscillator is stiff between its jumps, and hardly so for a small mu.
    model <- ode_model(
      c("d/dt(x) <- v", "d/dt(v) <- mu * ((1 - x^2) * v - x)"),
      initial = c(x = 2, v = 0), parameters = c(mu = 1)
    )
    sweep <- function(mu, ...) {
      ode_sweep(
        model, data.frame(mu = mu), seq(0, 6, by = 0.25),
        precision = precision, compile = TRUE, backend = "cpu", threads = 1, ...
      )
    }
    mu <- 10^(seq_len(150) %% 37 / 9)
    picked <- seq(1, 150, by = 7)
    alone <- simplify2array(lapply(mu[picked], function(one) sweep(one)$values[, , 1]))
    expect_identical(unname(sweep(mu)$values[, , picked]), unname(alone))

    # A parked set keeps its count of steps.
    ends <- function(mu) suppressWarnings(sweep(mu, max_steps = 400))$status
    expect_setequal(ends(mu) == "ok", c(TRUE, FALSE))
    expect_identical(ends(mu)[picked], do.call(c, lapply(mu[picked], ends)))
  })
}
