# The diffusion engine and its fits. All cases need WARPBIO_REFERENCE, and "dadi" a Python that has
# dadi, named by WARPBIO_PYTHON.
source("bench/common.R")
source("validation/helper-wf.R")

reference_file <- function(name) {
  file.path(Sys.getenv("WARPBIO_REFERENCE"), "wright-fisher", "diffusion", name)
}
cases <- jsonlite::read_json(reference_file("spectra.json"))
names(cases) <- vapply(cases, `[[`, "", "id")

# A function that computes a case's spectrum.
spectrum_of <- function(case, s = case$s, ...) {
  model <- read_demes(reference_file(case$model), case$mu, case$sites, s, case$h)
  function() wf_expected_sfs(model, unlist(case$n), method = "diffusion", ...)
}

# Processor time, over enough calls for its clock.
warm_seconds <- function(work) {
  calls <- ceiling(0.2 / max(cpu_seconds(work), 0.005))
  cpu_seconds(function() for (i in seq_len(calls)) work(), 3) / calls
}

report_case <- function(case, ...) {
  work <- spectrum_of(case, backend = "cpu", threads = 1)
  error <- spectrum_error(work(), read_sfs(reference_file(case$file)))
  name <- sprintf("%s (error %.1g)", case$id, error)
  report(name, warm_seconds(work), ..., first = first_call(work))
}

report_gpu <- function(name, case, s = case$s) {
  on_gpu <- spectrum_of(case, s, backend = "cuda")
  on_cpu <- spectrum_of(case, s, backend = "cpu")
  threads <- paste(backend_info()$threads, "threads")
  report(name, time_median(on_gpu, 9), threads, time_median(on_cpu, 5), first = first_call(on_gpu))
  report("  on one thread", seconds_of(spectrum_of(case, s, backend = "cpu", threads = 1)))
}

report_fit <- function(name, fit) {
  name <- sprintf("%s, %d trials", name, fit()$evaluations)
  report(name, warm_seconds(fit), first = first_call(fit))
}

run_cases(list(
  spectra = function() for (case in cases) report_case(case),
  dadi = function() {
    python <- Sys.getenv("WARPBIO_PYTHON", "python3")
    for (case in Filter(function(case) length(case$n) > 1 && !is.null(case$dadi), cases)) {
      output <- system2(python, c("bench/wf-diffusion-dadi.py", case$id), stdout = TRUE)
      peer <- scan(text = output, quiet = TRUE)
      report_case(case, sprintf("dadi (error %.2g)", peer[2]), peer[1])
    }
  },
  dfe_fit = function() {
    data <- sfs_fold(read_sfs(reference_file("1KG_YRI_nonsynonymous.fs")))
    model <- read_demes(reference_file("yri_two_epochs.yaml"), 1.5e-8, 24014378)
    report_fit("Gamma effects", function() wf_dfe_fit(data, model, backend = "cpu", threads = 1))
  },
  isolation_fit = function() {
    data <- read_sfs(reference_file("1KG_YRI_CEU_synonymous.fs"))
    fit <- function() isolation_fit(data, backend = "cpu", threads = 1)
    report_fit("Isolation with migration", fit)
  },
  gpu_effects = function() {
    effects <- wf_dfe_discrete(-10^seq(-6, -3, length.out = 100), rep(0.01, 100))
    report_gpu("100 values of s, three populations", cases$gutenkunst_2009_deleterious, effects)
  },
  gpu_five = function() report_gpu("Five populations", cases$five_populations)
))
