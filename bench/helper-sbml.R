# The BioModels of the benchmarks. WARPBIO_REFERENCE names the folder that holds them.

biomodel_file <- function(...) file.path(Sys.getenv("WARPBIO_REFERENCE"), "sbml", ...)
model_file <- function(number) biomodel_file("biomodels", sprintf("BIOMD%010d.xml.xz", number))

# The reference's times, and Sobol points that vary ten parameters from half to twice their values.
workload <- function(number, sets) {
  cases <- read.csv(biomodel_file("biomodels.csv"))
  case <- cases[cases$id == sprintf("BIOMD%010d", number), ]
  model <- read_sbml(model_file(number))
  values <- coef(model)
  values <- values[values > 0 & !names(values) %in% summary(model)$compartments$id]
  values <- values[round(seq(1, length(values), length.out = 10))]
  list(
    model = model, times = seq(0, case$t_end, length.out = case$steps + 1),
    sets = parameter_grid(lapply(values, `*`, c(0.5, 2)), n = sets, type = "sobol", log = TRUE),
    label = sprintf("%d species, %g sets", case$species, sets)
  )
}
