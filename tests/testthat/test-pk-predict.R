dosing_cases <- function() {
  cases <- read_pk_data(test_path("pk", "cases.csv"))
  cbind(cases, read.csv(test_path("pk", "parameters.csv"))[cases$ID, -(1:2)])
}

# Every kind of dose at once.
busy_history <- data.frame(
  ID = 1, TIME = c(0, 0.5, 3, 4, 4.5, 7, 9, 12, 13, 30), AMT = c(90, 0, 0, 50, 0, 40, 0, 20, 0, 0),
  CMT = c(1, 2, 2, 2, 2, 1, 2, 2, 2, 2), RATE = c(0, 0, 0, 8, 0, 5, 0, 0, 0, 0),
  II = c(12, 0, 0, 0, 0, 0, 0, 5, 0, 0), SS = c(1, rep(0, 9)), ADDL = c(rep(0, 7), 2, 0, 0)
)

for (solver in pk_solvers) {
  test_that(paste("doses follow NONMEM's rules:", solver), {
    local_pk_solver(solver)
    cases <- dosing_cases()
    result <- without_flags(pk_predict(dosing_model(), cases))
    expect_identical(result$TIME, cases$TIME[cases$EVID == 0])
    expect_lt(worst_relative_error(result$PRED, result$CP), 1e-6)
    forward <- without_flags(pk_predict(dosing_model(), cases, interpolation = "locf"))
    expect_lt(worst_relative_error(forward$PRED, result$CP_LOCF), 1e-6)

    steady <- cases[cases$ID == 14, ]
    beyond <- function(...) without_flags(pk_predict(dosing_model(), transform(steady, ...), 1e-5))
    expect_error(beyond(LAG1 = 12), "Row 1 \\(subject 14\\).*lag shorter than II")
    expect_error(beyond(CL = 0, VMAX = 5), "Row 1 \\(subject 14\\): no steady state")
    expect_warning(failed <- beyond(LAG1 = -1), "1 of 1 solve failed")
    expect_true(all(is.na(failed$PRED)))
  })

  test_that(paste("linCmt() agrees with its equations:", solver), {
    local_pk_solver(solver)
    values <- "a <- 1; ka <- 0.9; cl <- 3; v <- 20; q <- 5; vp <- 40; q2 <- 1; vp2 <- 70"
    closed <- pk_test_model(values, "linCmt() ~ add(a)")
    equations <- pk_test_model(values, "
      d/dt(depot) <- -ka * depot
      d/dt(central) <- ka * depot - (cl + q + q2) * central / v + q * near / vp + q2 * far / vp2
      d/dt(near) <- q * (central / v - near / vp)
      d/dt(far) <- q2 * (central / v - far / vp2)
      cp <- central / v; cp ~ add(a)")
    expected <- pk_predict(equations, busy_history, 1e-10, backend = "reference")$PRED
    expect_close(pk_predict(closed, busy_history)$PRED, expected, 1e-7)
  })

  test_that(paste("a stiff model is solved for many sets:", solver), {
    local_pk_solver(solver)
    model <- pk_test_model("a <- 1; fast <- 1e6", "
      d/dt(free) <- -fast * (free - bound) - 0.2 * free
      d/dt(bound) <- fast * (free - bound)
      free ~ add(a)")
    data <- data.frame(ID = 1, TIME = c(0, 1, 10, 40), AMT = c(2, 0, 0, 0))
    result <- pk_predict(model, data, parameters = data.frame(fast = 1e7 * 1:11))
    expect_identical(result$SET, rep(1:11, each = 3))
    expect_each_close(result$PRED, exp(-0.1 * result$TIME), 1e-6)
  })
}

test_that("linCmt() knows its parameterisations, and a ka that equals k", {
  predict <- function(...) {
    pk_predict(pk_test_model("a <- 1", ..., "linCmt() ~ add(a)"), busy_history)$PRED
  }
  one <- "ka <- 0.15; cl <- 3; v <- 20"
  model <- pk_test_model("a <- 1", one, oral_equations, "cp ~ add(a)")
  expect_close(predict(one), pk_predict(model, busy_history, backend = "reference")$PRED, 1e-7)
  two <- predict("Ka <- 1; CL <- 3; V2 <- 20; Q <- 5; V3 <- 40")
  micro <- "ka <- 1; v <- 20; kel <- 0.15; k12 <- 0.25; k21 <- 0.125"
  expect_close(predict(micro), two, 1e-10)
  model <- pk_test_model("a <- 1", micro, "linCmt() ~ add(a)")
  expect_close(pk_predict(model, busy_history, backend = "reference")$PRED, two, 1e-7)
})

test_that("start values, resets, switches and several endpoints work", {
  model <- pk_test_model("a <- 1", "
    d/dt(body) <- -0.1 * body; d/dt(urine) <- 0.1 * body; d/dt(effect) <- -0.2 * effect
    effect(0) <- BASE; urine ~ add(a); effect ~ lnorm(a)")
  data <- data.frame(
    id = "A", time = c(0, 2, 3, 4, 6, 6, 7, 8), evid = c(1, 0, 0, 2, 0, 0, 3, 0), base = 5,
    amt = c(10, rep(0, 7)), cmt = c("body", "-urine", "urine", "2", "4", "effect", "1", "3")
  )
  expected <- c(10 * (1 - exp(-0.2)), 0, 10 * (exp(-0.4) - exp(-0.6)), 5 * exp(c(-1.2, -0.2)))
  for (backend in c("reference", "cpu")) {
    expect_close(pk_predict(model, data, backend = backend)$PRED, expected, 1e-7)
  }
})

test_that("simulations have the model's moments, and replicates stand alone", {
  model <-
    pk_test_model("m <- 10; a <- 0.5; x + y ~ c(1, 0.6, 2)", "z <- m + x + y * TIME; z ~ add(a)")
  design <- data.frame(ID = 7, TIME = 0:1)
  result <- pk_simulate(model, design, subjects = 20000, seed = 1)
  expect_identical(result$ID, rep(1:20000, each = 2))
  # The standard errors are near 0.02 and 0.002.
  expect_lt(max(abs(cov(result[c("x", "y")]) - model$omega)), 0.08)
  expect_lt(abs(sd(result$DV - result$IPRED) - 0.5), 0.01)
  expect_equal(result$IPRED, 10 + result$x + result$y * result$TIME)
  replicated <- function(n) pk_simulate(model, design, n, seed = 2)$DV
  expect_identical(replicated(3), replicated(5)[1:6])
})

test_that("the kernel compiles for a GPU", {
  skip_if_not(backend_info()$cuda_built, "built without CUDA")
  model <- dosing_model()
  study <- without_flags(warpbio:::pk_study(model, dosing_cases(), FALSE, "nocb"))
  parts <- warpbio:::pk_parts(model, study)
  size <-
    warpbio:::cpp_pk_cubin_size(warpbio:::compute_settings(), parts, warpbio:::jit_toolchain(), 80)
  expect_gt(size, 1000)
})
