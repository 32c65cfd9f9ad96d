model <- pk_model(function() {
  ini({
    tcl <- 1
    tv <- 3.4
    eta.cl ~ 0.1
    b <- 0.15
  })
  model({
    cl <- exp(tcl + eta.cl)
    v <- exp(tv)
    linCmt() ~ prop(b)
  })
})
design <- data.frame(ID = 1, TIME = c(0, 1, 4, 12, 24), AMT = c(100, 0, 0, 0, 0))
data <- pk_simulate(model, design, subjects = 12, seed = 1, doses = TRUE)
fit <- pk_fit(model, data, samples = 128, seed = 1)
