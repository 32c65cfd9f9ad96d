read_pk_lines <- function(...) read_pk_data(withr::local_tempfile(lines = c(...)))

test_that("files are read as NONMEM users and spreadsheets save them", {
  expected <- data.frame(ID = 1L, TIME = c(0, 1.5), AMT = c(10, NA), DV = c(NA, 2.25))
  same <- function(...) expect_identical(read_pk_lines(...)[names(expected)], expected)
  same("#ID,TIME,AMT,DV", "1,0,10,.", "# dropped", "#1,1,,7", "C1,1,.,9", "1,1.5,,2.25")
  same(
    "Study 12", "", "C,id,Time,amt,dv", ".,1,0,10,.", "C,1,1,.,9", "C haemolysed", ",1,1.5,.,2.25"
  )
  same("ID TIME AMT DV", "- h mg mg/L", " 1  0   10 .", " 1  1:30 .  2.25")
  same("\"ID\";\"TIME\";\"AMT\";\"DV\"\r", "1;0;10;\r", "1;1,5;;2,25\r", ";;;\r")
  expect_identical(read_pk_lines("ID,TIME", "B1,0", "C1,0", "007,1")$ID, c("B1", "C1", "007"))
  expect_error(read_pk_lines("ID,TIME,DV", "1,0,1", "1,1,BLQ"), "line 3.*BLQ")
  expect_error(
    read_pk_lines("ID,TIME", "5,2", "", "5,1"), "Row 2 \\(line 4, subject 5\\): TIME goes"
  )
  expect_identical(read_pk_lines("ID,TIME", "1.0,0")$ID, 1L)
  expect_error(read_pk_lines("ID;TIME;AMT", "1;0,5;1.200"), "line 2.*thousands separator")
  expect_error(read_pk_lines("ID,DV", "1,2"), "no column TIME")
})

bolus_model <- function(...) pk_test_model("a <- 1", "d/dt(x) <- -0.1 * x", ..., "x ~ add(a)")
three_rows <- function(...) {
  transform(data.frame(ID = 8, TIME = c(0, 2, 5), AMT = c(0, 10, 0), EVID = c(2, 1, 0)), ...)
}

test_that("what cannot be right is refused with its row and subject", {
  refused <- function(pattern, ..., model = bolus_model()) {
    expect_error(
      pk_objective(model, three_rows(DV = 1, ...), 32), paste0("Row 2 \\(subject 8\\).*", pattern),
      class = "warpbio_data_error"
    )
  }
  refused("no AMT", AMT = c(0, NA, 0))
  refused("SS needs an II", SS = c(0, 1, 0))
  refused("ADDL needs an II", ADDL = c(0, 1, 0))
  refused("no `rate\\(x\\)`", RATE = c(0, -1, 0))
  refused("no `dur\\(x\\)`", RATE = c(0, -2, 0))
  refused("TIME goes back", TIME = c(3, 2, 5))
  refused("EVID must be", EVID = c(0, 7, 0))
  refused("CMT is not one", CMT = 2)
  refused("too many doses", ADDL = 1e12, II = 1e-9)
  refused("WT is missing", WT = c("70", ".", "70"), model = bolus_model("f(x) <- wt"))
  expect_error(pk_objective(bolus_model(), three_rows()), "Row 3 \\(subject 8\\): DV is missing")
  expect_error(pk_predict(bolus_model("f(x) <- FF"), three_rows()), "reads `FF`")
})

test_that("what may be wrong is flagged", {
  flagged <- function(pattern, data, model = bolus_model()) {
    expect_warning(result <- pk_predict(model, data), pattern, class = "warpbio_data_warning")
    result$PRED
  }
  expect_identical(flagged("Row 3 .*comes back", three_rows(ID = c(8, 9, 8))), 0)
  flagged("Row 2 .*`dur\\(x\\)` is not used", three_rows(), bolus_model("dur(x) <- 1"))
  expect_equal(flagged("Row 3 .*ADDL bolus", three_rows(ADDL = 1, II = 3)), 10 * exp(-0.3))
  pending <-
    data.frame(ID = 1, TIME = 0:2 * 2, EVID = c(1, 3, 0), AMT = c(10, 0, 0), ADDL = 1, II = 3)
  expect_equal(flagged("Row 1 .*pending at a reset", pending), 10 * exp(-0.1))
})

test_that("old rxode codes are doses", {
  coded <- data.frame(ID = 1, TIME = 0:3, EVID = c(101, 10101, 10101, 0), AMT = c(10, 4, -4, 0))
  expected <- 10 * exp(-0.3) + 40 * (1 - exp(-0.1)) * exp(-0.1)
  expect_equal(pk_predict(bolus_model(), coded)$PRED, expected)
})
