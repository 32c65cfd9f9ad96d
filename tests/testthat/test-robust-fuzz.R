# A short run of what tools/fuzz does at length.
for (target in fuzz_target_names()) {
  test_that(paste("changed input is read or refused, and nothing else:", target), {
    folder <- withr::local_tempdir()
    unchanged <- vapply(1:6, fuzz_outcome, "", target = target, folder = folder, changes = 0)
    expect_identical(unique(unchanged), "read")
    outcomes <- vapply(1:40, fuzz_outcome, "", target = target, folder = folder)
    expect_identical(setdiff(outcomes, "read"), "refused")
  })
}
