# The limits under kernel files that are given as path = lines.
limits_under <- function(..., blas = "") {
  files <- list("proc/meminfo" = "MemAvailable: 8000000 kB", ...)
  root <- withr::local_tempdir()
  for (name in names(files)) {
    dir.create(dirname(file.path(root, name)), FALSE, TRUE)
    writeLines(files[[name]], file.path(root, name))
  }
  cpp_machine_limits(root, blas)
}

test_that("a job's limits are found on its path in version 2 of control groups", {
  withr::local_envvar(SLURM_CPUS_PER_TASK = NA)
  expect_identical(limits_under()[1:2], list(memory = 8192e6, cores = NA_integer_))
  job <- limits_under(
    "proc/self/cgroup" = "0::/slurm/job_7/step_0",
    "sys/fs/cgroup/slurm/job_7/step_0/memory.max" = "max",
    "sys/fs/cgroup/slurm/job_7/step_0/cpu.max" = "max 100000",
    "sys/fs/cgroup/slurm/job_7/memory.max" = "2000000000",
    "sys/fs/cgroup/slurm/job_7/memory.stat" = c("anon 500000000", "file 900000000"),
    "sys/fs/cgroup/cpu.max" = "250000 100000"
  )
  expect_identical(job[1:2], list(memory = 1.5e9, cores = 3L))
})

test_that("they are found in version 1 too, and in Slurm's variable", {
  job <- function() {
    limits_under(
      "proc/self/cgroup" = c("5:cpuset:/other", "4:memory:/job", "3:cpu,cpuacct:/job"),
      "sys/fs/cgroup/memory/job/memory.limit_in_bytes" = "3000000000",
      "sys/fs/cgroup/memory/job/memory.stat" = c("rss 1", "total_rss 1000000000"),
      "sys/fs/cgroup/cpu/cpu.cfs_quota_us" = "-1",
      "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us" = "400000",
      "sys/fs/cgroup/cpu/job/cpu.cfs_period_us" = "100000"
    )
  }
  withr::local_envvar(SLURM_CPUS_PER_TASK = NA)
  expect_identical(job()[1:2], list(memory = 2e9, cores = 4L))
  withr::local_envvar(SLURM_CPUS_PER_TASK = "1")
  expect_identical(job()$cores, 1L)
  expect_identical(run_in_new_process(cat(warpbio::backend_info()$threads)), "1")
})

test_that("no more threads call OpenBLAS than it was built for", {
  callers <- function(description) limits_under(blas = description)$blas_callers
  expect_identical(callers("OpenBLAS 0.3.21 DYNAMIC_ARCH SkylakeX MAX_THREADS=64"), 64L)
  expect_identical(callers("OpenBLAS 0.3.21 Haswell SINGLE_THREADED"), 1L)
  expect_identical(callers(""), .Machine$integer.max)
})

test_that("a child that loads the package after a fork uses one thread", {
  skip_on_cran()
  threads <- run_in_new_process({
    cat(unlist(parallel::mclapply(1:2, function(i) warpbio::backend_info()$threads, mc.cores = 2)))
  })
  expect_identical(threads, "1 1")
})
