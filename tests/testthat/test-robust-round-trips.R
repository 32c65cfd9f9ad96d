# Random content, saved in a random way, must come back as it was.

random_ids <- function(n, odd = c(" ", ",", ";", "\"", "'")) {
  pieces <- c("a", "B", "0", "07", "1e3", "-", ".", "\u00e9", "\u00d1", "\u0416", odd)
  paste0(c("x", "0", "\u00e5"), replicate(n, paste(sample(pieces, 3), collapse = "")), seq_len(n))
}

# `cells` is a matrix of text, in which the numbers have decimal points.
save_table <- function(cells, numeric = FALSE, frame = parent.frame()) {
  separator <- sample(c(",", ";", "\t", "|"), 1)
  if (separator != "," && stats::runif(1) < 0.5) cells[numeric] <- chartr(".", ",", cells[numeric])
  quote <- grepl("[,;\" ]", cells) & !numeric | stats::runif(1) < 0.3
  cells[quote] <- paste0("\"", gsub("\"", "\"\"", cells[quote]), "\"")
  lines <- paste0(apply(cells, 1, paste, collapse = separator), sample(c("", separator), 1))
  lines <- c(if (stats::runif(1) < 0.3) c("Export of May", ""), append(lines, "", 2))
  text <- paste0(lines, sample(c("\n", "\r\n", "\r"), 1), collapse = "")
  encoding <- sample(c("UTF-8", "UTF-16LE", "UTF-16BE"), 1)
  if (encoding != "UTF-8" || stats::runif(1) < 0.5) text <- paste0("\ufeff", text)
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = frame)
  connection <- one_of(list(file, gzfile))(path, "wb")
  on.exit(close(connection))
  writeBin(iconv(text, "UTF-8", encoding, toRaw = TRUE)[[1]], connection)
  path
}

save_frame <- function(data, frame = parent.frame()) {
  cells <- rbind(names(data), sapply(data, function(x) ifelse(is.na(x), "NA", as.character(x))))
  save_table(cells, row(cells) > 1 & vapply(data, is.numeric, NA)[col(cells)], frame)
}

test_that("genotypes, records, pedigrees and PK data come back from any spreadsheet", {
  for (seed in 1:20) {
    withr::local_seed(seed)
    n <- sample(4:12, 1)
    id <- random_ids(n)
    counts <- random_counts(n, 5, missing = 0.1, seed = seed) / sample(c(1, 4), 1)
    rownames(counts) <- id
    expect_equal(as.matrix(read_genotypes(save_frame(data.frame(id, counts)))), counts)

    records <- data.frame(id, farm = rev(id), y = c(0.5, NA, round(rnorm(n - 2, 0, 1e3), 2)))
    expect_identical(read_records(save_frame(records)), records)

    ped <- data.frame(id, sire = c(NA, id[-n]), dam = c(NA, NA, id[1:(n - 2)]))
    expect_identical(read_pedigree(save_frame(ped)), ped)

    events <- data.frame(ID = rep(id, each = 2), TIME = c(0, 1.5), AMT = c(25, NA), DV = c(NA, 2.5))
    expect_identical(read_pk_data(save_frame(events)), events)
  }
})

test_that("matrices and spectra come back from their files", {
  folder <- withr::local_tempdir()
  for (seed in 1:30) {
    withr::local_seed(seed)
    n <- sample(3:9, 1)
    G <- crossprod(matrix(sample(-8:8, n^2, TRUE), n)) / 16 + diag(n) # exact in single precision
    dimnames(G) <- rep(list(random_ids(n)), 2)
    for (format in c("gcta", "blupf90", "asreml", "csv")) {
      expect_identical(read_grm(write_grm(G, file.path(folder, format), format)[1]), G)
    }
    dims <- sample(2:5, sample(3, 1), TRUE)
    x <- as_sfs(array(rexp(prod(dims))^20, dims), populations = random_ids(3, " ")[seq_along(dims)])
    expect_identical(read_sfs(write_sfs(x, file.path(folder, one_of(c("x.fs", "x.fs.gz"))))), x)
  }
})
