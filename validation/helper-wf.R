wf_scenarios <- function() {
  path <- reference_path("wright-fisher", "scenarios.json")
  scenarios <- jsonlite::read_json(path, simplifyVector = TRUE, simplifyDataFrame = FALSE)
  stats::setNames(scenarios, vapply(scenarios, `[[`, character(1), "id"))
}

scenario_model <- function(scenario, sites = scenario$L) {
  count <- length(scenario$sample)
  sizes <- list(c(scenario$N0, numeric(count - 1)))
  moves <- list()
  for (epoch in scenario$epochs) {
    table <- do.call(rbind, lapply(epoch$migration, as.data.frame))
    growth <- if (is.null(epoch$N_last)) 1 else epoch$N_last / epoch[["N"]]
    for (t in epoch$first:epoch$last) {
      elapsed <- (t - epoch$first) / max(epoch$last - epoch$first, 1)
      sizes[[t + 1]] <- round(epoch[["N"]] * growth^elapsed)
      moves[t] <- list(table)
    }
  }
  wf_model(
    function(t) sizes[[t + 1]], scenario$mu, sites, scenario$generations,
    s = scenario[["s"]], h = scenario$h, inbreeding = scenario[["F"]],
    migration = function(t) moves[[t]]
  )
}

# The cells of `x` in the order of a scenario's table.
scenario_cells <- function(x, table) {
  as.vector(as.array(x)[as.matrix(table[startsWith(names(table), "count")]) + 1])
}

# dadi's example model of YRI and CEU, in its units, with `n0` ancestral individuals.
yri_ceu_model <- function(p, n0) {
  split <- max(round(2 * n0 * p[["Tp"]]), 1)
  after <- max(round(2 * n0 * p[["T"]]), 1)
  founding <- data.frame(from = 1, to = 2, proportion = 1)
  exchange <- data.frame(from = 1:2, to = 2:1, proportion = p[["m"]] / (2 * n0))
  wf_model(
    function(t) {
      ceu <- p[["nu2B"]] * (p[["nu2F"]] / p[["nu2B"]])^((t - split - 0.5) / after)
      n0 * c(YRI = if (t == 0) 1 else p[["nu1F"]], CEU = if (t > split) ceu else 0)
    },
    mu = 1 / (4 * n0), sites = 1, generations = split + after,
    migration = function(t) if (t == split + 1) founding else if (t > split) exchange
  )
}

yri_ceu_fit <- function(data, start, n0) {
  wf_fit(
    data, function(p) yri_ceu_model(p, n0), start,
    lower = c(0.01, 0.01, 0.01, 0.001, 0.001, 0.001), upper = c(100, 100, 100, 10, 3, 3)
  )
}

# Standard scores of the sites with 1 to 10 copies in a neutral population at equilibrium. The exact
# chain is solved on the counts up to 400; beyond them the diffusion's 2 / k holds to within 1e-6.
low_count_scores <- function(sim) {
  size <- sim$model$chromosomes[1]
  step <- outer(1:1000 / size, 1:400, function(p, k) stats::dbinom(k, size, p))
  inflow <- c(1, numeric(399)) + as.vector((2 / 401:1000) %*% step[401:1000, ])
  exact <- solve(t(diag(400) - step[1:400, ]), inflow)[1:10] * size * sim$model$mutation[1]
  (tabulate(sim$counts, 10) - exact) / sqrt(exact)
}

# The largest relative difference over the cells that hold at least 1e-4 of the sites.
spectrum_error <- function(actual, expected) {
  used <- !is.na(expected) & expected >= 1e-4 * sum(expected)
  max(abs(as.vector(actual)[used] / as.vector(expected)[used] - 1))
}

# These take dadi's units, for 10,000 ancestors and theta = 1.
unit_demes <- function(demes, migrations = list()) {
  read_demes(list(time_units = "generations", demes = demes, migrations = migrations), 2.5e-5, 1)
}

two_epoch_demes <- function(nu, age) {
  epochs <- list(list(start_size = 1e4, end_time = 2e4 * age), list(start_size = 1e4 * nu))
  unit_demes(list(list(name = "YRI", epochs = epochs)))
}

two_epoch_generations <- function(nu, age) {
  wf_model(function(t) if (t == 0) 1e3 else 1e3 * nu, 2.5e-4, 1, round(2e3 * age))
}

isolation_demes <- function(nu1, nu2, age, m) {
  child <- function(name, nu) {
    list(name = name, ancestors = "ancestor", epochs = list(list(start_size = 1e4 * nu)))
  }
  ancestor <- list(name = "ancestor", epochs = list(list(start_size = 1e4, end_time = 2e4 * age)))
  unit_demes(
    list(ancestor, child("YRI", nu1), child("CEU", nu2)),
    list(list(demes = c("YRI", "CEU"), rate = m / 2e4))
  )
}

isolation_fit <- function(data, ...) {
  start <- c(nu1 = 1.5, nu2 = 0.7, age = 0.2, m = 1)
  wf_fit(
    data, isolation_demes, start, 0.01, 20, method = "diffusion", misidentification = TRUE, ...
  )
}
