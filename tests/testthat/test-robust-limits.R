for (limit in names(past_limits)) {
  test_that(paste("a call past a limit is refused:", limit), {
    if (startsWith(limit, "SBML")) skip_without_libsbml()
    withr::local_options(warpbio.host_memory = 1e11)
    refusal <- past_limits[[limit]]
    expect_error(refusal[[2]](), refusal[[1]], fixed = TRUE, class = "warpbio_error")
  })
}
