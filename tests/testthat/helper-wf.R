wf_backends <- c("reference", "cpu", "cuda")

# Cells that are independent Poisson counts must fit their expectation. Cells that expect under 5
# are pooled. A right sampler fails once in 10,000 seeds, and the seeds are fixed.
expect_poisson_fit <- function(observed, expected) {
  small <- expected < 5
  observed <- c(observed[!small], sum(observed[small]))
  expected <- c(expected[!small], sum(expected[small]))
  used <- expected > 0
  statistic <- sum((observed[used] - expected[used])^2 / expected[used])
  testthat::expect_gt(stats::pchisq(statistic, sum(used), lower.tail = FALSE), 1e-4)
}

# The cells of a spectrum without its corners.
inner_cells <- function(x) as.vector(x)[-c(1, length(x))]

drawn_cells <- function(model, n, backend, ..., seed = 1) {
  sim <- wf_simulate(model, ..., seed = seed, backend = backend)
  inner_cells(wf_sfs(sim, n, draw = TRUE, seed = seed))
}

# An oracle in plain R: the frequency after selection, the full transition matrix between the
# segregating counts of one population, and its equilibrium for one new mutation a generation.
selected_frequency <- function(x, s, h = 0.5, f = 0) {
  y <- 1 - x
  two <- (x^2 + f * x * y) * (1 + s)
  one <- 2 * x * y * (1 - f) * (1 + h * s)
  (two + one / 2) / (two + one + y^2 + f * x * y)
}

dense_transition <- function(from, to, select = identity) {
  outer(select(seq_len(from - 1) / from), seq_len(to - 1), function(p, k) stats::dbinom(k, to, p))
}

dense_equilibrium <- function(size, select = identity) {
  solve(t(diag(size - 1) - dense_transition(size, size, select)), c(1, numeric(size - 2)))
}

dense_sample <- function(sites, n) {
  x <- seq_along(sites) / (length(sites) + 1)
  as.vector(sites %*% outer(x, seq_len(n - 1), function(p, i) stats::dbinom(i, n, p)))
}

# Population 2 splits from 1; 3 is founded from both; then all exchange migrants.
admixture_model <- function(sites, s = 0, extra = 0) {
  wf_model(
    function(t) c(60, if (t >= 3) 25 + t else 0, if (t >= 10) 30 else 0, rep(20, extra)),
    1e-8, sites, 21,
    s = s,
    migration = function(t) {
      if (t == 3) {
        data.frame(from = 1, to = 2, proportion = 1)
      } else if (t == 10) {
        data.frame(from = 1:2, to = 3, proportion = c(0.3, 0.7))
      } else if (t > 10) {
        data.frame(from = c(1, 2, 3), to = c(2, 3, 1), proportion = c(0.02, 0.1, 0.001))
      }
    }
  )
}

# A root splits into A and B, which exchange migrants; C is a mixture of them, and gets a pulse.
admixed_graph <- function() {
  deme <- function(name, ..., epoch) list(name = name, ..., epochs = list(epoch))
  list(
    time_units = "generations",
    demes = list(
      deme("root", epoch = list(start_size = 1000, end_time = 300)),
      deme("A", ancestors = "root", epoch = list(start_size = 1500)),
      deme(
        "B",
        ancestors = "root",
        epoch = list(start_size = 500, end_size = 2000, size_function = "linear")
      ),
      deme(
        "C",
        ancestors = c("A", "B"), proportions = c(0.3, 0.7), start_time = 100,
        epoch = list(start_size = 400, end_size = 900)
      )
    ),
    migrations = list(
      list(demes = c("A", "B"), rate = 4e-4), list(source = "B", dest = "C", rate = 1e-3)
    ),
    pulses = list(list(sources = "A", dest = "C", proportions = 0.2, time = 50))
  )
}

island_pair <- function(size, rate, sites = 1e8) {
  graph <- list(
    time_units = "generations", defaults = list(epoch = list(start_size = size)),
    demes = list(list(name = "a"), list(name = "b")),
    migrations = list(list(demes = c("a", "b"), rate = rate))
  )
  read_demes(graph, 1e-8, sites)
}

# Each population is founded by the one before, and they then exchange migrants.
chain_model <- function(count, rate = 5e-4) {
  names <- paste0("p", seq_len(count))
  founded <- lapply(2:count, function(i) {
    list(name = names[i], ancestors = names[i - 1], start_time = 50 * (count + 1 - i))
  })
  graph <- list(
    time_units = "generations", defaults = list(epoch = list(start_size = 1000)),
    demes = c(list(list(name = "p1")), founded),
    migrations = lapply(2:count, function(i) list(demes = names[i - 1:0], rate = rate))
  )
  read_demes(graph, 1e-8, 1e8)
}
