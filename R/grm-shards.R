# A shard of G is a block of its lower triangle, which needs only the genotypes of its two sides.

# 680 MB of doubles.
max_block_side <- 9216

# The row of element i of a lower triangle stored by rows: the least r with r (r + 1) / 2 >= i.
triangle_row <- function(i) ceiling((sqrt(8 * i + 1) - 1) / 2)

# `packed` blocks hold floats, laid out as in a .grm.bin file.
open_grm_job <- function(x, model, spec, scaling, packed) {
  choose <- function() {
    settings <- scaling$settings
    if (settings$backend == "cuda") settings$backend <- "cpu"
    route <- cpp_product_route(settings, panel_of(x), spec)
    backend <- job_backend(scaling, route$backend)
    grain <- if (backend == "cuda") 1e14 else 1e11 * worker_threads(scaling) # a second's work
    count <- shard_count(scaling, nrow(x)^2 * ncol(x) / 2, grain)
    # A block, its divisor or its copy, and its floats.
    widest <- min(max_block_side, if (settings$host_memory > 0) sqrt(settings$host_memory / 24))
    step <- if (backend == "cpu") route$alignment else 4
    side <- step * max(1, min(ceiling(nrow(x) / triangle_row(count) / step), floor(widest / step)))
    cuts <- c(seq(0, nrow(x) - 1, by = side), nrow(x))
    list(backend = backend, shards = length(cuts) * (length(cuts) - 1) / 2, cuts = cuts)
  }
  inputs <- list(
    genotypes = list(x$calls, nrow(x), x$ploidy), method = list(model$method, model$missing),
    "frequencies or weights" = list(model$freq, model$weights, model$counted),
    "use of `file`" = packed
  )
  open_job(scaling, "grm", inputs, choose())
}

# The animals of block i. Blocks are numbered along the rows of the triangle.
block_animals <- function(job, i) {
  row <- triangle_row(i)
  cuts <- job$choices$cuts
  list(rows = cut_items(cuts, row), columns = cut_items(cuts, i - row * (row - 1) / 2))
}

block_arguments <- function(job, x, spec) {
  function(i) {
    block <- block_animals(job, i)
    diagonal <- block$rows[1] == block$columns[1]
    spec["diagonal"] <- list(if (diagonal) spec$diagonal[block$rows])
    list(panel_of_animals(x, block$rows), if (!diagonal) panel_of_animals(x, block$columns), spec)
  }
}

multiply_shard <- function(rows, columns, spec) {
  cpp_multiply(compute_settings(), rows, columns, spec)
}

assemble_grm <- function(x, model, spec, scaling) {
  require_memory(8 * nrow(x)^2, paste("A", nrow(x), "x", nrow(x), "matrix"))
  job <- open_grm_job(x, model, spec, scaling, packed = FALSE)
  G <- matrix(0, nrow(x), nrow(x), dimnames = list(rownames(x), rownames(x)))
  on.exit(rm(G)) # or R would copy the result when the caller sets an attribute
  run_shards(job, "multiply_shard", block_arguments(job, x, spec), function(i, value) {
    block <- block_animals(job, i)
    G[block$rows, block$columns] <<- value
    if (block$rows[1] != block$columns[1]) G[block$columns, block$rows] <<- t(value)
    attr(G, "backend") <<- attr(value, "backend")
    attr(G, "kernel") <<- attr(value, "kernel")
  })
  G
}

# The block of G and, if it differs from pair to pair, that of the numbers of SNPs.
pack_shard <- function(rows, columns, spec) {
  specs <- c(list(spec), if (!is.null(spec$counted)) list(called_spec(spec$counted)))
  lapply(specs, function(spec) {
    cpp_pack_block(compute_settings(), multiply_shard(rows, columns, spec))
  })
}

stream_grm <- function(x, model, spec, scaling, file) {
  settings <- scaling$settings
  ids <- writable_ids(rownames(x), "x")
  write_gcta_files(file, ids, model, counted = TRUE, function(matrix_file, counts_file) {
    job <- open_grm_job(x, model, spec, scaling, packed = TRUE)
    files <- c(matrix_file, counts_file)
    write_checked(file.create(files))
    run_shards(job, "pack_shard", block_arguments(job, x, spec), function(i, value) {
      block <- block_animals(job, i)
      for (k in seq_along(value)) {
        cpp_write_block(settings, files[k], value[[k]], range(block$rows), range(block$columns))
      }
    })
    if (is.null(spec$counted)) {
      cpp_write_matrix(settings, counts_file, "gcta", snp_counts(model, ids), ids)
    }
  })
}
