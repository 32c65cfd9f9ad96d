test_that("A and its inverse match AGHmatrix, however the pedigree is ordered", {
  A <- read_expected_matrix(tiny_path("expected", "A.tsv"))
  inverse <- read_expected_matrix(tiny_path("expected", "Ainv.tsv"))
  ids <- rownames(A)
  expect_identical(dimnames(pedigree_matrix(tiny_path("pedigree.csv"))), dimnames(A))
  expect_message(messy <- read_pedigree(tiny_path("pedigree_messy.csv")), "added as founders")
  for (ped in list(read_pedigree(tiny_path("pedigree.csv")), messy)) {
    expect_each_close(pedigree_matrix(ped)[ids, ids], A, 1e-12)
    expect_close(as.matrix(pedigree_inverse(ped))[ids, ids], inverse, 1e-10)
    expect_equal(pedigree_inbreeding(ped)[ids], diag(A) - 1)
    expect_identical(
      pedigree_matrix(ped, c("1e3", "7", "007")), A[c("1e3", "7", "007"), c("1e3", "7", "007")]
    )
  }
  expect_s4_class(pedigree_inverse(messy), "dsCMatrix")
})

test_that("overlapping generations, selfing and single parents match the tabular method", {
  ped <- random_pedigree(401)
  A <- tabular_relationships(ped)
  expect_gt(sum(ped$sire == ped$dam & ped$sire > 0), 3)
  ids <- as.character(ped$id)
  shuffled <- ped[order(cos(ped$id)), ]
  expect_each_close(pedigree_inbreeding(shuffled, threads = 2)[ids], diag(A) - 1, 1e-13, 1e-15)
  expect_each_close(pedigree_matrix(shuffled, ids), A, 1e-13)
  expect_each_close(
    pedigree_matrix(shuffled, c(300, 17, 150)), A[c(300, 17, 150), c(300, 17, 150)], 1e-13
  )
  expect_close(as.matrix(pedigree_inverse(shuffled))[ids, ids], solve(A), 1e-10)
})

test_that("random mating, where paths to ancestors seldom meet, matches the tabular method", {
  withr::local_seed(2)
  parents <- function() c(integer(100), sample(100, 500, TRUE) + rep(0:4 * 100, each = 100))
  ped <- data.frame(id = 1:600, sire = parents(), dam = parents())
  ped$dam[c(150, 310, 480)] <- 0
  expect_each_close(pedigree_inbreeding(ped), diag(tabular_relationships(ped)) - 1, 1e-13, 1e-15)
})

test_that("`ids` must name some animals", {
  for (ids in list(numeric(), character(), NA, TRUE, list("7"), data.frame(id = "7"), sum)) {
    expect_error(
      pedigree_matrix(tiny_path("pedigree.csv"), ids), "IDs of at least one animal",
      class = "warpbio_input_error"
    )
  }
})

test_that("a very deep line works, and says when A has no inverse", {
  selfed <- data.frame(id = 1:3000, sire = 0:2999, dam = 0:2999)
  expect_equal(unname(pedigree_inbreeding(selfed)), 1 - 0.5^(0:2999))
  expect_error(pedigree_inverse(selfed), "fully inbred", class = "warpbio_singular_error")
  chain <- data.frame(id = 2e5:1, sire = c((2e5 - 1):1, 0), dam = NA)
  expect_identical(read_pedigree(chain)$id[1:2], c("200000", "199999"))
  expect_identical(
    rownames(pedigree_matrix(data.frame(a = c(1e5, 2e5), s = c(0, 1e5), d = 0))),
    c("100000", "200000")
  )
})

test_that("pedigree files read the same as spreadsheets save them", {
  path <- tiny_path("pedigree.csv")
  changes <- list(
    no_header = function(x) x[-1],
    other_words = function(x) c("Vache,Taureau,Maman", x[-1]),
    turned = function(x) sub("(.*),(.*),(.*)", "\\3,x,\\1,\\2", c("Animal,Father,Mother", x[-1])),
    blanks = function(x) gsub(",0(?=,|$)", ",", x, perl = TRUE),
    spreadsheet = function(x) paste0(c("\ufeffHerd book;;", ";;", gsub(",", ";", x), ";;"), "\r"),
    spaces = function(x) gsub(",", "   ", x[-1])
  )
  for (name in names(changes)) {
    expect_identical(
      read_pedigree(changed_copy(path, changes[[name]])), read_pedigree(path), label = name
    )
  }
  expect_identical(suppressMessages(tail(read_pedigree(tiny_path("tiny.fam"))$id, 1)), "COW39dup")
})

test_that("loops and conflicts are shown", {
  refused <- function(ped, text) {
    expect_error(read_pedigree(ped), text, class = "warpbio_pedigree_error")
  }
  refused(tiny_path("pedigree_bad_loop.csv"), "COW01 > COW11 > COW21 > COW01")
  refused(data.frame(id = "a", sire = 0, dam = "a"), ": a > a")
  refused(
    tiny_path("pedigree_bad_conflict.csv"), "line \\d+: COW21, COW11, 007\n  line \\d+: COW21, "
  )
  refused(data.frame(id = c("a", NA), sire = 0, dam = 0), "row 2 has no animal ID")
  refused(data.frame(id = "a", sire = 0), "animal, sire and dam")
  expect_error(pedigree_matrix(tiny_path("pedigree.csv"), c("7", "07")), "lacks 1 animal .* \"07\"")
})
