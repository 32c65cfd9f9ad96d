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

two_animals <- matrix(c(1.5, -0.5, -0.5, 2), 2, dimnames = rep(list(c("a", "b")), 2))

test_that("two formats that share a file of IDs do not spoil each other", {
  for (names in list(c("g.grm.bin", "g.grm"), c("g.grm", "g.grm.bin"))) {
    paths <- file.path(withr::local_tempdir(), names)
    write_grm(two_animals, paths[1])
    expect_file_error(write_grm(two_animals[2:1, 2:1], paths[2]), "holds the IDs of")
    write_grm(two_animals, paths[2])
    for (path in paths) expect_identical(expect_silent(read_grm(path)), two_animals)
  }
})

test_that("an ID is never written as a spreadsheet's formula", {
  ids <- c("=1+1", "@a", "'=b", "-1", "+c,d", "'-2")
  G <- structure(diag(6), dimnames = list(ids, ids))
  path <- write_grm(G, withr::local_tempfile(fileext = ".csv"))
  expect_identical(readLines(path, 1), "id,'=1+1,'@a,''=b,-1,\"'+c,d\",''-2")
  expect_identical(read_grm(path), G)
})

test_that("writing over a file keeps its permissions and the links to it", {
  paths <- file.path(withr::local_tempdir(), c("g.csv", "link.csv"))
  file.symlink("g.csv", paths[2])
  write_grm(diag(2), paths[2])
  Sys.chmod(paths[1], "640", use_umask = FALSE)
  write_grm(two_animals, paths[2])
  expect_identical(Sys.readlink(paths[2]), "g.csv")
  expect_identical(read_grm(paths[1]), two_animals)
  expect_identical(format(file.mode(paths[1])), "640")
  expect_warning(write_grm(diag(2), sub("csv$", "sgiv", paths[1])), "plain text")
})

test_that("the matrices of ASReml, GCTA and PLINK are read", {
  same <- function(path) expect_identical(expect_silent(read_grm(path)), two_animals)
  ids <- c("#FID\tIID", "f\ta", "f\tb")
  triplets <- c("1 1 1.5", "2 1 -0.5", "2 2 2")
  same(saved(g.giv = c("!LDET -3.2 !GROUPSDF 0", triplets), g.giv.id = c("a", "b")))
  counted <- c("1\t1\t90\t1.5", "2\t1\t88\t-0.5", "2\t2\t91\t2")
  same(saved(g.grm = counted, g.grm.id = ids))
  same(saved(g.grm.gz = counted, g.grm.id = ids))
  same(saved(g.grm.sp = c("0 0 1.5", "1 0 -0.5", "1 1 2"), g.grm.id = ids))
  path <- saved(g.rel.bin = "", g.rel.id = ids)
  for (size in c(4, 8)) {
    for (values in list(c(two_animals), c(1.5, 0, -0.5, 2), c(1.5, -0.5, 2))) {
      writeBin(values, path, size)
      same(path)
    }
  }
})

test_that("triplets can stay sparse", {
  n <- 20000
  inverse <- pedigree_inverse(data.frame(id = 1:n, sire = (1:n) %/% 2, dam = 0))
  path <- write_grm(inverse, file.path(withr::local_tempdir(), "a.giv"))[1]
  withr::local_options(warpbio.host_memory = 1e8)
  sparse <- read_grm(path, sparse = TRUE)
  expect_identical(dimnames(sparse), dimnames(inverse))
  expect_identical(max(abs(sparse - inverse)), 0)
  read <- function(...) as.matrix(read_grm(saved(G = c(...)), sparse = TRUE))
  expect_identical(unname(read("2 2 2", "1 2 3", "2 1 3", "1 1 1")), matrix(c(1, 3, 3, 2), 2))
  expect_file_error(read("1 1 1", "2 1 3", "1 2 4", "2 2 1"), "line 3: an earlier line")
  expect_file_error(read("1 1 1", "2 1 3"), "no diagonal element for animal 2")
})
