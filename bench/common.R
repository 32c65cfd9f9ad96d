# What every benchmark shares. Run them from the repository root: Rscript bench/<family>.R [case]...
library(warpbio)
source("bench/helper-time.R")

# One line of results: our time and, if there is one, the peer's time in the same run.
report <- function(work, seconds, peer = NULL, peer_seconds = NULL) {
  cat(sprintf("%-58s %.4g s", work, seconds))
  cat(sprintf("   %s %.4g s   ratio %.2f", peer, peer_seconds, peer_seconds / seconds), "\n")
}

# Runs the cases named on the command line, or all of them. Those whose name starts with "gpu" are
# skipped without one. One that stops, as for want of its peer, does not hold up the rest.
run_cases <- function(cases) {
  wanted <- commandArgs(TRUE)
  if (length(wanted) == 0) wanted <- names(cases)
  unknown <- setdiff(wanted, names(cases))
  if (length(unknown) > 0) stop("no case ", unknown[1], "; choose from ", toString(names(cases)))
  cat("CPU:    ", sub(".*: ", "", grep("model name", readLines("/proc/cpuinfo"), value = TRUE)[1]))
  cat("\n")
  info <- print(backend_info())
  stopped <- FALSE
  for (name in wanted) {
    if (startsWith(name, "gpu") && !info$cuda) {
      cat(name, "skipped: no GPU\n")
      next
    }
    tryCatch(cases[[name]](), error = function(e) {
      cat(name, "stopped:", conditionMessage(e), "\n")
      stopped <<- TRUE
    })
  }
  if (stopped) quit(status = 1)
}

# The most memory that this process has held, in bytes, since it started or was last reset.
peak_memory <- function(reset = FALSE) {
  if (reset) writeLines("5", "/proc/self/clear_refs")
  1024 * as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE)))
}
