backend_names <- c("auto", "cuda", "cpu", "reference")
simd_levels <- c("portable", "avx2", "avx512", "avx512_popcnt")

#' Arguments of every compute function
#'
#' @param backend Where to compute: `"cuda"` (the GPU, or an error that says why not), `"cpu"`
#'   (all cores and SIMD), `"reference"` (plain and serial, to check the others) or `"auto"`
#'   (whichever of the first two is faster for this job). `NULL` takes the option
#'   `warpbio.backend`, or else `"auto"`.
#' @param threads The number of CPU threads. `NULL` takes the option `warpbio.threads`, or else
#'   all cores. A forked child, as under [parallel::mclapply()], always uses one.
#' @name compute-arguments
#' @keywords internal
NULL

# What a binding needs to make its context; with_context() in C++ reads the fields by position.
# A progress bar lives as long as `frame`.
compute_settings <- function(backend = NULL, threads = NULL, backends = backend_names,
                             frame = parent.frame()) {
  if (is.null(backend)) backend <- getOption("warpbio.backend", "auto")
  if (is.null(threads)) threads <- getOption("warpbio.threads")
  simd <- getOption("warpbio.simd")
  progress <- getOption("warpbio.progress")
  progress <- if (is.null(progress)) interactive() else check_flag(progress, "warpbio.progress")
  list(
    backend = check_choice(backend, backends),
    threads = if (is.null(threads)) 0 else check_count(threads, max = 4096),
    device = number_option("warpbio.device", 0),
    simd = if (is.null(simd)) "avx512_popcnt" else check_choice(simd, simd_levels, "warpbio.simd"),
    gpu_memory = number_option("warpbio.gpu_memory", 1),
    host_memory = number_option("warpbio.host_memory", 1),
    progress = if (progress) progress_reporter(frame)
  )
}

# 0 stands for an option that is not set.
number_option <- function(name, min) {
  value <- getOption(name)
  if (is.null(value)) 0 else check_number(value, min, arg = name)
}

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
