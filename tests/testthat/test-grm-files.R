test_that("text formats hold a matrix exactly, with awkward IDs", {
  G <- grm(tiny_path("tiny.bed"))[, ]
  ids <- replace(rownames(G), 1:3, c("Zo\u00eb, the \"first\"", "NA", "#4"))
  dimnames(G) <- list(ids, ids)
  G[1, 2] <- G[2, 1] <- 0
  for (format in c("blupf90", "asreml", "csv")) {
    path <- file.path(withr::local_tempdir(), "G.txt")
    for (size in c(31, 2, 1)) {
      part <- G[seq_len(size), seq_len(size), drop = FALSE]
      write_grm(part, path, format)
      expect_identical(read_grm(path), part, label = paste(format, size))
    }
  }
})

test_that("triplets are in the order that each program wants", {
  G <- matrix(c(1, 0.5, 0.25, 0.5, 2, 0, 0.25, 0, 3), 3, dimnames = rep(list(c("a", "b", "c")), 2))
  folder <- withr::local_tempdir()
  files <- write_grm(G, file.path(folder, "g.txt"), "blupf90")
  expect_identical(readLines(files[1]), c("1 1 1", "1 2 0.5", "1 3 0.25", "2 2 2", "3 3 3"))
  expect_identical(readLines(files[2]), c("1 a", "2 b", "3 c"))
  files <- write_grm(G, file.path(folder, "g.giv"))
  expect_identical(readLines(files[1]), c("1 1 1", "2 1 0.5", "2 2 2", "3 1 0.25", "3 3 3"))
  unlink(files[2])
  expect_identical(read_grm(files[1]), `dimnames<-`(G, rep(list(c("1", "2", "3")), 2)))
})

test_that("GCTA's files match PLINK's, both ways", {
  x <- read_genotypes(tiny_path("tiny.bed"))
  G <- grm(x, "standardized", "pairwise")
  expect_close(read_grm(tiny_path("expected", "plink2.grm.bin")), G, 1e-6)
  expect_identical(dimnames(read_grm(tiny_path("expected", "plink2"))), dimnames(G))
  expect_close(read_grm(tiny_path("expected", "plink2.rel")), G, 1e-5) # it has six digits

  files <- write_grm(G, file.path(withr::local_tempdir(), "ours"), genotypes = x)
  floats <- function(path) readBin(path, "double", 1000, size = 4)
  expect_close(floats(files[1]), floats(tiny_path("expected", "plink2.grm.bin")), 1e-6)
  expect_identical(readLines(files[2]), readLines(tiny_path("expected", "plink2.grm.id")))
  expect_identical(floats(files[3]), floats(tiny_path("expected", "plink2.grm.N.bin")))
  expect_identical(unique(floats(write_grm(G, files[1])[3])), 203)
})

test_that("damaged matrix files are refused with the place", {
  G <- grm(tiny_path("tiny.bed"))
  folder <- withr::local_tempdir()
  refused <- function(name, change, text) {
    path <- write_grm(G, file.path(folder, name))[1]
    writeLines(change(readLines(path)), path)
    expect_error(read_grm(path), text, class = "warpbio_file_error")
  }
  refused("g.grm", function(x) head(x, -3), "no diagonal element for animal 31")
  refused("g.grm", function(x) c(x, "32 1 0.5"), "line 497: animal 32 is beyond the 31 IDs")
  refused("g.grm", function(x) c(x, "1 2 9"), "another value for animals 1 and 2")
  refused("g.grm", function(x) replace(x, 5, "3 2 x"), "line 5: \"x\" is not a number")
  refused("g.csv", function(x) head(x, -1), "no row for \"COW39dup\"")
  refused("g.csv", function(x) replace(x, 3, sub(",-0", ",-1", x[3])), "must be symmetric")
  path <- write_grm(G, file.path(folder, "g.grm.bin"))[1]
  writeBin(readBin(path, "raw", 100), path)
  expect_error(read_grm(path), "100 bytes, but the 31 animals .* need 1,984")
})

test_that("a matrix that cannot be written leaves no file", {
  folder <- withr::local_tempdir()
  expect_error(write_grm(matrix(1:4, 2), file.path(folder, "g.csv")), "symmetric")
  expect_error(write_grm(diag(2), file.path(folder, "g.txt")), "give `format`")
  expect_error(write_grm(diag(2), file.path(folder, "no", "g.csv")), "folder does not exist")
  expect_length(list.files(folder, all.files = TRUE, no.. = TRUE), 0)
})
