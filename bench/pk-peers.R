# rxode2 and nlmixr2 on the one-thread cases of pk.R. Run it with an R that has nlmixr2est, such as
# conda-forge's r-nlmixr2est.
suppressMessages(library(nlmixr2est))
source("bench/helper-pk.R")
source("bench/helper-time.R")
rxode2::setRxThreads(1)
cat("rxode2", format(packageVersion("rxode2")), "nlmixr2est", format(packageVersion("nlmixr2est")))

model <- rxode2::rxode2("
  cp = central / v
  d/dt(depot) = -ka * depot
  d/dt(central) = ka * depot - vm * cp / (km + cp)")
sets <- setNames(exp(solver_sets()), c("ka", "v", "vm", "km"))
events <- data.frame(time = c(0, poster_times), evid = c(1, 0 * poster_times))
events$amt <- 600 * events$evid
solve <- function(method, tolerance) {
  rxode2::rxSolve(model, sets, events,
    method = method, rtol = tolerance, atol = tolerance, cores = 1, returnType = "data.frame"
  )$cp
}
exact <- solve("dop853", 1e-13)
for (method in c("liblsoda", "dop853")) {
  seconds <- cpu_seconds(function() solve(method, 1e-6), 3)
  error <- max(abs(solve(method, 1e-6) - exact))
  cat(sprintf("\nrxSolve, %s: %.3g CPU s, largest error %.2g", method, seconds, error))
}

data <- read.csv(poppk_file("poster_mm100.csv"), na.strings = ".")
seconds <- cpu_seconds(function() {
  suppressMessages(nlmixr2(poster_function, data, "focei", list(print = 0, calcTables = FALSE)))
})
cat(sprintf("\nFOCEi fit of the poster data: %.3g CPU s\n", seconds))
