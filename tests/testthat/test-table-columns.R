full_sibs <- data.frame(id = 1:5, sire = c(0, 0, 1, 1, 3), dam = c(0, 0, 2, 2, 4))
inbreeding_of <- function(...) unname(pedigree_inbreeding(read_pedigree(...)))

test_that("a pedigree's columns are found under their usual names", {
  expected <- c(0, 0, 0, 0, 0.25)
  forms <- list(
    c("ID", "SireID", "DamID"), c("IID", "PID", "MID"), c("Animal ID", "father", "Mother.id")
  )
  for (names in forms) {
    table <- cbind(Sex = c(0, 0, 1, 2, 1), stats::setNames(full_sibs, names)[c(3, 1, 2)])
    expect_identical(expect_silent(inbreeding_of(table)), expected)
    path <- withr::local_tempfile()
    utils::write.csv(table, path)
    expect_identical(expect_silent(read_pedigree(path)), read_pedigree(full_sibs))
  }
})

test_that("positions count in silence only without a header or with no column to spare", {
  odd <- stats::setNames(full_sibs, c("Tag", "Bull", "Cow"))
  expected <- read_pedigree(full_sibs)
  expect_identical(expect_silent(read_pedigree(odd)), expected)
  expect_identical(expect_silent(read_pedigree(unname(as.matrix(cbind(odd, 7))))), expected)
  expect_warning(
    by_position <- read_pedigree(cbind(odd, born = 2020)),
    "column 1 \\(\"Tag\"\\) for id, column 2 \\(\"Bull\"\\) for sire",
    class = "warpbio_columns_warning"
  )
  expect_identical(by_position, expected)
  path <- withr::local_tempfile()
  utils::write.csv(cbind(id = 9, odd[3:1]), path)
  named <- c(id = "tag", sire = "Bull", dam = "Cow")
  expect_identical(expect_silent(read_pedigree(path, named)), expected)
  expect_identical(read_pedigree(odd[3:1], c(id = 3, dam = 1)), expected)
  expect_error(read_pedigree(odd, c(sire = "Ram")), "no column \"Ram\"", class = "warpbio_error")
  expect_error(read_pedigree(odd, c(father = "Bull")), "id, sire and dam", class = "warpbio_error")
})

test_that("populations come from PLINK's tables too", {
  calls <- as_genotypes(matrix(c(0, 1, 2), dimnames = list(c("a", "b", "c"), "s")))
  populations <- function(lines, ...) {
    attr(suppressMessages(sfs_from_vcf(calls, saved(p.txt = lines), ...)), "populations")
  }
  expect_identical(populations(c("FID IID Breed", "F1 a x", "F1 b y", "F2 c y")), c("x", "y"))
  expect_identical(populations(c("a a x", "b b x", "c c y")), c("x", "y"))
  expect_identical(populations(c("a x north", "b x north", "c y north")), c("x", "y"))
  lines <- c("id sex site", "a f x", "b m y")
  expect_warning(populations(lines), "\"sex\"\\) for population", class = "warpbio_columns_warning")
  expect_identical(populations(lines, columns = c(population = "site")), c("x", "y"))
})

test_that("IDs of genotypes, records and PK data are found by name, or as the caller says", {
  path <- withr::local_tempfile()
  expected <- matrix(0:1, dimnames = list(c("11", "12"), "s1"))
  for (name in c("id", "AnimalID")) {
    table <- stats::setNames(data.frame(11:12, 0:1), c(name, "s1"))
    utils::write.csv(table, path)
    expect_identical(as.matrix(read_genotypes(path)), expected)
    expect_identical(as.matrix(as_genotypes(table)), expected)
    expect_identical(read_records(path)$id, c("11", "12"))
  }
  tagged <- saved(g.csv = c("s1,Tag", "0,11", "1,12"))
  expect_identical(as.matrix(read_genotypes(tagged, id = "Tag")), expected)
  study <- saved(p.csv = c("Subject,Hours,Conc", "1,0,2"))
  renamed <- read_pk_data(study, c(ID = "Subject", TIME = "Hours", DV = "Conc"))
  expect_identical(renamed, data.frame(ID = 1L, TIME = 0, DV = 2))
})

test_that("names are found in a Turkish locale", {
  suppressWarnings(withr::local_locale(c(LC_CTYPE = "tr_TR.UTF-8")))
  skip_if(tolower("I") == "i", "there is no Turkish locale")
  path <- saved(p.csv = c("DAM,SIRE,ID,time", "0,0,a,1"))
  expect_identical(c(read_pedigree(path)$id, read_records(path)$id), c("a", "a"))
  expect_identical(read_pk_data(saved(p.csv = c("id,time", "1,2"))), data.frame(ID = 1L, TIME = 2))
})
