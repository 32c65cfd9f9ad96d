# PLINK's sets of files: .bed with .bim and .fam, and .ped with .map.

# The file of a PLINK set that has another extension, in the same letter case if there is one.
sibling <- function(path, extension) {
  stem <- sub("[.][^./]*([.]gz)?$", "", path)
  endings <- c(extension, chartr("a-z", "A-Z", extension), paste0(extension, ".gz"))
  candidates <- paste0(stem, ".", endings)
  c(candidates[file.exists(candidates)], candidates)[1]
}

main_plink_file <- function(path) {
  if (grepl("[.](bim|fam)$", fold_case(path))) {
    return(sibling(path, "bed"))
  }
  if (grepl("[.]map$", fold_case(path))) {
    return(sibling(path, "ped"))
  }
  candidates <- paste0(path, c("", ".bed", ".ped"))
  c(candidates[utils::file_test("-f", candidates)], path)[1]
}

read_snp_map <- function(path, encoding, layouts) {
  snps <- read_words(path, layouts, encoding)
  bad <- which(is.nan(parse_numbers(snps$position, whole = TRUE)))[1]
  if (!is.na(bad)) {
    stop_file(
      path, "the position ", quoted(snps$position[bad]), " is not a whole number.",
      line = attr(snps, "lines")[bad]
    )
  }
  snps
}

read_fam <- function(path, encoding) {
  columns <- c("family", "id", "sire", "dam", "sex")
  read_words(path, list(c(columns, "phenotype"), columns), encoding)
}

read_bed_files <- function(path, encoding) {
  animals <- read_fam(sibling(path, "fam"), encoding)
  snps <- read_snp_map(sibling(path, "bim"), encoding, list(
    c("chromosome", "id", "cm", "position", "counted", "other"),
    c("chromosome", "id", "position", "counted", "other")
  ))
  bed <- cpp_read_bed(compute_settings("cpu"), path, nrow(animals), nrow(snps))
  if (bed$spare_calls) {
    warn(
      "file", quoted(path), " seems to hold more animals than the ", nrow(animals), " of its .fam ",
      "file. If a line of that is lost, the animals after it have the wrong genotypes."
    )
  }
  list(calls = bed$calls, animals = animals, snps = snps, lines = attr(animals, "lines"))
}

read_ped_files <- function(source, options, encoding) {
  snps <- read_snp_map(sibling(source$name, "map"), encoding, list(
    c("chromosome", "id", "cm", "position"), c("chromosome", "id", "position")
  ))
  panel <- cpp_read_ped(compute_settings("cpu"), stream_of(source), nrow(snps), options)
  panel <- decode_panel(panel, source)
  if (panel$dash_is_missing) {
    inform("guess", "\"-\" is read as a missing call, since it would be a third allele.")
  } else if ("-" %in% unlist(panel$snps, use.names = FALSE)) {
    inform("guess", "\"-\" is read as an allele, as in PLINK. `na = \"-\"` makes it missing.")
  }
  panel$snps <- c(snps, panel$snps)
  panel
}

# A negative position is PLINK's mark for a SNP that is not to be used.
without_negative_positions <- function(x, path) {
  marked <- which(x$snps$position < 0)
  if (length(marked) == 0) {
    return(x)
  }
  if (length(marked) == ncol(x)) stop_file(path, "every SNP has a negative position.")
  inform("dropped", "Left out ", counted(length(marked), "SNP"), " with a negative position.")
  x[, -marked]
}
