# G and its inverse on real data, against rrBLUP, PLINK, AGHmatrix and ASRgenomics.

for (set in c("pine", "mice")) {
  for (backend in c("reference", "cpu", "cuda")) {
    test_that(paste("G and its inverse match other programs on", set, "-", backend), {
      skip_unless_available(backend)
      x <- reference_genotypes(set)
      compared <- 0
      for (name in names(expected_grms)) {
        how <- expected_grms[[name]]
        G <- despite_rare(grm(x, how[1], how[2], backend = backend)) # some pines have many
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
