# G and its inverse on real data, against rrBLUP, PLINK, AGHmatrix and ASRgenomics.

# Compares all that the expected files hold of the matrix `name`. Returns how many figures that was.
expect_reference_matrix <- function(M, set, name, tolerance = 1e-10) {
  table <- function(file, ...) utils::read.delim(reference_path("grm", set, "expected", file), ...)
  v <- cos(seq_len(nrow(M)))
  figures <- table("summary.tsv")
  figures <- unlist(figures[figures$matrix == name, c("trace", "sumsq", "min", "max", "vMv")])
  if (length(figures) == 0) {
    return(0)
  }
  ours <- c(sum(diag(M)), sum(M^2), range(M), sum(v * M %*% v))
  for (i in 1:5) expect_close(ours[i], figures[i], tolerance, paste(set, name, names(figures)[i]))
  corners <- table("corners.tsv")
  corners <- corners[corners$matrix == name, ]
  expect_close(M[cbind(corners$i, corners$j)], corners$value, tolerance, paste(name, "corners"))
  animals <- table("by_genotyped.tsv", colClasses = c(id = "character"))
  testthat::expect_identical(rownames(M), animals$id)
  for (part in list(list("diag", diag(M)), list("Mv", M %*% v))) {
    expected <- animals[[paste(name, part[[1]], sep = ".")]]
    if (!is.null(expected)) expect_close(part[[2]], expected, tolerance, paste(name, part[[1]]))
  }
  length(figures)
}

for (set in c("pine", "mice")) {
  for (backend in c("reference", "cpu", "cuda")) {
    test_that(paste("G and its inverse match other programs on", set, "-", backend), {
      skip_unless_available(backend)
      x <- read_genotypes(reference_path("grm", set, paste0(set, ".bed")))
      x <- x[, x$snps$chromosome != "X"]
      compared <- 0
      for (name in names(expected_grms)) {
        how <- expected_grms[[name]]
        G <- grm(x, how[1], how[2], backend = backend)
        compared <- compared + expect_reference_matrix(G, set, name)
      }
      expect_gte(compared, 20)
      G <- grm(x, backend = backend)
      inverse <- grm_inverse(0.99 * G, ridge = 0.01, backend = backend)
      expect_identical(expect_reference_matrix(inverse, set, "vr1_ridge_inv"), 5L)
      cause <- if (set == "mice") "more animals than SNPs" else "rows sum to zero"
      expect_error(grm_inverse(G, backend = backend), cause, class = "warpbio_singular_error")
    })
  }
}
