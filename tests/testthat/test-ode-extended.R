# Algebraic equations, fast reactions, delays and tables, against closed forms. Solves run at 1e-9,
# and errors add up over the steps.
tight <- function(engine, f, ...) on_engine(engine, f, ..., rtol = 1e-9, atol = 1e-12)

expect_near <- function(found, expected, tolerance = 1e-7) {
  testthat::expect_lt(max(abs(as.vector(as.matrix(found)) - as.vector(expected))), tolerance)
}

# z = exp(-k t) until an event sets x = 2 again at time 1; u and v are a cosine and a sine.
implicit_model <- function() {
  ode_model("
    d/dt(x) <- -k * (3 * z^3 + z)
    z^3 + z ~ x
    u - v ~ cos(5 * t) - sin(5 * t)
    u + v^3 + v ~ cos(5 * t) + sin(5 * t)^3 + sin(5 * t)
    at(1, x <- 2)
    when(z < 0.75, crossed <- t)
  ", c(k = 1, crossed = 0), c(x = 2, z = 40, v = 3, u = 0))
}

# Independent equations: a constant lag, a history, a pulse in the past, a lag that vanishes and one
# that depends on a state.
delayed_model <- function() {
  ode_model("
    d/dt(x) <- -delay(x, lag)
    d/dt(wave) <- -delay(wave, pi / 2)
    wave(0) <- cos(t)
    d/dt(echo) <- delay(pulse, lag)
    at(0.2, pulse <- 1000)
    at(0.201, pulse <- 0)
    d/dt(growth) <- delay(growth, t / 2)^2
    d/dt(clock) <- 1
    d/dt(area) <- delay(clock, clock / 2)
  ", c(lag = 1, pulse = 0), c(x = 1, echo = 0, growth = 1, clock = 0, area = 0))
}

# Of x' = -x(t - lag) with x = 1 before the start, by the method of steps.
lagged_decay <- function(t, lag) {
  vapply(t, function(t) sum((-1)^(0:40) * pmax(t - (-1:39) * lag, 0)^(0:40) / factorial(0:40)), 0)
}

measured <- data.frame(time = (0:999)^1.5 / 3000, value = sin(0:999) + 1)

table_model <- function() {
  ode_model(
    c("d/dt(area) <- k * input(t)", "d/dt(held) <- input(t, constant = TRUE)", "now <- input(t)"),
    c(k = 1), c(area = 0, held = 0), list(input = measured)
  )
}

fast_model <- function(...) {
  skip_without_libsbml()
  read_sbml(write_sbml(sb_model(sb_compartment(), ...), version = 1))
}

# A is supplied at the rate k, and takes up B at once until that is gone.
titration_model <- function() {
  fast_model(
    sb_species("A", initialAmount = 1), sb_species("B", initialAmount = 3),
    sb_species("C", initialAmount = 0), sb_parameter("k", 1, TRUE),
    sb_reaction("supply", NULL, "A", "k", fast = FALSE),
    sb_reaction("binding", c("A", "B"), "C", "A * B", fast = TRUE)
  )
}

for (engine in names(ode_engines)) {
  test_that(paste("implicit equations hold between steps and after events:", engine), {
    times <- seq(0, 1.5, by = 0.01)
    sweep <- tight(engine, ode_sweep, implicit_model(), data.frame(k = 1:5), times,
      outputs = c("z", "u", "v", "crossed")
    )
    for (k in 1:5) {
      expect_near(sweep$values[, 1:3, k], c(exp(-k * times %% 1), cos(5 * times), sin(5 * times)))
    }
    expect_near(sweep$values[151, "crossed", ], 1 - log(0.75) / 1:5)
  })

  test_that(paste("delays read the past:", engine), {
    times <- seq(0, 3, by = 0.25)
    lags <- c(1, 0.7, 0.1, 1e-3, 2.1)
    sweep <- tight(engine, ode_sweep, delayed_model(), data.frame(lag = lags), times)
    for (i in seq_along(lags)) {
      expected <- c(
        lagged_decay(times, lags[i]), cos(times), times > lags[i] + 0.2, exp(times), times,
        times^2 / 4
      )
      expect_near(sweep$values[, , i], expected, 2e-7)
    }
  })

  test_that(paste("a fast reaction changes its limiting reactant:", engine), {
    times <- seq(0, 4, by = 0.3)
    sweep <- tight(engine, ode_sweep, titration_model(), data.frame(k = 1:3), times)
    for (k in 1:3) {
      excess <- k * times - 2
      expect_near(sweep$values[, , k], c(pmax(excess, 0), pmax(-excess, 0), 3 + pmin(excess, 0)))
    }
  })

  test_that(paste("a table of 1,000 points is integrated exactly:", engine), {
    end <- measured$time[1000]
    times <- c(-1, 0.123, 5, end + 1)
    outputs <- c("area", "held", "now")
    solution <- suppressMessages(tight(engine, ode_solve, table_model(), times, outputs = outputs))
    widths <- diff(measured$time)
    ends <- sum(measured$value[c(1, 1000)])
    expect_near(solution$now, approx(measured, xout = times, rule = 2)$y, 1e-12)
    expect_near(solution$held[4], ends + sum(widths * measured$value[-1000]))
    middles <- measured$value[-1000] + diff(measured$value) / 2
    expect_near(solution$area[4], ends + sum(widths * middles))
  })
}

for (engine in c("interpreter", "reference", "cuda")) {
  test_that(paste("the history of a delay follows the scale of its expression:", engine), {
    model <- ode_model("
      d/dt(x) <- 1
      d/dt(y) <- delay(1e-14 * sin(x), 1)
      d/dt(z) <- delay(1e-14 * sqrt(max(t, 0)), 1)
    ", NULL, c(x = 0, y = 0, z = 0))
    found <- on_engine(engine, ode_solve, model, c(0, 1000))
    expect_near(1e14 * found$y[2], 1 - cos(999), 1e-4)
    expect_near(1e14 * found$z[2] / (2 / 3 * (999^1.5)), 1, 1e-5)
  })
}

test_that("rounding in a delayed expression near 0 does not stop a solve", {
  model <- ode_model("
    d/dt(x) <- 1
    d/dt(y) <- delay(1 - cos(x), 1) + delay(sin(t)^2 + cos(t)^2 - 1, 1) + delay(1 + tanh(x - 20), 1)
  ", NULL, c(x = 0, y = 0))
  expect_near(ode_solve(model, 6, max_steps = 1000)$y, 5 - sin(5), 1e-5)
})

test_that("the compiled kernels give the interpreter's bits", {
  for (model in list(delayed_model(), table_model())) {
    outputs <- if (length(model$tables) > 0) c("area", "held", "now")
    solve <- function(engine) tight(engine, ode_solve, model, 0:3, outputs = outputs)
    expect_identical(solve("compiled"), solve("interpreter"))
  }
})

test_that("NVRTC compiles constraints, delays and tables, which needs no GPU", {
  skip_on_cran()
  skip_if_not(backend_info()$cuda_built, "built without CUDA")
  settings <- warpbio:::compute_settings("cpu")
  for (model in list(implicit_model(), delayed_model(), table_model())) {
    code <- model_code(model, "cuda")
    expect_gt(warpbio:::cpp_nvrtc_compile(settings, code, 80, warpbio:::jit_toolchain()), 1000)
  }
})

test_that("the rates do not search a table, and tables have sensitivities", {
  code <- model_code(table_model())
  rates <- regmatches(code, regexpr("(?s)void rates\\(.*?\n  }", code, perl = TRUE))
  expect_no_match(rates, "kTables")
  expect_lt(lengths(gregexpr("lanes::|[-+*] ", rates)), 12)

  ramp <- list(ramp = data.frame(x = c(2, 0, 1, 1), y = c(5, 0, 1, 3)))
  model <- ode_model("d/dt(y) <- ramp(t - shift)", c(shift = 0.25), c(y = 0), ramp)
  solution <- ode_solve(model, c(0, 1.75), sensitivities = "shift", rtol = 1e-9)
  expect_near(c(solution$y[2], attr(solution, "sensitivities")[2]), c(2.25, -4))
})

test_that("a stiff implicit model matches Robertson's", {
  model <- ode_model("
    d/dt(a) <- -0.04 * a + 1e4 * b * c
    d/dt(b) <- 0.04 * a - 1e4 * b * c - 3e7 * b^2
    exp(a + b + c - 1) ~ 1
  ", NULL, c(a = 1, b = 0, c = 0.5))
  for (engine in c("interpreter", "reference")) {
    found <- unlist(tight(engine, ode_solve, model, 1e5)[-1])
    expect_near(found / robertson_final, 1, 1e-6)
  }
})

test_that("the default tolerance follows small values, whatever the guess", {
  decay <- ode_model("d/dt(x) <- -z; z^2 ~ x^2", NULL, c(x = 1e-14, z = 1))
  growth <- ode_model("d/dt(x) <- 1e-14 * cos(t) + 0 * delay(x, 1)", NULL, c(x = 0))
  for (engine in c("interpreter", "reference")) {
    expect_near(1e14 * on_engine(engine, ode_solve, decay, 0:5)$z, exp(-(0:5)), 1e-5)
    expect_near(1e14 * on_engine(engine, ode_solve, growth, 0:3 * 100)$x, sin(0:3 * 100), 1e-4)
  }
})

test_that("coupled equations may come in any order", {
  equations <- c("a * u + v ~ 1", "u + a * v ~ t")
  for (order in list(1:2, 2:1)) {
    model <- ode_model(equations[order], c(a = 0), c(u = 0, v = 0))
    expect_near(ode_solve(model, 0:2)[-1], c(0:2, 1, 1, 1))
  }
})

test_that("Mackey and Glass's equation matches deSolve, in any lane", {
  model <- ode_model(
    "d/dt(x) <- 0.2 * delay(x, lag) / (1 + delay(x, lag)^10) - 0.1 * x", c(lag = 17), c(x = 1.2)
  )
  sweep <- tight("interpreter", ode_sweep, model, data.frame(lag = 11:21), 300)
  expect_near(sweep$values[7], 1.152515, 1e-6) # dede() at rtol = 1e-11
  expect_identical(sweep$values[7], tight("interpreter", ode_solve, model, 300)$x)
  expect_near(ode_solve(model, 300, method = "rk4", step = 0.1)$x, 1.152515, 1e-5)
})

test_that("a lag may be 0 or may grow faster than time, and the past follows what is given", {
  solve <- function(code, ...) {
    tight("interpreter", ode_solve, ode_model(code, c(k = 0)), 0:4, ...)$x
  }
  expect_near(solve("d/dt(x) <- -delay(x, k); x(0) <- 1; at(2, x <- 1)"), exp(-c(0, 1, 0, 1, 2)))
  backwards <- "d/dt(x) <- delay(k, 2 * max(t - 2, 0)); x(0) <- 0; at(1, k <- 1)"
  expect_near(solve(backwards), c(0, 0, 1, 2, 2))
  expect_near(solve(backwards, parameters = c(k = 3)), c(0, 3, 4, 5, 8))
  given <- solve("d/dt(x) <- -delay(x, 1); x(0) <- cos(t)", initial = c(x = 2))
  expect_near(given, 2 * lagged_decay(0:4, 1))
})

test_that("a table may be read by a state, an event and a fit", {
  line <- list(f = data.frame(0:100 / 100, 0:100 / 100))
  model <- ode_model(
    "d/dt(x) <- -k * f(x); input <- f(t); when(f(x) < 0.5, seen <- f(x))", c(k = 1, seen = 0),
    c(x = 1), line
  )
  found <- tight("interpreter", ode_solve, model, 0:1, outputs = c("x", "seen"))
  expect_near(found[-1], c(1, exp(-1), 0, 0.5))
  times <- 1:4 / 5
  problem <- ode_problem(
    model, data.frame(time = times, x = exp(-2 * times), scaled = 3 * times),
    list(k = c(0.1, 10), gain = c(0.1, 10)), c(x = "x", scaled = "gain * input"),
    noise = 0.1
  )
  expect_near(coef(ode_fit(problem, starts = 2, seed = 1))[c("k", "gain")], 2:3, 1e-3)
})

test_that("a linear equation becomes a formula, which every analysis accepts", {
  model <- ode_model(c("d/dt(a) <- b - k * a", "2 * a + 2 * b ~ 2"), c(k = 3), c(a = 1, b = 7))
  expect_identical(model$states$name, "a")
  expect_near(ode_solve(model, 0, method = "tsit5")[-1], c(1, 0))
  expect_near(ode_steady(model)[c("a", "b")], c(0.25, 0.75))
  expect_near(ode_lyapunov(model, NULL, 10)$lambda1, -4, 1e-4)
  slopes <- attr(ode_solve(model, 50, sensitivities = "k"), "sensitivities")
  expect_near(slopes, c(-1, 1) / 16, 1e-5)
})

test_that("fast reactions share slow fluxes and events, and take start values", {
  model <- fast_model(
    sb_species("A", initialAmount = 3), sb_species("B", initialAmount = 0),
    sb_reaction("exchange", "A", "B", "2 * A - B", fast = TRUE),
    sb_reaction("again", "B", "A", "B - 2 * A", fast = TRUE),
    sb_reaction("loss", "B", NULL, "1.5 * B", fast = FALSE), sb_event("time > 1", B = "B + 3")
  )
  total <- function(start) start * exp(-c(0, 0.5, 2)) + c(0, 0, 3 * exp(-1))
  for (engine in c("interpreter", "reference")) {
    solve <- function(...) tight(engine, ode_solve, model, c(0, 0.5, 2), ...)[-1]
    expect_near(solve(), outer(total(3), 1:2 / 3))
    expect_near(solve(initial = c(A = 1, "[B]" = 5)), outer(total(6), 1:2 / 3))
  }
})

test_that("SBML's algebraic rules find their unknowns", {
  p <- sb_parameter
  model <- sbml_model(p("x", 8), p("y"), sb_rate("x", "-3 * x"), sb_algebraic("y^3 - x"))
  expect_near(tight("interpreter", ode_solve, model, 0:2, outputs = "y")$y, 2 * exp(-(0:2)))
  expect_identical(summary(model)$parameters$role, c("rate rule", "algebraic rule"))
  expect_warning(sbml_model(p("x", 1), p("y", 2), sb_algebraic("x - y")), "`x`, not `y`")
  expect_error(sbml_model(p("x", 1, TRUE), sb_algebraic("x - 1")), "overdetermined")
  expect_error(
    sbml_model(p("x"), p("y"), sb_initial("x", "y"), sb_algebraic("y^3 - 2")), "needs `y`",
    class = "warpbio_unsupported_error"
  )
})

test_that("what has no rule for constraints or delays refuses them", {
  refused <- function(call, text) expect_error(call, text, class = "warpbio_unsupported_error")
  models <- list(algebraic = implicit_model(), delays = delayed_model())
  for (feature in names(models)) {
    model <- models[[feature]]
    name <- names(coef(model))[1]
    refused(ode_solve(model, 1, sensitivities = name), feature)
    refused(ode_steady(model), feature)
    refused(ode_lyapunov(model, NULL, 10), feature)
    refused(ode_jacobian(model), feature)
    data <- data.frame(time = 1, x = 1)
    refused(ode_objective(ode_problem(model, data, name, noise = 1)), feature)
    refused(ode_solve(model, 1, precision = "single"), feature)
    refused(ode_solve(model, 1, method = "bulirsch_stoer"), "method")
  }
  refused(ode_steady(titration_model()), "fast reactions")
})

test_that("a set without a solution or a history fails alone, with the reason", {
  root <- ode_model(z^2 ~ a, c(a = 1), c(z = 1))
  expect_warning(sweep <- ode_sweep(root, data.frame(a = c(4, -1)), 0:1), "no consistent state")
  expect_equal(sweep$values[2, 1, ], c(2, NA))
  lagged <- ode_model("d/dt(x) <- -delay(x, lag)", c(lag = 1), c(x = 1))
  expect_warning(ode_solve(lagged, 0:1, c(lag = -1)), "not finite")
  expect_warning(
    ode_solve(lagged, c(0, 2), method = "euler", step = 1e-5, backend = "cpu", compile = FALSE),
    "history too short"
  )
})

test_that("a solve says when it runs beyond a table of time", {
  start <- c(x = 0)
  tables <- list(unused = data.frame(0:1, 0:1), light = data.frame(c(2, 6, 24), c(0, 1, 0)))
  model <- function(input) ode_model(paste("d/dt(x) <- -k * x +", input), c(k = 1), start, tables)
  said <- "covers the times from 2 to 24, but the solve runs from"
  expect_message(ode_solve(model("light(t)"), 0:24), paste(said, "0 to 24"))
  expect_message(ode_sweep(model("light(t)"), data.frame(k = 1), 2:25), paste(said, "2 to 25"))
  expect_message(ode_lyapunov(model("light(t)"), time = 30), said)
  expect_silent(ode_solve(model("light(t)"), 2:24))
  expect_silent(ode_solve(model("light(t %% 24)"), 0:72))
  grid <- parameter_grid(k = c(0.1, 2), n = 33)
  expect_length(capture_messages(
    ode_refine(model("light(t)"), grid, level = 1, summary = "max", output = "x", times = 0:30)
  ), 1)
})

test_that("mistakes in equations and tables are named", {
  wrong <- function(text, code, initial = c(x = 1, z = 1), ...) {
    code <- c("d/dt(x) <- -x", code)
    expect_error(ode_model(code, NULL, initial, ...), text, class = "warpbio_error")
  }
  wrong("1 algebraic equation but 0 unknowns", "x ~ 1", c(x = 1))
  wrong("do not decide `z`", "x ~ 1")
  wrong("two sides", "~z")
  wrong("inside an `if`", "if (x > 1) z ~ 1")
  wrong("an event cannot change it", c("z ~ x", "at(1, z <- 2)"))
  wrong("wrong arguments", "y <- delay(x)", c(x = 1))
  wrong("named list", NULL, c(x = 1), tables = measured)
  wrong("two columns", NULL, c(x = 1), tables = list(f = 1:3))
  wrong("tables\\$f", NULL, c(x = 1), tables = list(f = data.frame(1:2, c(1, NA))))
  wrong("function already", NULL, c(x = 1), tables = list(exp = measured))
})

test_that("a checkpoint tells one table from another", {
  folder <- withr::local_tempfile()
  sweep <- function(value) {
    model <- ode_model("d/dt(x) <- k * f(t)", c(k = 1), c(x = 0), list(f = data.frame(0, value)))
    ode_sweep(model, data.frame(k = 1:2), 0:1, checkpoint = folder)
  }
  expect_equal(sweep(2)$values[2, 1, ], c(2, 4))
  expect_error(sweep(3), "model", class = "warpbio_error")
})
