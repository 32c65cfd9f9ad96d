# fastsimcoal's .obs files. After a line that counts the observations, the layouts are
#   one deme    a line of labels d0_0, d0_1, ..., and a line of values
#   two demes   the labels of one deme, and then a line for each label of the other, with its values
#   any number  the number of demes and their sample sizes, and all values, the last deme fastest

is_obs_file <- function(text) grepl("^[\\s\"]*[0-9]+\\s+observation", text[1], TRUE, perl = TRUE)

# The file's name says whether it counts minor alleles.
names_minor_alleles <- function(path) {
  grepl("(MAFpop[0-9_]+|MSFS)[.]obs", basename(path), useBytes = TRUE)
}

read_obs <- function(text, lines, source, n, folded, mask_corners) {
  refuse <- function(i, ...) stop_file(source$name, ..., line = lines[i])
  if (!grepl("^[\\s\"]*1\\s", text[1], perl = TRUE)) {
    refuse(1, "there are several observations; only one can be read.")
  }
  if (length(text) < 3) refuse(length(text), "the spectrum is missing.")
  words <- obs_words(text[2], source)
  joint <- length(text) > 3 || grepl("^[\\s\"]*d", text[3], perl = TRUE)
  cells <- if (joint) {
    read_joint_obs(text, lines, source)
  } else {
    dims <- if (startsWith(words[1], "d")) length(words) else obs_dimensions(words)
    if (is.null(dims) || (startsWith(words[1], "d") && is.null(obs_deme(words)))) {
      refuse(2, "expected labels d0_0, d0_1, ..., or the number of demes and their sample sizes.")
    }
    array(parse_sfs_line(text[3], dims, source, lines[3]), dims)
  }
  if (length(cells) < 2) refuse(2, "there must be at least 2 cells.")
  if (!is.null(n) && !identical(as.numeric(n), dim(cells) - 1)) {
    refuse(
      2, "the samples have ", enumerate(dim(cells) - 1), " chromosomes, but `n` is ", enumerate(n),
      "."
    )
  }
  # In a pair out of more demes, the minor allele is that of them all, so the pair is folded anew.
  header <- list(dims = dim(cells), folded = folded && !joint)
  mask <- corner_mask(cells) & mask_corners
  check_sfs_values(as.vector(cells), mask, header, source$name, lines[3])
  x <- new_sfs(cells, dim(cells), mask, FALSE, NULL)
  if (folded) sfs_fold(x) else x
}

obs_words <- function(text, source) {
  words <- scan_line(text, "", source)
  if (any(nzchar(words))) words[nzchar(words)] else ""
}

obs_dimensions <- function(words) {
  numbers <- if (all(grepl("^[0-9]{1,9}$", words))) as.integer(words)
  if (length(numbers) > 1 && numbers[1] == length(numbers) - 1) numbers[-1] + 1L
}

# The deme's number in labels that count from 0, or NULL if they do not. Some programs leave it out.
obs_deme <- function(labels) {
  deme <- sub("^d([0-9]*)_0$", "\\1", labels[1])
  if (identical(labels, paste0("d", deme, "_", seq_along(labels) - 1)) && !grepl("[^0-9]", deme)) {
    as.numeric(paste0("0", deme))
  }
}

# The deme with the lower number comes first.
read_joint_obs <- function(text, lines, source) {
  rows <- text[-(1:2)]
  pattern <- "^[\\s\"]*(d[0-9]*_[0-9]+)\"?.?"
  across <- obs_words(text[2], source)
  demes <- c(obs_deme(across), obs_deme(sub(paste0(pattern, ".*"), "\\1", rows, perl = TRUE)))
  if (length(demes) < 2) {
    stop_file(
      source$name, "the columns must be labelled d0_0, d0_1, ..., and the rows d1_0, d1_1, ...",
      line = lines[2]
    )
  }
  values <- Map(function(row, line) {
    parse_sfs_line(row, length(across), source, line)
  }, sub(pattern, "", rows, perl = TRUE), lines[-(1:2)])
  cells <- matrix(unlist(values, use.names = FALSE), length(across))
  if (demes[1] > demes[2]) t(cells) else cells
}

obs_lines <- function(x, multidimensional) {
  expected_mask <- corner_mask(x) | (is_folded(x) & folded_away(dim(x)))
  if (any(is.na(x) & !expected_mask)) {
    warn("mask", "An .obs file has no mask, so the masked cells are written as they are.")
  }
  values <- known_values(x) * !(is_folded(x) & folded_away(dim(x)))
  cells <- array(sprintf("%.17g", values), dim(x))
  row <- function(...) paste(c(...), collapse = "\t")
  labels <- function(p) paste0("d", p - 1, "_", seq_len(dim(x)[p]) - 1)
  if (multidimensional || length(dim(x)) > 2) {
    first <- "1 observations. No. of demes and sample sizes are on next line"
    c(first, row(length(dim(x)), dim(x) - 1L), row(aperm(cells)))
  } else if (length(dim(x)) == 1) {
    c("1 observations", row(labels(1)), row(cells))
  } else {
    c("1 observations", row("", labels(1)), paste0(labels(2), "\t", apply(cells, 2, row)))
  }
}
