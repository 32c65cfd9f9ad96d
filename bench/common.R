# What every benchmark shares. Run them from the repository root: Rscript bench/<family>.R [case]...
library(warpbio)
source("bench/helper-time.R")

# One line of results: our warm time, our first call's and the peer's time in the same run.
report <- function(work, seconds, peer = NULL, peer_seconds = NULL, first = NULL) {
  cat(sprintf("%-58s %.4g s", work, seconds), sprintf("   first call %.3g s", first), sep = "")
  cat(sprintf("   %s %.4g s   ratio %.2f", peer, peer_seconds, peer_seconds / seconds), "\n")
}

# The wall time of each of `calls` calls of `work` in a new R process, which has loaded the package
# and been given this one's global variables and warpbio options. It has no cache of builds, not
# even the CUDA driver's. After three calls and `limit` seconds, the last time stands for the rest.
calls_in_new_process <- function(work, calls, limit = Inf) {
  file <- tempfile()
  on.exit(unlink(file))
  chosen <- options()[startsWith(names(options()), "warpbio.")]
  chosen$warpbio.cache <- FALSE
  job <- list(
    work = work, calls = calls, limit = limit, globals = as.list(globalenv()), options = chosen
  )
  saveRDS(job, file, compress = FALSE)
  rscript <- file.path(R.home("bin"), "Rscript")
  status <- system2(rscript, c("bench/first-call.R", shQuote(file)), env = "CUDA_CACHE_DISABLE=1")
  if (status != 0) stop("the new process failed")
  readRDS(file)
}

# What a script's first call of `work` takes, with CUDA's start and any build.
first_call <- function(work) calls_in_new_process(work, 1)

# Runs `case` at the best SIMD level, and again with AVX2 alone if that is another.
at_both_widths <- function(case) {
  for (level in unique(c(backend_info()$simd, if (grepl("avx", backend_info()$simd)) "avx2"))) {
    cat("With", level, "\n")
    before <- options(warpbio.simd = level)
    case()
    options(before)
  }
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
