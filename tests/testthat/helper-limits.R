# Calls past each stated limit, with a piece of the message that must refuse them.
past_limits <- list(
  "G larger than memory" = list("needs 8 TB", function() grm(matrix(0:1, 1e6, 2))),
  "A larger than memory" = list("needs 720 GB", function() {
    pedigree_matrix(data.frame(id = 1:3e5, sire = 0, dam = 0))
  }),
  "REML larger than memory" = list("dense covariance of the records needs", function() {
    records <- data.frame(id = 1:3e5, y = sin(1:3e5))
    mixed_model(y ~ (1 | id), records, variances = list(1, 1), solver = "dense", backend = "cpu")
  }),
  "beta values larger than memory" = list("needs 8 TB", function() beta_cdf(1:1e12, 2, 3)),
  "1e7 generations" = list("`generations`", function() wf_model(10, 0, 1, 1e7 + 1)),
  "65,535 populations" = list("65,535", function() wf_model(rep(10, 65536), 0, 1, 1)),
  "2^31 - 1 chromosomes" = list("2,147,483,647", function() wf_model(2^30, 0, 1, 1)),
  "4e9 mutations a generation" = list("mutations", function() {
    wf_simulate(wf_model(1e4, 1e-3, 1e9, 1), "empty")
  }),
  "2^31 mutations kept" = list("mutations", function() wf_simulate(wf_model(1e4, 1e-4, 1e9, 100))),
  "140 chromosomes in exact spectra" = list("140", function() {
    wf_expected_sfs(wf_model(c(100, 100), 1e-8, 1e6, 1e6), 71, method = "exact")
  }),
  "a spectrum larger than memory" = list("needs", function() {
    wf_sfs(wf_simulate(wf_model(c(10, 10, 10), 1e-8, 1e6, 1)), 1e5)
  }),
  "a sweep larger than memory" = list("needs", function() {
    ode_sweep(smooth_model(), parameter_grid(k = 1:2, x = 1:2, n = 4e4), 0:1000)
  }),
  "2^31 - 1 sets" = list("sets", function() {
    ode_sweep(smooth_model(), parameter_grid(k = 1:2, x = 1:2, n = 1e6), 1)
  }),
  "2^30 - 1 Sobol points" = list("`n`", function() {
    parameter_grid(k = 1:2, n = 2^30, type = "sobol")
  }),
  "1,111 Sobol dimensions" = list("1111", function() {
    parameter_grid(as.list(stats::setNames(1:1112, paste0("p", 1:1112))), n = 4, type = "sobol")
  }),
  "2^22 samples" = list("`samples`", function() {
    pk_fit(theophylline_model(), theophylline_data(), 2^22 + 1)
  }),
  "a simulation larger than memory" = list("needs", function() {
    pk_simulate(theophylline_model(), theophylline_data(), 2e9)
  }),
  "SBML: 500 levels" = list("nested more than 500", function() {
    read_sbml(write_sbml(strrep("<notes>", 1e5), strrep("</notes>", 1e5)))
  }),
  "SBML: 5,000 operations" = list("5000 operations", function() {
    read_sbml(write_sbml(xml("apply", "<plus/>", strrep("<cn>1</cn>", 1e5))))
  }),
  "SBML: 1,000,000 terms" = list("functions expanded", function() {
    doubling <- Map(sb_function, paste0("f", 1:40), sprintf("lambda(a, .f%d(.f%1$d(a)))", 0:39))
    sbml_model(
      sb_function("f0", "lambda(a, a)"), unlist(unname(doubling)), sb_parameter("x"),
      sb_rule("x", ".f40(1)")
    )
  })
)
