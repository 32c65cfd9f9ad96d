stop_file <- function(path, ..., line = NULL) {
  abort("file", quoted(path), if (!is.null(line)) sprintf(", line %.0f", line), ": ", ...)
}

# A path that R's file functions accept. Where the locale cannot spell it, as "C" cannot spell an
# accent, its UTF-8 bytes are taken for the name.
check_path <- function(path, arg = deparse(substitute(path))) {
  if (!validEnc(check_string(path, arg))) {
    stop_file(path, "the name is not valid text in this locale. Rename the file or its folder.")
  }
  if (Encoding(path) != "unknown" && is.na(iconv(enc2utf8(path), "UTF-8", ""))) {
    path <- rawToChar(charToRaw(enc2utf8(path)))
  }
  path
}

# The expanded path of an existing, readable file.
check_file <- function(path, arg = deparse(substitute(path))) {
  expanded <- path.expand(check_path(path, arg))
  if (dir.exists(expanded)) stop_file(path, "this is a folder, not a file.")
  if (!file.exists(expanded)) stop_file(path, "there is no such file.")
  if (file.access(expanded, 4) != 0) stop_file(path, "the file may not be read.")
  expanded
}

# The file that `path` stands for, through any symbolic links.
link_target <- function(path) {
  for (depth in 1:40) {
    link <- Sys.readlink(path)
    if (link %in% c("", NA)) break
    path <- if (startsWith(link, "/")) link else file.path(dirname(path), link)
  }
  path
}

check_writable <- function(target) {
  if (dir.exists(target)) stop_file(target, "this is a folder, not a file.")
  if (!dir.exists(dirname(target))) stop_file(target, "its folder does not exist.")
  if (file.access(dirname(target), 2) != 0) stop_file(target, "its folder may not be written.")
}

# Calls `write` with a temporary name beside each of `paths`, and renames them once it has returned,
# so that a failure or an interrupt leaves any earlier files whole. Their permissions carry over.
write_atomically <- function(paths, write) {
  targets <- vapply(path.expand(paths), link_target, "", USE.NAMES = FALSE)
  for (target in targets) check_writable(target)
  temporary <- tempfile(rep(".warpbio-", length(targets)), dirname(targets))
  on.exit(unlink(temporary))
  replacing <- file.exists(targets)
  file.create(temporary[replacing])
  Sys.chmod(temporary[replacing], "600")
  write(temporary)
  for (i in which(replacing)) Sys.chmod(temporary[i], file.mode(targets[i]), use_umask = FALSE)
  renamed <- suppressWarnings(file.rename(temporary, targets))
  if (!all(renamed)) stop_file(targets[!renamed][1], "the file could not be replaced.")
  invisible(paths)
}

# Evaluates `code`, which writes a file. R's connections only warn when the disk is full.
write_checked <- function(code) {
  tryCatch(code, warning = function(w) {
    abort("file", "A file could not be written: ", conditionMessage(w), ".")
  })
}

write_utf8 <- function(lines, path) write_checked(writeLines(lines, path, useBytes = TRUE))
