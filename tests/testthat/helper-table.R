file_of <- function(text, frame = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = frame)
  writeBin(if (is.raw(text)) text else charToRaw(text), path)
  path
}

# Writes files, given as name = lines, into a folder of their own, and returns the first path.
saved <- function(..., frame = parent.frame()) {
  files <- list(...)
  paths <- file.path(withr::local_tempdir(.local_envir = frame), names(files))
  Map(writeLines, files, paths, useBytes = TRUE)
  paths[1]
}

expect_file_error <- function(code, pattern) {
  testthat::expect_error(code, pattern, class = "warpbio_file_error")
}

# A file of `lines` in an encoding.
encoded_file <- function(lines, encoding, frame = parent.frame()) {
  file_of(iconv(paste0(lines, "\n", collapse = ""), "UTF-8", encoding, toRaw = TRUE)[[1]], frame)
}

table_of <- function(text, ...) {
  source <- local_source(file_of(text), table_options(...))
  read_table(source, list("id"))
}

expect_dropped <- function(code, pattern) {
  testthat::expect_message(result <- code, pattern, class = "warpbio_dropped_message")
  result
}
