test_that("a matrix comes back as it went in, from two bits a call", {
  x <- random_counts(67, 101, missing = 0.1)
  g <- as_genotypes(x)
  expect_identical(as.matrix(g), x)
  expect_identical(length(g$calls), 17L * 101L)
  expect_identical(as.matrix(as_genotypes(x - 1)), x)
  expect_identical(as.matrix(as_genotypes(data.frame(id = rownames(x), x))), x)
  expect_identical(as.matrix(as_genotypes(x / 4)), x / 4)
  expect_identical(as.matrix(as_genotypes(x / 4 - 1)), x / 4)
  expect_identical(c(as.matrix(as_genotypes(matrix(0:1), coding = "-101"))), 1:2)
})

test_that("subscripts work as for a matrix", {
  counts <- random_counts(67, 101, missing = 0.1)
  for (x in list(counts, counts / 4)) {
    g <- as_genotypes(x)
    expect_identical(as.matrix(g[c(9, 2, 66), -(3:50)]), x[c(9, 2, 66), -(3:50)])
    expect_identical(as.matrix(g[1:42, c("s7", "s1")]), x[1:42, c("s7", "s1")])
    expect_identical(as.matrix(g[, 1:101 > 90]), x[, 1:101 > 90])
    expect_identical(as.matrix(g["a5", ]), x["a5", , drop = FALSE])
    expect_identical(dim(g[0, ]), c(0L, 101L))
  }
  expect_error(g["cow", ], "No animal is called \"cow\"", class = "warpbio_input_error")
  expect_error(g[, 102], "beyond the 101 SNPs")
  expect_error(g[c(1, 1), ], "must be unique")
  expect_error(g[1], "two subscripts")
})

test_that("print and summary describe the panel", {
  x <- random_counts(67, 101, missing = 0.1)
  g <- as_genotypes(x)
  expect_output(print(g), "67 animals at 101 SNPs")
  facts <- summary(g)
  expect_equal(facts$snps$freq, unname(colMeans(x, na.rm = TRUE)) / 2)
  expect_equal(facts$snps$heterozygosity, unname(colMeans(x == 1, na.rm = TRUE)))
  expect_equal(facts$animals$call_rate, unname(rowMeans(!is.na(x))))
  expect_output(print(facts), sprintf("Missing calls: %.2f%%", 100 * mean(is.na(x))))
})

test_that("a bad matrix is refused with the place", {
  x <- random_counts(5, 6)
  expect_error(as_genotypes(replace(x, 7, 9)), "`x\\[2, 2\\]` must be .* 0 to 2, not 9")
  expect_error(as_genotypes(replace(x, 1:2, c(2, -1))), "`x\\[2, 1\\]`")
  expect_error(as_genotypes(replace(x, 3, Inf)), "`x\\[3, 1\\]`")
  expect_error(as_genotypes(x[c(1, 2, 1), ]), "\"a1\" is both number 1 and number 3")
  expect_error(as_genotypes(matrix("AG")), "numeric matrix")
})

test_that("genotypes survive saveRDS(), and a newer format is refused", {
  g <- as_genotypes(random_counts(9, 50))
  path <- withr::local_tempfile()
  saveRDS(g, path)
  expect_identical(grm(readRDS(path)), grm(g))
  g$format_version <- 99L
  expect_error(grm(g), "format version 99")
})

test_that("panels are renamed, and joined by SNP, allele and ID", {
  x <- read_genotypes(tiny_path("tiny.bed"))
  expect_identical(rbind(x[1:2, ], x[3:9, ], x[10:31, 203:1]), x)
  expect_identical(cbind(x[, 1:5], x[31:1, -(1:5)]), x)
  flipped <- count_other_allele(x[3:4, ], 1:2)
  flipped$snps[1:2, c("counted", "other")] <- x$snps[1:2, c("other", "counted")]
  expect_identical(rbind(x[1:2, ], flipped), x[1:4, ])
  half <- as.matrix(x[3, ]) / 2
  expect_equal(as.matrix(rbind(x[1:2, ], half)), rbind(as.matrix(x[1:2, ]), half))
  rownames(x) <- paste0("n", 1:31)
  expect_identical(rownames(as.matrix(x[2:3, ])), c("n2", "n3"))
  refused <- function(code, text) expect_error(code, text, class = "warpbio_input_error")
  refused(rbind(x, x), "must be unique")
  refused(rbind(x[1, ], x[2, -1]), "the same SNPs")
  refused(rownames(x) <- 1:2, "a name for each")
  refused(t(x), "as.matrix")
  refused(x - 1, "as.matrix")
  refused(x[1, 1] <- 0, "as.matrix")
  refused(rbind(parameter_grid(k = 1:2), parameter_grid(k = 3:4)), "as.data.frame")
})
