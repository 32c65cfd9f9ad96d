file_of <- function(text, frame = parent.frame()) {
  path <- withr::local_tempfile(.local_envir = frame)
  writeBin(if (is.raw(text)) text else charToRaw(text), path)
  path
}

test_that("a table reads the same however it was saved", {
  expected <- list(id = c("007", "Zo\u00eb"), sire = c("a b", ""), y = c("1.5", "2"))
  plain <- "id,sire,y\n007,a b,1.5\nZo\u00eb,,2\n"
  forms <- list(
    plain = plain,
    crlf = gsub("\n", "\r\n", plain),
    cr = gsub("\n", "\r", plain),
    bom = paste0("\ufeff", plain),
    semicolons = gsub(",", ";", plain),
    tabs = gsub(",", "\t", plain),
    hint = paste0("sep=|\n", gsub(",", "|", plain)),
    title = paste0("Herd 7, spring\n,,\n\n", plain),
    margins = ",id,sire,y,\n,007,a b,1.5,\n,,,,\n,Zo\u00eb,,2,",
    quotes = "\"id\",\"sire\",\"y\"\n=\"007\", \"a b\" ,1.5\nZo\u00eb,\"\",2\n",
    blanks = "id  sire y\n 007 \"a b\"\t1.5\nZo\u00eb \"\" 2\n",
    latin1 = iconv(plain, "UTF-8", "latin1", toRaw = TRUE)[[1]],
    utf16 = iconv(paste0("\ufeff", plain), "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]]
  )
  for (form in names(forms)) {
    table <- read_delimited(file_of(forms[[form]]), keys = "ID")
    expect_identical(as.list(table)[names(table)], expected, label = form)
  }
})

test_that("damaged tables name the line", {
  expect_error(
    read_delimited(file_of("a,b,c\n1,2,3\n\n4,5\n6,7,8\n")),
    "line 4: .* 2 fields, but .* 3 columns",
    class = "warpbio_file_error"
  )
  expect_error(read_delimited(file_of("a,b\n1,\"2\n3,4\n")), "line 2: a quote is never closed")
  expect_error(read_delimited(file_of("a,a\n1,2\n")), "two columns are called \"a\"")
  expect_error(read_delimited(file_of("\n\n")), "it is empty")
  expect_error(read_delimited(file_of("PK\003\004abc")), "Excel workbook")
  expect_error(read_delimited(file_of(as.raw(c(65, 0, 66)))), "not a text file")
})

test_that("gzipped files are read, and a truncated one is refused", {
  path <- withr::local_tempfile()
  connection <- gzfile(path, "w")
  writeLines(as.character(1:5000), connection)
  close(connection)
  expect_identical(read_text_lines(path), as.character(1:5000))
  expect_error(read_text_lines(file_of(readBin(path, "raw", 3000))), "truncated")
})

test_that("decimal commas are read, but not guessed", {
  column <- function(text) numeric_column(read_delimited(file_of(text)), "y", "f.csv")
  expect_identical(column("id;y\na;1,5\nb;NA\nc;1,250\n"), c(1.5, NA, 1.25))
  expect_error(column("id;y\na;900\nb;1,250\n"), "line 3: \"1,250\" .* thousands separator")
  expect_error(column("id;y\na;1\nb;two\n"), "line 3: \"two\" in column \"y\" is not a number")
})

test_that("sparse records at the top are not taken for titles, nor an ID with # for a comment", {
  ids <- function(...) {
    suppressMessages(read_pedigree(file_of(paste0(c(...), "\n", collapse = ""))))$id
  }
  offspring <- c("C,A,B,M", "D,A,B,F")
  expect_setequal(ids("A,,,M", "B,,,F", "Z,,,F", offspring), c("A", "B", "Z", "C", "D"))
  expect_setequal(ids("Z7,,,", "Y,A,,", offspring), c("A", "B", "Z7", "Y", "C", "D"))
  for (title in c("Pedigree,,,", "Herd 7,spring,,", "Saved:,2024,,", "# note,,,")) {
    expect_setequal(ids(title, "Z,,,F", offspring), c("A", "B", "Z", "C", "D"))
  }
  expect_setequal(ids("id,sire,dam,", "A,,,", "#12,A,,", "# a note,,,"), c("A", "#12"))

  animals <- function(...) rownames(read_genotypes(file_of(paste0(c(...), "\n", collapse = ""))))
  calls <- c("b,0,1,2,1,1,0,2,2", "c,1,1,2,1,1,0,2,2")
  expect_identical(animals("a,,,0,,,,,", calls), c("a", "b", "c"))
  expect_identical(animals("Batch,2,,,,,,,", toString(c("id", LETTERS[1:8])), calls), c("b", "c"))
})
