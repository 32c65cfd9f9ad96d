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

local_records <- function(..., ids = letters[1:4], frame = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".vcf", .local_envir = frame)
  fixed <- c("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
  header <- paste(c(fixed, ids), collapse = "\t")
  writeLines(c("##fileformat=VCFv4.2", header, gsub(" ", "\t", c(...))), path)
  path
}

one_population <- data.frame(sample = letters[1:4], population = "p")
unfolded_cells <- function(path, ...) {
  inner_cells(sfs_from_vcf(path, one_population, folded = FALSE, ...))
}

test_that("a call gives as many chromosomes as it has alleles", {
  expect_identical(unfolded_cells(local_vcf(c("1 0 0 0", "1 1 0 0", "0 0 0 1"))), c(2, 1, 0))
  x_linked <- local_vcf(c("1 0 0/0 0/0", "0 0 0/1 0/0", "./. 0 1/1 0/0", "0 0 ./1 0/0"))
  expect_message(cells <- unfolded_cells(x_linked), "Left out 2 sites")
  expect_identical(cells, c(2, 0, 0, 0, 0))
  expect_equal(unfolded_cells(x_linked, n = 5), c(2 * 5 / 6 + 1, 1, 0, 0))
  expect_identical(unfolded_cells(local_vcf("0/0/1/1 0 0 0|1"))[3], 1)
  expect_error(unfolded_cells(local_vcf("0/2 0 0 0")), "line 3", class = "warpbio_file_error")
})

test_that("only SNPs that passed count, and AA gives the ancestral allele", {
  records <- local_records(
    "1 1 . A G . LowQual . GT 0/1 0/0 0/0 0/0", "1 2 . AT A . PASS . GT 0/1 0/1 0/0 0/0",
    "1 3 . A * . PASS . GT 0/1 0/1 0/1 0/0", "1 4 . A <DEL> . PASS . GT 0/1 0/1 0/1 0/1",
    "1 5 . a g . . . DP:GT 9:0/0 9:0/0 9:0/0 9:0/1", "1 6 . A G,T . . . GT 0/2 0/0 0/0 0/1"
  )
  expect_message(
    cells <- unfolded_cells(records), "1 record with a FILTER.*several ALT.*3 records without"
  )
  expect_identical(cells, c(1, numeric(6)))
  annotated <- local_records(
    "1 1 . A G . PASS AA=G GT 0/1 1/1 1/1 1/1", "1 2 . A G . PASS DP=9;AA=a||| GT 0/1 0/0 0/0 0/0",
    "1 3 . A G . PASS AA=T GT 0/1 0/1 0/0 0/0", "1 4 . A G . PASS MAA=A GT 0/1 0/1 0/1 0/0"
  )
  expect_message(
    x <- sfs_from_vcf(annotated, one_population, ancestral = "AA"), "2 records with an AA"
  )
  expect_identical(as.vector(as.array(x)), c(NA, 2, numeric(6), NA))
})

test_that("sample names with a trailing blank match themselves", {
  ids <- paste0(letters[1:4], " ")
  vcf <- local_records("1 1 . A G . PASS . GT 0/1 0/0 0/0 0/0", ids = ids)
  expect_identical(sum(sfs_from_vcf(vcf, withr::local_tempfile(lines = paste0(ids, "\tp")))), 1)
})

test_that("the bootstrap resamples whole blocks, from a file or from genotypes", {
  vcf <- local_records(
    "1 1 . A G . . . GT 0/1 0/0 0/0 0/0", "2 5 . A G . . . GT 1/1 0/1 0/0 0/0",
    "1 10 . A G . . . GT 0/0 0/1 0/0 0/0", "1 11 . A G . . . GT 1/1 0/0 0/0 0/0"
  )
  run <- function(data) {
    sfs_from_vcf(data, one_population, bootstraps = 300, block_size = 10, seed = 1)
  }
  x <- run(vcf)
  expect_identical(run(read_genotypes(vcf)), x)
  expect_identical(inner_cells(x)[1:3], c(2, 1, 1))
  drawn <- vapply(attr(x, "bootstraps"), function(b) inner_cells(b)[1:3] / c(2, 1, 1), numeric(3))
  expect_identical(unique(colSums(drawn)), 3)
  expect_poisson_fit(tabulate(drawn[1, ] + 1, 4), 300 * dbinom(0:3, 3, 1 / 3))
  expect_error(sfs_from_vcf(vcf, one_population, bootstraps = 2, block_size = 0.5), "`block_size`")
})

test_that("the preview gives what each projection would keep", {
  vcf <- local_vcf(c("0/1 0/0 1/1 0/0", "1|1 0|1 ./. 1/1", "./. 0/1 ./. 0/0"))
  preview <- sfs_from_vcf(vcf, one_population, preview = TRUE)
  expect_identical(preview$sites, c(3, 3, 3, 3, 2, 2, 1, 1))
  kept <- vapply(2:8, function(n) sum(suppressMessages(unfolded_cells(vcf, n))), numeric(1))
  expect_equal(preview$segregating, c(0, kept))
})
