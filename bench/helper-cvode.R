# CVODE from a C loop, on warpbio's generated right-hand side and analytic Jacobian. SUNDIALS names
# the prefix of
#   micromamba create -p PREFIX -c conda-forge sundials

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
