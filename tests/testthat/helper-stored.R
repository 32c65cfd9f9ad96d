# One small object of every class that users may store, and something to compute from each.
# tools/store-fixtures.R keeps a release's in stored/, and later releases must get the same values.

stored_grm_objects <- function() {
  herd <- function(file) system.file("extdata", file, package = "warpbio")
  more <- read_genotypes(herd("herd.bed"))[1:27, 1:150]
  genotypes <- more[1:24, ]
  G <- grm(genotypes)
  records <- data.frame(id = rownames(G), y = sin(1:24) + 3 * G[, 1])
  fit <- gblup(y ~ 1, records, genotypes, variances = c(1, 2))
  H <- single_step(herd("herd-pedigree.csv"), genotypes)
  formula <- stats::as.formula("y ~ (1 | rel(id, H))", list2env(list(H = H), parent = baseenv()))
  mixed <- mixed_model(formula, records, variances = c(1, 2))
  list(
    genotypes = genotypes, G = G, grm_model = attr(G, "model"), gblup = fit,
    G_inverse = grm_inverse(G, ridge = 0.01), genotype_qc = genotype_qc(genotypes, min_maf = 0.1),
    apy_inverse = apy_inverse(genotypes, rownames(G)[1:10], ridge = 0.01),
    snp_effects = snp_effects(fit), summary.gblup = summary(fit),
    summary.genotypes = summary(genotypes), more_genotypes = more, single_step = H,
    mixed_model = mixed, summary.mixed_model = summary(mixed),
    gwas = suppressWarnings(gwas(y ~ 1, records, genotypes))
  )
}

stored_wf_objects <- function() {
  build <- eval(quote(function(s) warpbio::wf_model(50, 1e-8, 1e8, 0, s = s)), baseenv())
  dfe <- wf_dfe_gamma(-0.01, 0.5)
  model <- wf_model(
    c(30, 20), 1e-8, 5e6, 12,
    s = dfe, migration = data.frame(from = 1, to = 2, proportion = 0.1)
  )
  data <- wf_sfs(wf_simulate(build(-0.01), seed = 1), 8, draw = TRUE, seed = 1)
  fit <- wf_fit(data, build, c(s = -0.005), lower = -0.2, upper = -1e-5)
  list(
    wf_dfe = dfe, wf_fitness = wf_fitness(1.01, 1), wf_model = model, sfs = sfs_fold(data),
    wf_simulation = wf_simulate(model, sample_at = 5, seed = 1), wf_fit = fit,
    wf_confint = confint(fit, replicates = 5, seed = 1)
  )
}

stored_ode_objects <- function() {
  model <- ode_model(
    "d/dt(n) <- if (t < 8) r * n * (1 - n / k) else -0.1 * n; when(n > 0.8 * k, n <- n / 2)",
    c(r = 0.6, k = 1000), c(n = 100)
  )
  grid <- parameter_grid(r = c(0.2, 1), k = c(500, 900), n = 5, type = "sobol")
  decay <- ode_model("d/dt(x) <- -r * x", c(r = 1), c(x = 1))
  objects <- list(
    extended_model = ode_model(
      "d/dt(x) <- input(t) - z * delay(x, 1); z^3 + z ~ x", NULL, c(x = 1, z = 1),
      list(input = data.frame(time = 0:2, value = c(0, 2, 1)))
    ),
    ode_model = model, parameter_grid = grid, ode_solution = ode_solve(model, 0:10),
    ode_sweep = ode_sweep(model, grid, 0:10), model_code = model_code(decay),
    ode_lyapunov = ode_lyapunov(decay, data.frame(r = 1:3), time = 5),
    ode_sobol = ode_sobol(decay, list(r = 0:1, x = 1:2), 1, n = 64, seed = 1),
    ode_refine = ode_refine(decay, parameter_grid(r = 0:9, x = 1:9), 0.1, "final", "x", times = 1)
  )
  if (is.na(backend_info()$libsbml)) {
    return(objects)
  }
  clock <- read_sbml(system.file("extdata", "clock.xml", package = "warpbio"))
  c(objects, list(sbml_model = clock, summary.sbml_model = summary(clock)))
}

stored_fit_objects <- function() {
  model <- ode_model("d/dt(x) <- -k * x", c(k = 0.5), c(x = 10))
  problem <- ode_problem(model, data.frame(time = 1:5, x = c(6.3, 3.5, 2.4, 1.2, 0.9)))
  fit <- ode_fit(problem, starts = 4, seed = 1)
  list(ode_problem = problem, ode_fit = fit, ode_profile = stats::profile(fit, "k"))
}

stored_pk_objects <- function() {
  example <- new.env()
  sys.source(system.file("examples", "pk-fit.R", package = "warpbio"), example)
  fit <- example$fit
  weighed <- pk_fit(fit$model, transform(fit$data, WT = 50 + 4 * fit$data$ID), 64, seed = 1)
  list(
    pk_model = example$model, pk_fit = fit, summary.pk_fit = summary(fit),
    pk_objective = pk_objective(fit$model, fit$data, 128, seed = 1),
    pk_vpc = pk_vpc(fit, replicates = 20, bins = 4, plot = FALSE, seed = 1),
    pk_bootstrap = pk_bootstrap(fit, replicates = 3, samples = 128, seed = 1),
    pk_fit_with_weights = weighed, pk_search = pk_search(weighed, "WT", "cl")
  )
}

stored_objects <- function() {
  c(
    stored_grm_objects(), stored_wf_objects(), stored_ode_objects(), stored_pk_objects(),
    stored_fit_objects(),
    list(backend_info = backend_info(), backend_selftest = backend_selftest("grm"))
  )
}

# Every object must print, and plot if its class can. These compute with it too.
use_stored <- function(x) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  for (object in x) {
    stopifnot(length(utils::capture.output(print(object))) > 0)
    if (!is.null(utils::getS3method("plot", class(object)[1], TRUE))) plot(object)
  }
  design <- data.frame(ID = 1, TIME = c(0, 2, 9), AMT = c(50, 0, 0))
  carried <- wf_simulate(wf_model(c(30, 20), 0, 1, 0, s = x$wf_dfe), x$wf_simulation, seed = 1)
  values <- list(
    genotypes = grm(x$genotypes), genotype_qc = as.matrix(x$genotype_qc$genotypes),
    G = grm_update(x$G, x$more_genotypes)$G, G_inverse = x$G_inverse %*% x$G,
    gblup = tidy(x$gblup, "breeding_values")$estimate, apy_inverse = as.matrix(x$apy_inverse),
    gblup_prediction = predict(x$gblup, x$genotypes),
    snp_effects = predict(x$snp_effects, x$genotypes),
    mixed_model = if (!is.null(x$mixed_model)) predict(x$mixed_model, x$genotypes),
    wf_dfe = wf_expected_sfs(wf_model(20, 1e-8, 1e8, 0, s = x$wf_dfe), 4),
    wf_fitness = wf_expected_sfs(wf_model(20, 1e-8, 1e8, 0, s = x$wf_fitness), 4),
    wf_model = wf_simulate(x$wf_model, "empty", seed = 1)$arisen,
    wf_simulation = wf_sfs(x$wf_simulation, 3, generation = 5), continued = wf_sfs(carried, 3),
    sfs = unlist(sfs_stats(x$sfs)), wf_fit = c(coef(x$wf_fit), AIC(x$wf_fit), fitted(x$wf_fit)),
    ode_model = ode_solve(x$ode_model, 0:10, rtol = 1e-10)$n,
    parameter_grid = as.data.frame(x$parameter_grid), ode_sweep = as.data.frame(x$ode_sweep)$value,
    extended_model = if (!is.null(x$extended_model)) {
      suppressMessages(ode_solve(x$extended_model, 0:3, rtol = 1e-10))
    },
    sbml_model = if (!is.null(x$sbml_model)) ode_solve(x$sbml_model, 0:5, rtol = 1e-10),
    ode_problem = if (!is.null(x$ode_problem)) ode_objective(x$ode_problem, rtol = 1e-10)$nll,
    ode_fit = if (!is.null(x$ode_fit)) c(vcov(x$ode_fit), predict(x$ode_fit, times = 1)$simulated),
    ode_profile = if (!is.null(x$ode_profile)) confint(x$ode_profile),
    pk_model = pk_predict(x$pk_model, design)$PRED,
    pk_fit = c(vcov(x$pk_fit), pk_predict(x$pk_fit, design)$PRED),
    pk_bootstrap = confint(x$pk_bootstrap),
    pk_search = if (!is.null(x$pk_search)) pk_parameters(x$pk_search$fit)$cl
  )
  lapply(values, function(value) as.numeric(unlist(value)))
}

stored_matrix_files <- c(gcta = "G.grm.bin", blupf90 = "G.txt", asreml = "G.giv", csv = "G.csv")

# The calls whose checkpoints are stored. Those of the other functions are in checkpoints/.
checkpointed_calls <- function(x) {
  decay <- x$ode_problem$model
  list(
    ode_fit = function(...) ode_fit(x$ode_problem, starts = 4, seed = 1, ...)$starts$nll,
    ode_sobol = function(...) ode_sobol(decay, list(k = 0:1, x = 1:2), 1, n = 64, seed = 1, ...),
    ode_refine = function(...) {
      ode_refine(decay, parameter_grid(k = 0:9, x = 1:9), 0.1, "final", "x", times = 1, ...)$above
    },
    pk_search = function(...) pk_search(x$pk_fit_with_weights, "WT", c("cl", "v"), ...)$steps$m2ll
  )
}

store_release <- function(folder) {
  objects <- suppressMessages(stored_objects())
  # The report would name the host.
  attr(objects$backend_selftest, "machine")$system <- "Linux"
  saveRDS(
    list(objects = objects, values = use_stored(objects)), file.path(folder, "objects.rds"),
    compress = "xz"
  )
  for (format in names(stored_matrix_files)) {
    write_grm(objects$G[1:5, 1:5], file.path(folder, stored_matrix_files[[format]]), format)
  }
  write_sfs(objects$sfs, file.path(folder, "spectrum.fs"))
  calls <- checkpointed_calls(objects)
  before <- options(warpbio.shards = 2)
  on.exit(options(before))
  for (name in names(calls)) {
    suppressMessages(calls[[name]](backend = "cpu", checkpoint = file.path(folder, name)))
  }
}
