# "a=0.2 b=8/3" as a named vector.
read_assignments <- function(text) {
  parts <- strsplit(strsplit(text, " ")[[1]], "[=/]")
  values <- vapply(parts, function(part) Reduce(`/`, as.numeric(part[-1])), 0)
  stats::setNames(values, vapply(parts, `[`, "", 1))
}

# `windows` runs of the row's length, from starts a millionth apart.
spectra <- function(row, backend, windows = 1) {
  start <- as.numeric(strsplit(row$start, " ")[[1]])
  euler <- startsWith(row$method, "euler")
  result <- ode_lyapunov(
    if (row$system == "rossler") rossler_model() else lorenz_model(),
    data.frame(x = start[1] + 1e-6 * (seq_len(windows) - 1), y = start[2], z = start[3]),
    time = 10000, transient = 1000, exponents = 3, parameters = read_assignments(row$parameters),
    method = if (euler) "euler" else "auto",
    step = if (euler) as.numeric(sub(".*=", "", row$method)),
    compile = TRUE, backend = backend
  )
  as.matrix(result[c("lambda1", "lambda2", "lambda3")])
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("every row of lyapunov.csv is within its tolerance:", backend), {
    skip_unless_available(backend)
    rows <- read.csv(reference_path("sbml", "lyapunov.csv"))
    expect_gt(nrow(rows), 10)
    for (row in split(rows, seq_len(nrow(rows)))) {
      label <- paste(row$system, row$parameters, row$method)
      many <- row$method == "flow" && row$kind == "chaotic"
      found <- spectra(row, backend, if (many) 64 else 1)
      expected <- unlist(row[c("l1", "l2", "l3")])
      excess <- abs(found[1, ] - expected) / unlist(row[c("tol1", "tol2", "tol3")])
      expect_lte(max(excess), 1, label = label)
      if (many) expect_lte(max(abs(colMeans(found) - expected)), 0.001, label = label)
    }
  })
}
