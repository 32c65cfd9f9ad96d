# "a=0.2 b=8/3" as a named vector.
read_assignments <- function(text) {
  parts <- strsplit(strsplit(text, " ")[[1]], "[=/]")
  values <- vapply(parts, function(part) Reduce(`/`, as.numeric(part[-1])), 0)
  stats::setNames(values, vapply(parts, `[`, "", 1))
}

# One set for a row, or for a chaotic flow 64, from starts a millionth apart.
row_sets <- function(row) {
  start <- as.numeric(strsplit(row$start, " ")[[1]])
  runs <- if (row$method == "flow" && row$kind == "chaotic") 64 else 1
  data.frame(
    x = start[1] + 1e-6 * (seq_len(runs) - 1), y = start[2], z = start[3],
    as.list(read_assignments(row$parameters))
  )
}

# A matrix of spectra for each of `rows`, which share a system and a method. They go in one call,
# since a GPU takes as long over one set as over thousands.
spectra <- function(rows, backend) {
  sets <- lapply(split(rows, seq_len(nrow(rows))), row_sets)
  euler <- startsWith(rows$method[1], "euler")
  result <- ode_lyapunov(
    if (rows$system[1] == "rossler") rossler_model() else lorenz_model(), do.call(rbind, sets),
    time = 10000, transient = 1000, exponents = 3, method = if (euler) "euler" else "auto",
    step = if (euler) as.numeric(sub(".*=", "", rows$method[1])),
    compile = TRUE, backend = backend
  )
  owner <- rep(seq_along(sets), vapply(sets, nrow, 0))
  lapply(split(result[c("lambda1", "lambda2", "lambda3")], owner), as.matrix)
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("every row of lyapunov.csv is within its tolerance:", backend), {
    skip_unless_available(backend)
    rows <- read.csv(reference_path("sbml", "lyapunov.csv"))
    expect_gt(nrow(rows), 10)
    group <- paste(rows$system, rows$method)
    found <- unsplit(lapply(split(rows, group), spectra, backend), group)
    for (i in seq_len(nrow(rows))) {
      label <- paste(group[i], rows$parameters[i])
      expected <- unlist(rows[i, c("l1", "l2", "l3")])
      excess <- abs(found[[i]][1, ] - expected) / unlist(rows[i, c("tol1", "tol2", "tol3")])
      expect_lte(max(excess), 1, label = label)
      if (nrow(found[[i]]) > 1) {
        expect_lte(max(abs(colMeans(found[[i]]) - expected)), 0.001, label = label)
      }
    }
  })
}
