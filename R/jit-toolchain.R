jit_memo <- new.env(parent = emptyenv())

# Builds that a lasting cache keeps; the least recently used go first.
max_cached_builds <- 200

# What C++ needs to compile a model; see read_toolchain(). It is cheap after the first call.
jit_toolchain <- function() {
  options <- list(getOption("warpbio.compiler"), getOption("warpbio.cache", FALSE))
  if (!identical(options, jit_memo$options) || !dir.exists(jit_memo$toolchain$cache)) {
    compiler <- find_compiler(options[[1]])
    include <- system.file("include", package = "warpbio", mustWork = TRUE)
    headers <- sort(list.files(include, recursive = TRUE, full.names = TRUE), method = "radix")
    program <- file.info(Sys.which(utils::head(compiler, 1)), extra_cols = FALSE)
    jit_memo$toolchain <- list(
      compiler = compiler, include = include, cache = open_cache(options[[2]]),
      lasting = !isFALSE(options[[2]]),
      fingerprint = paste(
        c(R.version$platform, tools::md5sum(headers), program$size, as.numeric(program$mtime)),
        collapse = " "
      )
    )
    jit_memo$options <- options
  }
  jit_memo$toolchain
}

# The words of the command, or none if it is not installed. Makeconf is read directly because
# `R CMD config` needs make and takes longer than a first solve may.
find_compiler <- function(chosen) {
  if (is.null(chosen)) {
    makeconf <- file.path(paste0(R.home("etc"), Sys.getenv("R_ARCH")), "Makeconf")
    lines <- if (file.exists(makeconf)) readLines(makeconf)
    command <- c(sub("^CXX17 *= *", "", grep("^CXX17 *=", lines, value = TRUE)), "c++")[1]
    chosen <- strsplit(trimws(command), " +")[[1]]
  } else if (!is.character(chosen) || length(chosen) == 0 || anyNA(chosen)) {
    stop_input("warpbio.compiler", "a command, as a character vector of its words", chosen)
  }
  if (length(chosen) > 0 && nzchar(Sys.which(chosen[1]))) chosen else character()
}

open_cache <- function(choice) {
  folder <- if (isFALSE(choice)) {
    file.path(tempdir(check = TRUE), "warpbio-models")
  } else if (isTRUE(choice)) {
    file.path(tools::R_user_dir("warpbio", "cache"), "models")
  } else {
    path.expand(check_string(choice, "warpbio.cache"))
  }
  dir.create(folder, showWarnings = FALSE, recursive = TRUE, mode = "0700")
  if (!dir.exists(folder) || file.access(folder, 2) != 0) {
    if (isFALSE(choice)) stop_file(folder, "compiled models cannot be written to this folder.")
    inform("compile", quoted(folder), " cannot be written, so builds last for this session only.")
    return(open_cache(FALSE))
  }
  builds <- list.files(folder, "^[0-9a-f]{32}[.](so|cubin)$", full.names = TRUE)
  newest_first <- builds[order(file.mtime(builds), decreasing = TRUE)]
  unlink(utils::tail(newest_first, -max_cached_builds))
  normalizePath(folder)
}
