# Another process holds nearly all of the card's memory, so nothing else may use the card while
# this runs. CUDA, its libraries and every kernel are first asked for while there is no room.
calls_on_a_full_card <- function() {
  other <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(other))
  leave <- function(bytes) {
    parallel::clusterCall(other, function(bytes) warpbio:::cpp_cuda_occupy(bytes), bytes)
  }
  jobs <- lapply(robust_jobs[robust_job_names("cuda")], function(job) job$prepare(job$cuda / 4))
  attempt <- function(name, room) {
    cat(sprintf("%5.1f s: %s with %s: ", proc.time()[["elapsed"]], name, room), file = stderr())
    result <- tryCatch(jobs[[name]]("cuda"), error = identity)
    message(if (inherits(result, "error")) conditionMessage(result) else "done")
    result
  }
  leave(0)
  results <- list("no context" = list(beta = attempt("beta", "no context")))
  leave(2e9)
  beta_cdf(0.5, 1, 1, backend = "cuda")
  for (spare in c(0, 3e7, 2e8, 1e9, Inf)) {
    leave(spare)
    room <- paste(spare, "bytes")
    results[[room]] <- sapply(names(jobs), attempt, room, simplify = FALSE)
  }
  leave(0)
  list(
    results = results, held = warpbio:::cpp_cuda_usage()$live,
    auto = attr(grm_inverse(banded_matrix(2e7)), "backend")
  )
}

test_that("a full card gives the same result or a memory error, and the next call works: cuda", {
  skip_unless_available("cuda")
  found <- call_in_new_process(calls_on_a_full_card, output = "")
  expected <- found$results[["Inf bytes"]]
  for (room in names(found$results)) {
    for (name in names(found$results[[room]])) {
      result <- found$results[[room]][[name]]
      label <- paste(name, "with", room, if (inherits(result, "error")) conditionMessage(result))
      if (inherits(result, "error")) {
        expect_true(inherits(result, "warpbio_memory_error"), label = label)
        expect_false(room %in% c("1e+09 bytes", "Inf bytes"), label = label)
      } else {
        expect_equal(result, expected[[name]], tolerance = 1e-9, label = label)
      }
    }
  }
  expect_identical(found[c("held", "auto")], list(held = 0, auto = "cpu"))
})

test_that("reliabilities are cut to what is free on the card: cuda", {
  skip_unless_available("cuda")
  # The 40,000 animals' relationships with the core take 640 MB, and the work on them as much again.
  herd <- small_herd(20000, 100, 200)
  H <- single_step(herd$ped, herd$genotypes, rownames(herd$genotypes)[seq(1, 40000, by = 20)], 0.5)
  run <- function() {
    quiet_fit(
      gain ~ farm + (1 | rel(id, H)), herd$records,
      variances = c(1, 1), solver = "iterative", backend = "cuda"
    )$effects[[1]]$reliability
  }
  expected <- run()
  warpbio:::cpp_cuda_occupy(1e9)
  withr::defer(warpbio:::cpp_cuda_occupy(Inf))
  expect_close(run(), expected, 1e-9)
})
