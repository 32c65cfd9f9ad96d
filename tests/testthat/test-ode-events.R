for (engine in names(ode_engines)) {
  test_that(paste("switches and events are located in every set:", engine), {
    count <- if (engine == "reference") 3 else 37 # no vector or warp divides it
    k <- seq(0.71, 1.37, length.out = count)
    lag <- seq(0.13, 0.45, length.out = count)
    sweep <- on_engine(
      engine, ode_sweep, eventful_model(), data.frame(k, lag), c(0, 7),
      outputs = eventful_model()$outputs$name, rtol = 1e-10, atol = 1e-12
    )
    end <- function(name) sweep$values[2, name, ]
    bounces <- floor((7 / k + 1) / 2)
    steps <- floor(7 * k)
    expect_identical(sweep$values[1, "drug", ], rep(1, count))
    expect_identical(end("bounces"), bounces)
    expect_close(end("height"), k^2 - (7 - 2 * k * bounces)^2, 1e-9)
    expect_each_close(end("drug"), exp(-7 * k) + exp(-(7 - lag) * k), 1e-8)
    expect_identical(end("doses"), rep(3, count))
    expect_close(end("window"), rep(1, count), 1e-10)
    expect_each_close(end("stairs"), steps * 7 - steps * (steps + 1) / (2 * k), 1e-12)
    expect_close(end("peaks"), rep(4 * 2 * acos(0.999) / 3, count), 1e-10)
    expect_identical(end("stamp"), 2.5 * k)
    expect_identical(end("echo"), rep(1, count))
  })
}

test_that("every method locates events", {
  expected <- ode_solve(eventful_model(), c(0, 6.5), rtol = 1e-11)
  for (method in c("tsit5", "rosenbrock", "bulirsch_stoer", "rk4")) {
    step <- if (method == "rk4") 0.007
    solution <- ode_solve(eventful_model(), c(0, 6.5), method = method, step = step, rtol = 1e-9)
    expect_close(unlist(solution[2, ]), unlist(expected[2, ]), 1e-8, label = method)
  }
})

# A clock, and the parameter n after the given lines.
count_after <- function(lines, times = c(0, 10), ...) {
  model <- ode_model(c("d/dt(x) <- 1", lines), c(n = 0, m = 0), c(x = 0))
  ode_solve(model, times, outputs = "n", ...)$n
}

for (backend in c("cpu", "reference")) {
  test_that(paste("events keep their order and their times:", backend), {
    n <- function(...) count_after(..., backend = backend)
    expect_identical(n("at(5, n <- 1)", c(0, 4.999999, 5, 6)), c(0, 0, 1, 1))
    expect_identical(n("at(c(3, 1, 3), n <- n + 1)", 2:4), c(0, 1, 1))
    expect_identical(n("at(seq(0, 8, by = 2), n <- n + 1)"), c(1, 5))
    expect_identical(n("at(0, every = 0.1, until = 0.3, n <- n + 1)"), c(1, 4))
    expect_identical(n("at(1, { n <- 2; n <- n * 3; if (x > 5) n <- 0 })"), c(0, 6))
    expect_identical(n("when(x < 5, n <- 1)"), c(0, 0))
    expect_identical(n("when(x < 5, n <- 1, at_start = TRUE)"), c(1, 1))
    expect_identical(n("when(x^2 == 2, n <- n + 1)"), c(0, 1))
    expect_identical(n("when(t %% 3 == 1.25, n <- n + 1)"), c(0, 3))
    expect_identical(n(c("at(1, n <- n + 1)", "at(1, n <- n * 5)")), c(0, 5))
    ranked <- c("when(t >= 1, n <- n + 1, priority = 1)", "when(t >= 1, n <- n * 5, priority = 2)")
    expect_identical(n(ranked), c(0, 1))
    expect_identical(n(c("at(1, m <- 1)", "when(m > 0, n <- t)")), c(0, 1))
    expect_identical(n("when(t %% 1 >= 0.5, n <- n + 1, delay = 4.25)"), c(0, 6))
  })

  test_that(paste("a condition that guards a root is respected:", backend), {
    tank <- ode_model("d/dt(h) <- if (h > 0) -sqrt(h) else 0", initial = c(h = 1))
    expect_close(ode_solve(tank, 0:3, backend = backend)$h, c(1, 0.25, 0, 0), 1e-5)
  })

  test_that(paste("endless events cost a reason, not the session:", backend), {
    flip <- c("at(1, n <- 1)", "when(n > 0, n <- -1)", "when(n < 0, n <- 1)")
    expect_warning(count_after(flip, backend = backend), "endless events")
    backlog <- "when(t %% 0.01 > 0.005, n <- n + 1, delay = 100)"
    expect_warning(count_after(backlog, backend = backend), "too many waiting events")
    relay <- ode_model("d/dt(x) <- -2 * floor(x) - 1", initial = c(x = 0.9))
    expect_warning(ode_solve(relay, 0:2, backend = backend), "chattering")
  })
}

test_that("the reference leaves the near-zero that a crossing ends on", {
  relay <- ode_model(c("d/dt(x) <- u", "d/dt(u) <- -x - u + sign(u)"), initial = c(x = 2, u = 0))
  solve <- function(backend) as.matrix(ode_solve(relay, c(0, 60), rtol = 1e-9, backend = backend))
  expect_close(solve("reference"), solve("cpu"), 1e-7)
})

test_that("a brief excursion within one long step is found", {
  throw <- ode_model(
    c("d/dt(h) <- v", "d/dt(v) <- -2", "when(h > 99.9999, when_high <- t)"),
    c(when_high = 0), c(h = 0, v = 20)
  )
  expect_equal(ode_solve(throw, c(0, 73), outputs = "when_high")$when_high[2], 9.99)
})

test_that("equal priorities are drawn by lot, for each set and by the seed", {
  race <- ode_model(
    c("d/dt(x) <- 0", "when(t >= 1, x <- 1, priority = 1)", "when(t >= 1, x <- 2, priority = 1)"),
    initial = c(x = 0)
  )
  winners <- function(seed, threads = 1) {
    sets <- data.frame(x = numeric(400))
    ode_sweep(race, sets, 2, seed = seed, compile = FALSE, threads = threads)$values[1, 1, ]
  }
  expect_lt(abs(mean(winners(1)) - 1.5), 0.1) # four standard errors
  expect_identical(winners(1), winners(1, threads = 2))
  expect_false(identical(winners(1), winners(2)))
})

test_that("held values and persistence follow SBML", {
  model <- ode_model(
    c("d/dt(x) <- 1", "when(x > 1 && x < 2, n <- x, delay = 3)"), c(n = 0), c(x = 0)
  )
  final <- function(model) ode_solve(model, 10, outputs = "n")$n
  expect_equal(final(model), 4)

  holding <- model
  holding$graph <- Map(c, model$graph, list("held", NA, NA, NA, 1))
  holding$events[[1]]$held <- model$events[[1]]$values
  holding$events[[1]]$values <- length(holding$graph$op)
  expect_equal(final(holding), 1)

  model$events[[1]]$persistent <- FALSE
  expect_identical(final(model), 0)
})

test_that("a model may have no states", {
  model <- ode_model(c("d/dt(x) <- 0", "y <- n * t", "at(2, n <- 3)"), c(n = 1), c(x = 0))
  model$states <- lapply(model$states, `[`, 0)
  model$outputs <- lapply(model$outputs, `[`, model$outputs$name == "y")
  for (engine in c("interpreter", "reference")) {
    expect_identical(on_engine(engine, ode_solve, model, 0:3, outputs = "y")$y, c(0, 1, 6, 9))
  }
})
