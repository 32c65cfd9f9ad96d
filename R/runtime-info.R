#' What this machine offers
#'
#' Reports the GPUs, threads, SIMD level and BLAS that warpbio will use and, if no GPU is usable,
#' the reason and the remedy. The options that it reflects are listed in [warpbio-package].
#'
#' @return A list of class `backend_info`:
#'   * `cuda`: `TRUE` when a GPU is usable; otherwise `reason` and `remedy` say why and what to do.
#'   * `devices`: a data frame with a row for each card.
#'   * `cuda_built`, `cuda_architectures`, `cuda_runtime`, `cuda_driver`: the build and the driver.
#'   * `threads`, `openmp`: the default number of threads, and whether the build has OpenMP.
#'   * `simd`: `"portable"`, `"avx2"`, `"avx512"` or `"avx512_popcnt"` (with VPOPCNTDQ).
#'   * `blas`, `blas_threads`: R's BLAS and its threads (`NA` if it does not say).
#'   * `libsbml`: the version of libSBML, or `NA` if the build cannot [read_sbml()].
#' @examples
#' backend_info()
#' backend_info()$cuda
#' @export
backend_info <- function() {
  cpu <- cpp_cpu_info(compute_settings("cpu"))
  gpu <- cpp_cuda_info()
  version <- function(v) if (v > 0) paste0(v %/% 1000, ".", v %% 1000 %/% 10) else NA_character_
  structure(
    list(
      cuda = gpu$usable,
      reason = if (!gpu$usable) gpu$reason,
      remedy = if (!gpu$usable) gpu$remedy,
      devices = data.frame(
        device = seq_along(gpu$name) - 1L, name = gpu$name, capability = gpu$capability / 10,
        multiprocessors = gpu$multiprocessors, memory = gpu$memory
      ),
      cuda_built = gpu$built,
      cuda_architectures = strsplit(gpu$architectures, " ", fixed = TRUE)[[1]],
      cuda_runtime = version(gpu$runtime),
      cuda_driver = version(gpu$driver),
      threads = cpu$threads,
      openmp = cpu$openmp,
      simd = cpu$simd,
      blas = if (nzchar(cpu$blas)) cpu$blas else extSoftVersion()[["BLAS"]],
      blas_threads = if (cpu$blas_threads > 0) cpu$blas_threads else NA_integer_,
      libsbml = if (nzchar(cpp_sbml_library())) cpp_sbml_library() else NA_character_
    ),
    class = "backend_info"
  )
}

#' @export
print.backend_info <- function(x, ...) {
  item <- function(label, ...) cat(sprintf("%-8s %s\n", label, paste0(...)), sep = "")
  if (nrow(x$devices) > 0) {
    item(
      paste0("GPU ", x$devices$device, ":"), x$devices$name,
      sprintf(", %.0f GB, compute capability %.1f", x$devices$memory / 1e9, x$devices$capability)
    )
  }
  if (!x$cuda) {
    item("GPU:", "none usable: ", x$reason, ".")
    item("Remedy:", x$remedy)
  }
  if (x$cuda_built) {
    item(
      "CUDA:", x$cuda_runtime, ", built for ", toString(paste0("sm_", x$cuda_architectures)),
      if (!is.na(x$cuda_driver)) paste0("; the driver supports ", x$cuda_driver)
    )
  }
  item("Threads:", x$threads, if (!x$openmp) " (built without OpenMP)")
  item("SIMD:", x$simd)
  item("BLAS:", x$blas, if (!is.na(x$blas_threads)) paste(",", counted(x$blas_threads, "thread")))
  item("libSBML:", if (is.na(x$libsbml)) "not in this build, so no read_sbml()" else x$libsbml)
  invisible(x)
}
