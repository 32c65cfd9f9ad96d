# A seed as a whole number from 0 to 2^53 - 1, which C++ casts to a Philox key. `NULL` draws one
# from R's generator, so that set.seed() works; any other seed leaves that generator alone.
resolve_seed <- function(seed) {
  if (is.null(seed)) {
    return(sum(floor(stats::runif(2) * 2^26) * c(2^26, 1)))
  }
  seed <- as.numeric(check_number(seed, 1 - 2^53, 2^53 - 1, whole = TRUE))
  if (seed < 0) seed + 2^53 else seed
}

# Evaluates `code` with R's generator at `seed`, and then puts the generator back as it was. With
# `seed = NULL` the generator simply runs on.
with_seed <- function(seed, code) {
  if (is.null(seed)) {
    return(code)
  }
  state <- get0(".Random.seed", globalenv(), inherits = FALSE)
  set.seed(resolve_seed(seed) %% .Machine$integer.max)
  on.exit(if (is.null(state)) {
    rm(".Random.seed", envir = globalenv())
  } else {
    assign(".Random.seed", state, envir = globalenv())
  })
  code
}
