grm_expected <- function(set, file) {
  path <- reference_path("grm", set, "expected", file)
  utils::read.delim(path, colClasses = if (startsWith(file, "by_")) c(id = "character") else NA)
}

# Compares all that the expected files hold of the matrix `name`. Returns 5 if they have it, else 0.
expect_reference_matrix <- function(M, set, name, tolerance = 1e-10) {
  close <- function(ours, theirs, part) expect_close(ours, theirs, tolerance, paste(name, part))
  v <- cos(seq_len(nrow(M)))
  figures <- grm_expected(set, "summary.tsv")
  figures <- unlist(figures[figures$matrix == name, c("trace", "sumsq", "min", "max", "vMv")])
  if (length(figures) == 0) {
    return(0L)
  }
  ours <- c(sum(diag(M)), sum(M^2), range(M), sum(v * M %*% v))
  close(ours[3:4], figures[3:4], "extremes")
  for (i in c(1, 2, 5)) close(ours[i], figures[i], names(figures)[i])
  if (set == "tiny") {
    whole <- read_expected_matrix(reference_path("grm", set, "expected", paste0(name, ".tsv")))
    testthat::expect_identical(dimnames(M), dimnames(whole))
    close(M, whole, "elements")
  } else {
    corners <- grm_expected(set, "corners.tsv")
    corners <- corners[corners$matrix == name, ]
    close(M[cbind(corners$i, corners$j)], corners$value, "corners")
  }
  for (file in list.files(reference_path("grm", set, "expected"), "^by_")) {
    animals <- grm_expected(set, file)
    for (part in list(list("diag", diag(M)), list("Mv", M %*% v))) {
      expected <- animals[[paste(name, part[[1]], sep = ".")]]
      if (!is.null(expected)) testthat::expect_identical(rownames(M), animals$id)
      if (!is.null(expected)) close(part[[2]], expected, part[[1]])
    }
  }
  length(figures)
}

# The X chromosome of the mice is left out of all expected values.
reference_genotypes <- function(set) {
  x <- read_genotypes(reference_path("grm", set, paste0(set, ".bed")))
  x[, x$snps$chromosome != "X"]
}
