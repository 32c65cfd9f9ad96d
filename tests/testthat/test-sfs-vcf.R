local_vcf <- function(sites, frame = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".vcf", .local_envir = frame)
  header <- "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d"
  records <- paste(1, seq_along(sites), ". A G . . . GT", sites)
  writeLines(c("##fileformat=VCFv4.2", gsub(" ", "\t", c(header, records))), path)
  path
}

test_that("sites are counted by population, and projected past missing calls", {
  vcf <- local_vcf(c("0/1 0/0 1/1 0/0", "1|1 0|1 0/0 1/1", "./. 0/1 0/1 0/0"))
  table <- withr::local_tempfile(lines = c("c sea", "b hill", "a hill"))
  expect_message(x <- sfs_from_vcf(vcf, table, folded = FALSE), "Left out 1 site")
  expect_identical(attr(x, "populations"), c("sea", "hill"))
  expect_identical(which(as.array(x) == 1), c(6L, 10L))

  where <- data.frame(Pop = c("sea", "hill", "hill"), ID = c("c", "b", "a"))
  projected <- sfs_from_vcf(vcf, where, n = c(hill = 2, sea = 2), folded = FALSE)
  expect_equal(as.vector(projected), c(0, 0, 0.5, 0.5, 1, 0.5, 0.5, 0, 0))
  expect_identical(sfs_from_vcf(vcf, where, 2), sfs_fold(projected))

  each <- data.frame(sample = c("b", "c", "d"), population = 1:3)
  three <- as.array(sfs_from_vcf(vcf, each, folded = FALSE))
  expect_identical(three[rbind(c(1, 3, 1), c(2, 1, 3), c(2, 2, 1))], c(1, 1, 1))
})

test_that("a population table that does not fit is an error", {
  vcf <- local_vcf("0/1 0/0 1/1 0/0")
  expect_error(sfs_from_vcf(vcf, data.frame(id = "z", pop = "x")), "no genotypes: \"z\"")
  expect_error(sfs_from_vcf(vcf, data.frame(id = c("a", "b"), pop = c("x", "X."))), "Spell them")
  expect_error(sfs_from_vcf(vcf, data.frame(id = "a", pop = 1:2)), "must be unique")
  expect_error(sfs_from_vcf(vcf, data.frame(id = "a", pop = "x"), 3), "at most 2 for \"x\"")
})

test_that("samples whose IDs are large numbers are found", {
  genotypes <- as_genotypes(matrix(1:0, 2, dimnames = list(c("100000", "200000"), NULL)))
  x <- sfs_from_vcf(genotypes, data.frame(id = c(1e5, 2e5), pop = "x"), folded = FALSE)
  expect_identical(inner_cells(x), c(1, 0, 0))
})
