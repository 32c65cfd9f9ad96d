test_that("an ID from R matches the same ID from a file, however its accent is stored", {
  apart <- "Zoe\u0308"
  path <- saved(p.csv = c("id,sire,dam", paste0(apart, ",0,0")))
  expect_identical(dim(pedigree_matrix(path, ids = apart)), c(1L, 1L))
  G <- matrix(c(1, 0, 0, 1), 2, dimnames = rep(list(c(apart, "b")), 2))
  records <- data.frame(id = c("Zo\u00eb", "b"), y = 1:2)
  expect_identical(nobs(expect_silent(gblup(y ~ 1, records, G, variances = c(1, 1)))), 2L)
  expect_identical(dim(as_genotypes(G)["Zo\u00eb", apart]), c(1L, 1L))
})

test_that("IDs that R read in the C locale are written as they were", {
  withr::local_locale(c(LC_CTYPE = "C"))
  id <- rawToChar(as.raw(c(0x4d, 0xc3, 0xbc, 0x6c)))
  files <- write_grm(matrix(1, dimnames = list(id, id)), withr::local_tempfile(fileext = ".giv"))
  expect_identical(readBin(files[2], "raw", 10), charToRaw(paste0(id, "\n")))
  unlink(files)
})

test_that("IDs that have lost digits are refused", {
  lost <- function(code) expect_error(code, "digits of the ID .* lost", class = "warpbio_error")
  path <- saved(t.csv = c("id,time,dam", "2.76001E+14,0,0", "2.76002E+14,0,0"))
  for (read in list(read_pedigree, read_records, read_genotypes, read_pk_data)) lost(read(path))
  lost(read_pedigree(saved(p.csv = c("id;sire;dam", "a;2,76001E+14;0"))))
  long <- c(27600091234567801, 27600091234567802)
  lost(read_pedigree(data.frame(id = long, sire = 0, dam = 0)))
  lost(read_pedigree(data.frame(id = factor(2.76e16), sire = 0, dam = 0)))
  lost(pk_events(data.frame(ID = long, TIME = 0)))
  expect_identical(as_ids(276000912345678), "276000912345678")
})

test_that("a number is the same ID whatever class holds it", {
  ids <- c("99999", "100000", "100001")
  ped <- data.frame(id = c(99999, 1e5, 100001), sire = c(0, 0, 1e5), dam = NA_real_)
  labelled <- function(x) structure(x, class = c("labelled", "numeric"))
  # The bits of a small integer are those of that multiple of the least double.
  integer64 <- function(x) structure(x * 2^-1074, class = "integer64")
  for (convert in list(labelled, integer64, I, factor, as.character)) {
    table <- list2DF(replace(as.list(ped), "id", list(convert(ped$id))))
    expect_identical(expect_silent(read_pedigree(table))$id, ids)
  }
})
