# What every benchmark shares. Run them from the repository root: Rscript bench/<family>.R [case]...
library(warpbio)

# The median wall time of `repeats` calls in seconds, after `warm_up` untimed ones.
time_median <- function(work, repeats = 3, warm_up = 1) {
  for (i in seq_len(warm_up)) work()
  median(vapply(seq_len(repeats), function(i) {
    gc()
    start <- Sys.time()
    work()
    as.numeric(Sys.time() - start, units = "secs")
  }, numeric(1)))
}

# The wall time of one call, with whatever a first call costs.
seconds_of <- function(work) time_median(work, repeats = 1, warm_up = 0)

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
