tiny_counts <- function() {
  table <- utils::read.csv(tiny_path("tiny.csv"), colClasses = c(id = "character"))
  structure(as.matrix(table[-1]), dimnames = list(table$id, names(table)[-1]))
}

# The files tiny.bed, tiny.bim and tiny.fam in a temporary folder; returns their prefix.
copy_plink_set <- function(frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  file.copy(tiny_path(paste0("tiny.", c("bed", "bim", "fam"))), folder, copy.mode = FALSE)
  file.path(folder, "tiny")
}

refused <- function(path, text, ...) {
  error <- testthat::expect_error(read_genotypes(path, ...), text, class = "warpbio_file_error")
  testthat::expect_match(conditionMessage(error), sub("[.].*", "", basename(path)), fixed = TRUE)
}

test_that("every format gives the same calls", {
  expected <- tiny_counts()
  files <- c("tiny.bed", "tiny", "tiny.raw", "tiny.csv", "tiny_minus1.csv", "tiny_phased.vcf")
  for (file in c(files, "tiny_unphased.vcf")) {
    expect_identical(as.matrix(read_genotypes(tiny_path(file))), expected, label = file)
  }
  expect_message(g <- read_genotypes(tiny_path("tiny_multiallelic.vcf")), "Left out 3 records")
  expect_identical(as.matrix(g), expected)
  expect_identical(g$snps, read_genotypes(tiny_path("tiny.bed"))$snps)
  blupf90 <- as.matrix(read_genotypes(tiny_path("tiny.blupf90.txt")))
  expect_identical(unname(blupf90), unname(expected))
  expect_identical(rownames(blupf90), rownames(expected))
})

test_that("a .ped file counts the minor allele, which gives the same G", {
  g <- read_genotypes(tiny_path("tiny.ped"))
  expect_lte(max(summary(g)$snps$freq, na.rm = TRUE), 0.5)
  expect_close(grm(g), grm(tiny_counts()), 1e-13)
  bed <- read_genotypes(tiny_path("tiny.bed"))
  same <- g$snps$counted == bed$snps$counted
  expect_identical(as.matrix(g[, same]), as.matrix(bed[, same]))
})

test_that("a gzipped VCF is read", {
  path <- withr::local_tempfile(fileext = ".vcf.gz")
  connection <- gzfile(path, "w")
  writeLines(readLines(tiny_path("tiny_phased.vcf")), connection)
  close(connection)
  expect_identical(as.matrix(read_genotypes(path)), tiny_counts())
})

test_that("tables read the same as people save them", {
  changes <- list(
    tabs = function(x) gsub(",", "\t", x),
    blanks = function(x) gsub(",", " ", x),
    empty_for_na = function(x) gsub("NA", "", x),
    spreadsheet = function(x) {
      c("\ufeffHerd 7, 2024;;\r", ";;;\r", paste0(gsub(",", ";", x), "\r"), "", "")
    },
    id_last = function(x) sub("^([^,]*),(.*)$", "\\2,\\1", x),
    r_row_names = function(x) c(sub("^id,", "", x[1]), x[-1])
  )
  for (name in names(changes)) {
    g <- read_genotypes(changed_copy(tiny_path("tiny.csv"), changes[[name]]))
    expect_identical(as.matrix(g), tiny_counts(), label = name)
  }
  headless <- read_genotypes(changed_copy(tiny_path("tiny.csv"), function(x) x[-1]))
  expect_identical(unname(as.matrix(headless)), unname(tiny_counts()))
  nines <- changed_copy(tiny_path("tiny.csv"), function(x) gsub("NA", "9", x))
  expect_identical(as.matrix(read_genotypes(nines, na = 9)), tiny_counts())
  uncalled <- withr::local_tempfile(lines = c("a,9,9,9,1", "b,0,1,2,1"), fileext = ".csv")
  expect_identical(rownames(read_genotypes(uncalled, na = 9)), c("a", "b"))
})

test_that("dosages and polyploid calls are read", {
  read <- function(lines, ...) {
    path <- withr::local_tempfile()
    writeLines(lines, path)
    unname(as.matrix(read_genotypes(path, ...)))
  }
  dosages <- rbind(c(2, 0, NA), c(1.25, 0, 2))
  expect_identical(read(c("id;a;b;c", "x;2;0;NA", "y;1,25;0;2,0")), dosages)
  expect_identical(read(c("id,a,b,c", "x,1,-1,", "y,0.25,-1,1")), dosages)
  expect_identical(read(c("x 2.000.005.00", "y 1.250.002.00")), dosages)
  header <- "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tx\ty"
  vcf <- function(...) c(header, paste("1\t5\t.\tA\tG\t.\t.\t.", ..., sep = "\t"))
  expect_identical(read(vcf("GT:DS", "0/1:0.9", "./."), dosages = TRUE), cbind(c(0.9, NA)))
  expect_identical(read(vcf("GT", "1", "0/.")), cbind(c(2L, NA)))
  expect_identical(read(vcf("GT", "0/1/1/1", "0/0/0/1"), ploidy = 4), cbind(c(3, 1)))
  expect_error(read(vcf("GT", "0/1/1/1", "0/0/0/1")), "line 2: \"0/1/1/1\" for \"x\".*ploidy")
})

test_that("damaged PLINK files are refused with the place", {
  prefix <- copy_plink_set()
  bed <- paste0(prefix, ".bed")
  bytes <- readBin(bed, "raw", 1e4)
  writeBin(bytes[1:803], bed)
  refused(bed, "truncated at SNP 101")
  writeBin(c(bytes, bytes[4:11]), bed)
  refused(bed, "203 SNPs of the .bim file need 1627")
  writeBin(replace(bytes, 1, as.raw(0)), bed)
  refused(bed, "not a PLINK .bed file")
  writeBin(replace(bytes, 3, as.raw(0)), bed)
  refused(bed, "SNP by SNP")
  writeBin(bytes, bed)

  fam <- readLines(paste0(prefix, ".fam"))
  writeLines(fam[-2], paste0(prefix, ".fam"))
  expect_warning(read_genotypes(bed), "more animals than the 30")
  writeLines(replace(fam, 9, "other COW21 0 0 1 -9"), paste0(prefix, ".fam"))
  refused(bed, "fam\", line 9: the ID \"COW21\" .* on line 1.*family_ids")
  expect_identical(rownames(read_genotypes(bed, family_ids = TRUE))[9], "other_COW21")
  unlink(paste0(prefix, ".bim"))
  refused(bed, "bim\": there is no such file")
})

test_that("damaged text files are refused with the place", {
  damage <- function(file, line, pattern, replacement) {
    change <- function(x) replace(x, line, sub(pattern, replacement, x[line]))
    changed_copy(tiny_path(file), change, frame = parent.frame())
  }
  refused(damage("tiny.csv", 3, ",1,", ",7,"), "line 3: \"7\" for SNP \"snp001\" of \"COW34\"")
  refused(damage("tiny.csv", 3, ",1,", ",AG,"), "line 3: \"AG\"")
  refused(damage("tiny.csv", 3, ",1,", ",-1,"), "\"-1\" .* on line 3 belongs to the coding -1/0/1")
  refused(damage("tiny.csv", 3, "COW34", "COW21"), "line 3: the ID \"COW21\"")
  refused(damage("tiny.csv", 32, ",.$", ""), "line 32: .* 203 fields")
  refused(damage("tiny.csv", 1, "snp002", "snp001"), "line 1: the SNP name \"snp001\" is repeated")
  refused(damage("tiny.blupf90.txt", 2, " 1", " 3"), "line 2: \"3\" for SNP 1 ")
  refused(damage("tiny.blupf90.txt", 2, ".$", ""), "line 2: .* 202 characters")
  last <- length(readLines(tiny_path("tiny_phased.vcf")))
  refused(damage("tiny_phased.vcf", last, "[01][|][01]", "0|2"), paste0("line ", last, ": \"0.2\""))
  refused(damage("tiny_phased.vcf", last, "\t[^\t]*$", ""), "39 fields, but the header has 40")
  refused(changed_copy(tiny_path("tiny.csv"), function(x) x[1]), "no genotypes")

  ped <- damage("tiny.ped", 3, "-9 . .", "-9 G G")
  file.copy(tiny_path("tiny.map"), sub("ped$", "map", ped))
  withr::defer(unlink(sub("ped$", "map", ped)))
  refused(ped, "line 3: the call \"G G\" of SNP 1 has a third allele")
})

test_that("no damage to a file gets past the readers as anything but a classed error", {
  withr::local_seed(7)
  for (file in c("tiny.csv", "tiny.raw", "tiny.blupf90.txt", "tiny_unphased.vcf")) {
    bytes <- readBin(tiny_path(file), "raw", 1e6)
    path <- withr::local_tempfile(fileext = sub(".*[.]", ".", file))
    for (round in 1:25) {
      damaged <- replace(bytes, sample(length(bytes), 3), as.raw(sample(0:255, 3)))
      writeBin(if (round %% 2 == 0) head(damaged, sample(length(bytes), 1)) else damaged, path)
      outcome <- tryCatch(suppressMessages(read_genotypes(path)), error = identity)
      expect_s3_class(outcome, c("genotypes", "warpbio_file_error"))
    }
  }
})

test_that("PLINK's conventions hold for negative positions and for \"-\"", {
  ped <- function(calls, ..., positions = c(5, 9)) {
    lines <- paste("f", letters[seq_along(calls)], "0 0 1 -9", calls)
    map <- paste(1, c("s", "t"), 0, positions)
    unname(as.matrix(read_genotypes(saved(g.ped = lines, g.map = map), ...)))
  }
  calls <- c("A A A A", "A A A G", "- - G G")
  expect_identical(expect_dropped(ped(calls, positions = c(5, -9), na = "-"), "1 SNP"), {
    cbind(c(0L, 0L, NA))
  })
  expect_message(indel <- ped(c(calls, "A - A A")), "as an allele")
  expect_identical(indel[, 1], c(0L, 0L, 2L, 1L))
  expect_message(uncalled <- ped(c(calls, "A A - -")), "as a missing call")
  expect_identical(which(is.na(uncalled)), c(3L, 8L))
})
