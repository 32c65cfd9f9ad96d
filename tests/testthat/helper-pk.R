# A model from the text of its two blocks.
pk_test_model <- function(ini, ...) {
  text <- sprintf("function() { ini({ %s }); model({ %s }) }", ini, paste(c(...), collapse = "\n"))
  pk_model(eval(str2lang(text)))
}

oral_equations <- "
  d/dt(depot) <- -ka * depot
  d/dt(central) <- ka * depot - cl / v * central
  cp <- central / v"

# The Michaelis-Menten model of Chittenden's poster, with every variance at `omega`.
poster_model <- function(thetas = log(c(1, 50, 20, 4)), omega = 0.09, b = 0.15) {
  model <- pk_test_model(
    "tka <- 0; tv <- 0; tvm <- 0; tkm <- 0; b <- 1; eta.ka ~ 1; eta.v ~ 1; eta.vm ~ 1; eta.km ~ 1",
    "ka <- exp(tka + eta.ka); v <- exp(tv + eta.v)",
    "vm <- exp(tvm + eta.vm); km <- exp(tkm + eta.km)",
    "cp <- central / v",
    "d/dt(depot) <- -ka * depot; d/dt(central) <- ka * depot - vm * cp / (km + cp)",
    "cp ~ prop(b)"
  )
  update(model, stats::setNames(c(thetas, b, rep(omega, 4)), names(coef(model))))
}

theophylline_model <- function(thetas = c(0.45, 1, 3.45), omega = c(0.6, 0.3, 0.1)) {
  model <- pk_test_model(
    "tka <- 0; tcl <- 0; tv <- 0; a <- 0.7; eta.ka ~ 1; eta.cl ~ 1; eta.v ~ 1",
    "ka <- exp(tka + eta.ka); cl <- exp(tcl + eta.cl); v <- exp(tv + eta.v)",
    oral_equations, "cp ~ add(a)"
  )
  update(model, stats::setNames(c(thetas, 0.7, omega), names(coef(model))))
}

theophylline_data <- function() {
  theoph <- as.data.frame(datasets::Theoph)
  seen <- data.frame(
    ID = as.integer(as.character(theoph$Subject)), TIME = theoph$Time, AMT = 0, DV = theoph$conc
  )
  doses <- transform(seen, AMT = theoph$Dose * theoph$Wt, DV = NA)[seen$TIME == 0, ]
  data <- rbind(doses, seen)
  data[order(data$ID), ]
}

# The model of the dosing cases. Every parameter is a column of the data.
dosing_model <- function(closed = FALSE) {
  saturable <- "
    cp <- central / v
    d/dt(depot) <- -ka * depot
    d/dt(central) <- ka * depot - cl * cp - VMAX * cp / (KM + cp)"
  pk_test_model(
    "a <- 1", "ka <- KA; v <- V; cl <- CL * (WT / 70)^0.75",
    if (closed) "cp <- linCmt()" else saturable,
    "f(depot) <- F1; f(central) <- F2; alag(depot) <- LAG1; alag(central) <- LAG2",
    "rate(central) <- R2; dur(depot) <- D1; dur(central) <- D2; cp ~ add(a)"
  )
}

# The ways of solving: each back end, and the CPU's interpreter.
pk_solvers <- c("reference", "interpreter", "cpu", "cuda")

# Makes `solver` the default for the rest of the test.
local_pk_solver <- function(solver, frame = parent.frame()) {
  skip_unless_available(solver)
  withr::local_options(
    warpbio.backend = if (solver == "interpreter") "cpu" else solver,
    warpbio.pk_interpreted = if (solver == "interpreter") Inf else 0, .local_envir = frame
  )
}

without_flags <- function(code) suppressWarnings(code, "warpbio_data_warning")

worst_relative_error <- function(actual, expected) {
  max(abs(actual - expected) / pmax(abs(expected), 1e-4 * max(abs(expected))))
}
