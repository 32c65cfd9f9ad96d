# The work of tools/fuzz. A case is fixed by its target and seed. Cases run in a forked process, so
# that a crash or a hang costs one of them. The input of each new kind of fault is kept.
library(warpbio)
for (helper in Sys.glob("tests/testthat/helper-*.R")) source(helper)

arguments <- replace(c("", 1000, 1), seq_along(commandArgs(TRUE)), commandArgs(TRUE))
seeds <- as.integer(arguments[3]) - 1L + seq_len(as.integer(arguments[2]))
patience <- 60 # seconds for one case
folder <- tempfile()
dir.create(folder)
progress <- tempfile()
faults <- tempfile()
accepted <- tempfile()

note_fault <- function(target, seed, fault) {
  kind <- paste(target, gsub("[0-9]+|[^ -~]", "", substr(fault, 1, 70), useBytes = TRUE))
  if (!file.exists(faults) || !kind %in% readLines(faults)) {
    kept <- file.path(".build/fuzz", paste0(target, "-", seed))
    dir.create(kept, showWarnings = FALSE, recursive = TRUE)
    file.copy(dir(folder, full.names = TRUE), kept, overwrite = TRUE)
    cat(kept, ": ", encodeString(fault), "\n", sep = "")
  }
  cat(kind, "\n", file = faults, sep = "", append = TRUE)
}

run_cases <- function(target, seeds) {
  mem.maxVSize(1000) # MB, so that a huge vector is an error
  for (seed in seeds) {
    writeLines(as.character(seed), progress)
    outcome <- fuzz_outcome(target, seed, folder)
    if (outcome == "read") cat(".", file = accepted, append = TRUE)
    if (!outcome %in% c("read", "refused")) note_fault(target, seed, outcome)
  }
  TRUE
}

# Returns the seeds that are left after a crash or a hang.
supervise <- function(target, seeds) {
  writeLines(as.character(seeds[1]), progress)
  child <- parallel::mcparallel(run_cases(target, seeds))
  repeat {
    result <- suppressWarnings(parallel::mccollect(child, wait = FALSE, timeout = 1))
    if (isTRUE(result[[1]])) {
      return(integer())
    }
    stuck <- difftime(Sys.time(), file.mtime(progress), units = "secs") > patience
    if (!is.null(result) || stuck) break
  }
  if (is.null(result)) {
    tools::pskill(child$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(child))
  }
  seed <- as.integer(readLines(progress))
  note_fault(target, seed, paste(if (stuck) "hang" else "crash", toString(result[[1]])))
  seeds[seeds > seed]
}

for (target in grep(arguments[1], fuzz_target_names(), value = TRUE)) {
  file.create(accepted)
  left <- seeds
  while (length(left) > 0) left <- supervise(target, left)
  found <- if (file.exists(faults)) sum(startsWith(readLines(faults), paste0(target, " "))) else 0
  cat(sprintf(
    "%-12s %d cases, %.0f read, %d faults\n", target, length(seeds), file.size(accepted), found
  ))
}
quit(status = as.integer(file.exists(faults)))
