# Forms of input that could be misread in silence, or could get past the checks.

test_that("an accent is the same whether or not it is a character of its own", {
  ped <- expect_silent(read_pedigree(saved(p.csv = c(
    "id,sire,dam", "Zoe\u0308,0,0", "Vie\u0323\u0302t,0,0", "\u0438\u0306,Vi\u1ec7t,Zo\u00eb"
  ))))
  expect_identical(ped$id, c("Zo\u00eb", "Vi\u1ec7t", "\u0439"))
  expect_named(read_records(saved(r.csv = c("ID,y\uffff", "a,1"))), c("id", "y\uffff"))
})

test_that("accents in paths and IDs survive the C locale", {
  skip_if_not(l10n_info()[["UTF-8"]], "the locale is not UTF-8")
  folder <- file.path(withr::local_tempdir(), "donn\u00e9es")
  dir.create(folder)
  inside <- function(name) paste0(folder, "/", name)
  G <- matrix(c(1, 0.5, 0.5, 1), 2, dimnames = rep(list(c("Zo\u00eb", "\u0416")), 2))
  writeLines(c("id,s1,s2", "Zo\u00eb,0,1", "\u0416,2,1"), inside("g.csv"))
  expect_file_error(read_grm(paste0(tempdir(), "/\xe9")), "not valid text")
  withr::local_locale(c(LC_CTYPE = "C"))
  for (name in c("G.grm.bin", "G.grm", "G.csv")) {
    write_grm(G, inside(name))
    expect_identical(read_grm(inside(name)), G)
  }
  expect_identical(rownames(read_genotypes(inside("g.csv"))), rownames(G))
  write_sfs(as_sfs(1:3, populations = "\u0416"), inside("s.fs"))
  expect_identical(attr(read_sfs(inside("s.fs")), "populations"), "\u0416")
})

test_that("PLINK files and files of IDs may be quoted, as write.table() leaves them", {
  x <- read_genotypes(saved(
    g.ped = c("\"f\" \"a\" 0 0 1 -9 \"A\" \"A\"", "\"f\" \"b\" 0 0 1 -9 \"0\" \"0\""),
    g.map = "1 \"s\" 0 1e+05"
  ))
  expect_identical(as.matrix(x), matrix(c(0L, NA), dimnames = list(c("a", "b"), "s")))
  ids <- function(...) rownames(read_grm(saved(...)))
  for (lines in list(c("\"f\" \"a\"", "\"f\" \"b\""), c("#fid;iid", "f;a", "f;b"))) {
    expect_identical(ids(G.REL = c("1", "0 1"), G.REL.ID = lines), c("a", "b"))
  }
  triplets <- c("1 1 1", "2 2 1")
  expect_identical(ids(G = triplets, G.id = c("\"a\",", "\"b\",")), c("a", "b"))
  expect_identical(ids(G = triplets, G_XrefID = c("\"7 a\"", "\"3 b\"")), c("a", "b"))
  expect_warning(ids(G = triplets, G.id = c("a,x", "b,y")), "further column")
  expect_file_error(ids(G = triplets, G_XrefID = c("1 a", "b")), "line 2: expected a number")
  expect_file_error(ids(G.rel = c("1", "0 1"), G.rel.id = c("f a", "f b c")), "line 2: found 3")
})

test_that("a lost column or a formatted number is refused", {
  with_map <- function(map) read_genotypes(saved(g.ped = "f a 0 0 1 -9 A G", g.map = map))
  expect_file_error(with_map("1\t\t0.5\t100"), "a field is empty")
  for (position in c("1.250", "1,000")) {
    expect_file_error(with_map(paste("1 s 0", position)), "line 1: the position")
    vcf <- sub("\t10\t", paste0("\t", position, "\t"), fuzz_vcf)
    expect_file_error(read_genotypes(saved(g.vcf = vcf)), "line 3: the position")
  }
  expect_file_error(read_genotypes(saved(g.csv = c("s1,s2", "0.5,1", "1.5,2"))), "in place of IDs")
  expect_file_error(read_grm(saved(G.csv = c("id,a,", "a,1,0", ",0,1"))), "column 3 has no ID")
  for (y in c("(1.5)", "1.5-", "1,234.5", "1\u00a0234,5")) {
    expect_file_error(read_records(saved(r.csv = c("id;y", paste0(1:2, ";", y)))), "not a number")
  }
  records <- read_records(saved(r.csv = c("id;born", "a;11.03.2020", ";12.03.2020")))
  expect_identical(records, data.frame(id = c("a", NA), born = c("11.03.2020", "12.03.2020")))
})

test_that("a point that may group thousands is not taken for a decimal in silence", {
  doubt <- "line 3: \"9.961\" may have a decimal point or a thousands separator"
  for (read in list(read_records, read_pk_data)) {
    table <- function(...) read(saved(t.csv = c("id;time;milk", ...)))
    expect_file_error(table("1;0;870", "1;3,85;9.961"), doubt)
    expect_warning(table("1;0;870", "1;3;9.961"), doubt, class = "warpbio_file_warning")
    expect_identical(expect_silent(table("1;0;870", "1;3.85;9.961"))$milk, c(870, 9.961))
    expect_identical(expect_silent(read(saved(t.csv = c("id,time,y", "1,0,9.961"))))$y, 9.961)
  }
  herds <- saved(t.csv = c("id;herd;y", "1;1.200;3,5"))
  expect_identical(read_records(herds, text = "herd")$herd, "1.200")
})

test_that("a row of totals is not taken for an animal or a subject", {
  path <- saved(t.csv = c("id,time,dam", "1,0,0", "2,1,0", "Total,1,0"))
  for (read in list(read_records, read_pk_data, read_genotypes, read_pedigree)) {
    expect_file_error(read(path), "line 4: \"Total\" seems to be a row of totals")
  }
})

test_that("a count in a file is not believed before it is checked", {
  withr::local_options(warpbio.host_memory = 1e7)
  expect_file_error(read_grm(saved(G = c("1 1 1", "70000 1 1"))), "line 2: .*animal 70000")
  long <- saved(r.csv = strrep(",", 2e6))
  expect_error(read_records(long), "A line of", class = "warpbio_memory_error")
})

test_that("code that is too deep, too long or not arithmetic is refused", {
  refused <- function(line, pattern) {
    expect_error(
      ode_model(c("d/dt(x) <- 1", line), initial = c(x = 0)), pattern,
      class = "warpbio_model_error"
    )
  }
  refused(paste0("a <- x", strrep("+x", 1e5)), "more than 10,000 operations")
  refused(paste(strrep("if (x < 1) a <- 1 else ", 1000), "a <- 2"), "200 levels deep")
  refused(paste(strrep("a", 1001), "<- 1"), "longer than 1,000 bytes")
  refused("a <- log(x, min())", "`min` has the wrong arguments")
  refused("a <- max(x, )", "argument is missing")
  refused("at(1:1e9, x <- 0)", "More than 10,000 times")
  refused("at(seq(Sys.getpid()), x <- 0)", "Sys.getpid")
  expect_error(pk_test_model("a <- sqrt(-1)", "y ~ add(a)"), "NaN", class = "warpbio_model_error")
  long <- paste0("y <- exp(e", strrep("+a", 1000), ")")
  expect_true(pk_test_model("a <- 1; e ~ 1", long, "y ~ add(a)")$etas$lognormal)
})
