# Rscript bench/sbml.R [case]...   Times are R to R, with the first call's build given apart.
# WARPBIO_REFERENCE names the folder that holds the BioModels, and SUNDIALS the prefix of
#   micromamba create -p PREFIX -c conda-forge sundials
source("bench/common.R")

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

# With scalars for its vectors, the code for the CPU is plain C++ up to its kernel.
build_cvode <- function(model) {
  code <- sub("#include <warpbio/ode/stream.h>.*", "", model_code(model, "cpu"))
  source <- tempfile(fileext = ".cpp")
  library <- sub("cpp$", "so", source)
  writeLines(c("#define DoubleLanes double", code, readLines("bench/sbml-cvode.cpp")), source)
  prefix <- normalizePath(Sys.getenv("SUNDIALS"), mustWork = TRUE)
  includes <- c(
    file.path(prefix, "include", c("", "suitesparse")), system.file("include", package = "warpbio")
  )
  system2("g++", c(
    "-std=gnu++17 -O2 -march=native -fno-math-errno -w -fPIC -shared", paste0("-I", includes),
    source, "-o", library, paste0(c("-L", "-Wl,-rpath,"), prefix, "/lib"),
    paste0("-lsundials_", c("cvode", "sunlinsolklu", "core"))
  ))
  dyn.load(library)$cvode_sweep
}

# A function that solves `sets` with CVODE at warpbio's default tolerances.
cvode_solver <- function(model, times) {
  routine <- build_cvode(model)
  inputs <- warpbio:::input_names(model)
  starts <- c(model$parameters$start, model$states$start)
  defaults <- setNames(model$graph$value[starts], inputs)
  defaults[model$graph$op[starts] != "constant"] <- NaN
  anywhere <- setNames(runif(length(inputs), 1, 2), inputs)
  entries <- which(t(ode_jacobian(model, anywhere)) != 0, arr.ind = TRUE) - 1L
  outputs <- sum(model$outputs$by_default)
  function(sets, sparse) {
    given <- matrix(defaults, length(inputs), nrow(sets), dimnames = list(inputs))
    given[names(sets), ] <- t(sets)
    result <- .C(
      routine, c(nrow(sets), length(times), nrow(entries), sparse), given, times, c(1e-6, 1e-10),
      entries[, 2], entries[, 1],
      values = array(0, c(length(times), outputs, nrow(sets))), failures = 0L, NAOK = TRUE
    )
    if (result$failures > 0) stop("CVODE failed")
    result$values
  }
}

# CVODE is timed on the first `peer_sets` sets, with dense and with sparse (KLU) algebra. Ours runs
# at the loosest tolerance, in steps of a factor of 2, that is as accurate on the first 100 sets.
against_cvode <- function(number, sets, backend, peer_sets = sets, summary = NULL) {
  work <- workload(number, sets)
  ours <- function(sets, scale, ...) {
    ode_sweep(
      work$model, sets, work$times,
      rtol = 1e-6 * scale, atol = 1e-10 * scale, compile = TRUE, backend = backend,
      threads = if (backend == "cpu") 1, ...
    )$values
  }
  sample <- work$sets[1:100, ]
  report(paste(work$label, "first call on", backend), seconds_of(function() ours(sample[1, ], 1)))
  exact <- ours(sample, 1e-4)
  size <- rep(apply(abs(exact), 2:3, max) + 1e-4, each = length(work$times))
  error <- function(values) max(abs(values[, , 1:100] - exact) / size)

  peer <- cvode_solver(work$model, work$times)
  timed <- head(as.data.frame(work$sets), peer_sets)
  peers <- sapply(c(dense = FALSE, KLU = TRUE), function(sparse) {
    values <- NULL
    seconds <- seconds_of(function() values <<- peer(timed, sparse))
    c(seconds = seconds * sets / peer_sets, error = error(values))
  })
  scale <- 64
  while (error(ours(sample, scale)) > min(peers["error", ]) && scale > 1e-3) scale <- scale / 2
  seconds <- time_median(function() ours(work$sets, scale, summary = summary))
  label <- sprintf("%s, %s, rtol %.2g", work$label, backend, 1e-6 * scale)
  for (kind in colnames(peers)) report(label, seconds, paste("CVODE", kind), peers["seconds", kind])
  if (!is.null(summary)) {
    seconds <- time_median(function() ours(work$sets, scale), 1, 0)
    report(paste(label, "without a summary"), seconds, "CVODE", min(peers["seconds", ]))
  }
  cat("  largest error", signif(error(ours(sample, scale)), 2))
  cat("; CVODE's", signif(peers["error", ], 2), "\n")
}

first_sweep <- function(number, backend) {
  work <- workload(number, 64)
  sweep <- function() ode_sweep(work$model, work$sets, 0, compile = TRUE, backend = backend)
  report(paste(work$label, "compiling for", backend), seconds_of(sweep))
}

run_cases(list(
  read = function() {
    report("Reading 240 species", time_median(function() read_sbml(model_file(579))))
  },
  compile = function() first_sweep(579, "cpu"),
  mapk = function() against_cvode(10, 1e4, "cpu"),
  species_99 = function() against_cvode(49, 100, "cpu"),
  species_194 = function() against_cvode(205, 100, "cpu"),
  gpu_compile = function() first_sweep(579, "cuda"),
  gpu_mapk = function() against_cvode(10, 1e6, "cuda", peer_sets = 2000, summary = "mean"),
  gpu_species_99 = function() against_cvode(49, 1e4, "cuda", peer_sets = 100)
))
