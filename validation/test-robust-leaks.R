# These take a few minutes, so they run only on request.
expect_no_leak_at_length <- function(work) {
  testthat::skip_if_not(nzchar(Sys.getenv("WARPBIO_LONG_TESTS")), "WARPBIO_LONG_TESTS is not set")
  expect_no_leak(work, 1000)
}

for (backend in c("cpu", "cuda")) {
  for (name in robust_job_names(backend)) {
    test_that(paste0("1,000 calls leak nothing: ", name, ", ", backend), {
      skip_unless_available(backend)
      work <- prepared_job(name, "tiny")
      expect_no_leak_at_length(function() work(backend))
    })
  }

  test_that(paste("1,000 calls that fail in the core leak nothing:", backend), {
    skip_unless_available(backend)
    indefinite <- diag(c(1, -1, 1))
    model <- wf_model(1e4, 1e-4, 1e9, 2)
    expect_no_leak_at_length(function() {
      tryCatch(grm_inverse(indefinite, backend = backend), warpbio_singular_error = identity)
      tryCatch(wf_simulate(model, "empty", backend = backend), warpbio_memory_error = identity)
    })
  })
}

test_that("1,000 files that are read, refused or written leak nothing", {
  vcf <- "../tests/testthat/tiny/tiny_phased.vcf"
  damaged <- changed_copy(vcf, function(lines) c(lines, "1\t2"))
  G <- grm(vcf)
  stored <- file.path(withr::local_tempdir(), "G.grm.bin")
  expect_no_leak_at_length(function() {
    read_genotypes(vcf)
    tryCatch(read_genotypes(damaged), warpbio_file_error = identity)
    write_grm(G, stored)
    read_grm(stored)
  })
})

test_that("1,000 SBML files that are read or refused leak nothing", {
  skip_without_libsbml()
  good <- write_sbml(sb_model(sb_parameter("x", 1), sb_rate("x", "-x")))
  bad <- write_sbml(sb_model(sb_parameter("x", 1), sb_rate("x", "-y")))
  expect_no_leak_at_length(function() {
    read_sbml(good)
    tryCatch(read_sbml(bad), warpbio_model_error = identity)
  })
})
