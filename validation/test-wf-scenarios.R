scenario_ids <- c(
  "neutral_equilibrium", "deleterious_recessive", "overdominance", "inbreeding", "bottleneck",
  "exponential_growth", "split_asymmetric_migration", "three_populations"
)

scenario_table <- function(scenario) utils::read.csv(reference_path("wright-fisher", scenario$file))

for (id in setdiff(scenario_ids, "split_asymmetric_migration")) {
  test_that(paste("the expected spectrum is exact:", id), {
    scenario <- wf_scenarios()[[id]]
    table <- scenario_table(scenario)
    model <- scenario_model(scenario)
    cells <- function(sampling) {
      scenario_cells(wf_expected_sfs(model, scenario$sample, sampling), table)
    }
    expect_each_close(cells("binomial"), table$expected, 1e-6)
    expect_each_close(cells("hypergeometric"), table$expected_hypergeometric, 1e-6)
  })
}

# Sites that segregate in the sample. In the two scenarios with large populations a million take
# 1e10 and 1e11 draws, so the processor does that only if WARPBIO_LONG_TESTS is set.
sites_wanted <- function(id, backend) {
  few <- switch(id, exponential_growth = 5e4, three_populations = 1e4, NA)
  if (backend == "reference") {
    return(if (is.na(few)) 1e4 else few / 30)
  }
  if (is.na(few) || backend == "cuda" || nzchar(Sys.getenv("WARPBIO_LONG_TESTS"))) 1.01e6 else few
}

for (backend in wf_backends) {
  for (id in scenario_ids) {
    test_that(paste0("the simulated spectrum fits: ", id, ", ", backend), {
      skip_unless_available(backend)
      scenario <- wf_scenarios()[[id]]
      table <- scenario_table(scenario)
      share <- sites_wanted(id, backend) / scenario$segregating
      sim <- wf_simulate(scenario_model(scenario, scenario$L * share), seed = 1, backend = backend)
      drawn <- wf_sfs(sim, scenario$sample, draw = TRUE, seed = 2)
      expect_poisson_fit(scenario_cells(drawn, table), table$expected * share)
    })
  }
}

for (backend in c("cpu", "cuda")) {
  test_that(paste("the benchmark's lowest population counts are those of the chain:", backend), {
    skip_unless_available(backend)
    sites <- c(cpu = 2.0678e8, cuda = 1.65424e10)[[backend]]
    sim <- wf_simulate(
      wf_model(1e5, 1e-9, sites, 1000, inbreeding = 1), seed = 1, backend = backend
    )
    z <- low_count_scores(sim)
    expect_lt(max(abs(z)), 4)
  })
}
