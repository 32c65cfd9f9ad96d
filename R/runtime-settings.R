backend_names <- c("auto", "cuda", "cpu", "reference")
simd_levels <- c("portable", "avx2", "avx512", "avx512_popcnt")

#' Arguments of every compute function
#'
#' @param backend Where to compute: `"cuda"` (the GPU, or an error that says why not), `"cpu"`
#'   (all cores and SIMD), `"reference"` (plain and serial, to check the others) or `"auto"`
#'   (whichever of the first two is faster for this job; it starts the GPU once the calls so far
#'   would have repaid that, so a repeated call may move there). `NULL` takes the option
#'   `warpbio.backend`, or else `"auto"`.
#' @param threads The number of CPU threads. `NULL` takes the option `warpbio.threads`, or else
#'   all cores. A forked child, as under [parallel::mclapply()], always uses one.
#' @name compute-arguments
#' @keywords internal
NULL

# What a binding needs to make its context; with_context() in C++ reads the fields by position.
# 0 stands for a number that is not set. A progress bar lives as long as `frame`.
compute_settings <- function(backend = NULL, threads = NULL, backends = backend_names,
                             frame = parent.frame()) {
  # One look-up, and no check of what is not set: this is much of the cost of a short call.
  set <- options(
    "warpbio.backend", "warpbio.threads", "warpbio.device", "warpbio.simd", "warpbio.gpu_memory",
    "warpbio.host_memory", "warpbio.progress"
  )
  if (is.null(backend)) backend <- set$warpbio.backend
  if (is.null(threads)) threads <- set$warpbio.threads
  simd <- set$warpbio.simd
  progress <- set$warpbio.progress
  progress <- if (is.null(progress)) interactive() else check_flag(progress, "warpbio.progress")
  list(
    backend = if (is.null(backend)) "auto" else check_choice(backend, backends),
    threads = if (is.null(threads)) 0 else check_count(threads, max = 4096),
    device = if (is.null(set$warpbio.device)) 0 else number_option("warpbio.device", 0),
    simd = if (is.null(simd)) "avx512_popcnt" else check_choice(simd, simd_levels, "warpbio.simd"),
    gpu_memory = if (is.null(set$warpbio.gpu_memory)) 0 else number_option("warpbio.gpu_memory", 1),
    host_memory =
      if (is.null(set$warpbio.host_memory)) 0 else number_option("warpbio.host_memory", 1),
    progress = if (progress) progress_reporter(frame)
  )
}

number_option <- function(name, min) check_number(getOption(name), min, arg = name)

# cli shows a bar only once a call has lasted two seconds, and removes it when `frame` exits.
progress_reporter <- function(frame) {
  force(frame)
  bar <- NULL
  function(step, fraction) {
    if (is.null(bar)) {
      bar <<- cli::cli_progress_bar(
        total = 1000, format = "{cli::pb_status} {cli::pb_bar} {cli::pb_percent}",
        auto_terminate = FALSE, current = FALSE, .envir = frame
      )
    }
    cli::cli_progress_update(set = 1000 * min(fraction, 1), status = step, id = bar, .envir = frame)
  }
}

# Stops with a memory error unless `bytes` more fit. `what` starts the message.
require_memory <- function(bytes, what) {
  invisible(cpp_require_memory(compute_settings("cpu"), bytes, what))
}
