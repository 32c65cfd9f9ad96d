# The SBML Test Suite and the BioModels, as the README beside them describes their files.

# Unpacks the suite once for each R session.
sbml_suite_folder <- function() {
  folder <- file.path(tempdir(), "test-suite")
  archive <- reference_path("sbml", "test-suite.tar.xz")
  if (!dir.exists(folder)) utils::untar(archive, exdir = tempdir())
  folder
}

# A row for each file of each case: `id`, `tier`, `tags`, `version` ("newest" or "l2v4") and `path`.
sbml_suite_files <- function() {
  cases <- utils::read.csv(reference_path("sbml", "cases.csv"), colClasses = "character")
  names <- cases[setdiff(names(cases), c("id", "tier", "tags"))]
  files <- data.frame(
    cases[c("id", "tier", "tags")],
    version = rep(c("newest", "l2v4"), each = nrow(cases)), name = unlist(names, use.names = FALSE)
  )
  files$path <- file.path(sbml_suite_folder(), files$id, files$name)
  files[nzchar(files$name), ]
}

read_suite_settings <- function(path) {
  lines <- grep(":", readLines(path, warn = FALSE), value = TRUE)
  values <- lapply(strsplit(sub("^[^:]*:", "", lines), ","), trimws)
  stats::setNames(lapply(values, function(x) x[nzchar(x)]), sub(":.*", "", lines))
}

# "pass", "wrong", "refused" (by name, as unsupported), or the message of any other failure.
run_suite_file <- function(path, ...) {
  beside <- function(ending) file.path(dirname(path), paste0(basename(dirname(path)), ending))
  settings <- read_suite_settings(beside("-settings.txt"))
  number <- lapply(settings[c("start", "duration", "steps", "absolute", "relative")], as.numeric)
  expected <- utils::read.csv(beside("-results.csv"), colClasses = "character")[-1]
  expected <- as.numeric(unlist(expected))
  solve <- function() {
    model <- suppressWarnings(read_sbml(path), classes = "warpbio_model_warning")
    ids <- settings$variables
    bracketed <- ids %in% intersect(settings$concentration, summary(model)$species$id)
    solution <- ode_solve(
      model, number$start + 0:number$steps * number$duration / number$steps,
      outputs = ifelse(bracketed, sprintf("[%s]", ids), ids), rtol = 1e-10, atol = 1e-15, seed = 1,
      ...
    )
    found <- unlist(as.list(solution)[-1])
    near <- abs(found - expected) <= number$absolute + number$relative * abs(expected)
    same <- ifelse(is.nan(expected), is.nan(found), found == expected)
    right <- length(found) == length(expected) && all(ifelse(is.finite(expected), near, same))
    if (isTRUE(right)) "pass" else "wrong"
  }
  tryCatch(
    solve(),
    warpbio_unsupported_error = function(e) "refused",
    error = conditionMessage, warning = conditionMessage
  )
}

# The outcomes, named by file.
run_suite_files <- function(files, ...) {
  stats::setNames(vapply(files$path, run_suite_file, "", ...), files$name)
}

# `n` files of a tier, evenly spread over it.
sample_tier <- function(files, tier, n) {
  files <- files[files$tier == tier & files$version == "newest", ]
  files[round(seq(1, nrow(files), length.out = n + 2))[seq_len(n) + 1], ]
}

biomodels <- function() utils::read.csv(reference_path("sbml", "biomodels.csv"))

read_biomodel <- function(id) read_sbml(reference_path("sbml", "biomodels", paste0(id, ".xml.xz")))

# The largest difference from the reference trajectory, in units of its tolerance.
biomodel_error <- function(id, rtol = 1e-10, atol = 1e-15, ...) {
  case <- biomodels()[biomodels()$id == id, ]
  path <- reference_path("sbml", "biomodels", paste0(id, ".csv.xz"))
  expected <- as.matrix(utils::read.csv(path, check.names = FALSE)[-1])
  found <- ode_solve(
    read_biomodel(id), seq(0, case$t_end, length.out = case$steps + 1),
    outputs = sprintf("[%s]", colnames(expected)), rtol = rtol, atol = atol, ...
  )
  largest <- rep(apply(abs(expected), 2, max), each = nrow(expected))
  max(abs(as.matrix(found[-1]) - expected) / (1e-4 * abs(expected) + 1e-6 * largest + 1e-12))
}
