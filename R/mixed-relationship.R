# The relationships of a random term: their `kind`, their `ids`, and what that kind is made of.
# operator_spec() puts them in the form that a solver needs.

#' Related levels in a random term
#'
#' In a formula of [mixed_model()], `(1 | rel(id, x))` is a random effect of `id` whose levels are
#' related as `x` says. Every animal of `x` gets a value, whether or not it has records.
#'
#' @param id The column of IDs.
#' @param x A pedigree (a data frame or a path); genotypes, which stand for their [grm()]; a
#'   [single_step()]; a relationship matrix with IDs as dimnames, which may be singular; or an
#'   inverse that this package made.
#' @param with A second column of IDs, such as the dams. The term then has a direct and a maternal
#'   effect for each animal, with a covariance. An unknown dam adds no maternal effect.
#' @param inverse In place of `x`, any inverse relationship matrix, dense or sparse.
#' @return Nothing: `rel()` has a meaning only within a formula.
#' @references Willham (1963) Biometrics 19:18.
#' @examples
#' herd <- function(file) system.file("extdata", file, package = "warpbio")
#' ped <- read_pedigree(herd("herd-pedigree.csv"))
#' mixed_model(milk ~ farm + (1 | rel(id, ped)), herd("herd-records.csv"))
#' @export
rel <- function(id, x, with = NULL, inverse = NULL) {
  abort("input", "rel() belongs in a formula of mixed_model(), as in `y ~ (1 | rel(id, ped))`.")
}

# `cache` keeps what is costly to make, for the folds of a cross-validation.
new_relationship <- function(kind, ids, ...) {
  list(kind = kind, ids = ids, ..., cache = new.env(parent = emptyenv()))
}

cached <- function(relationship, name, value) {
  if (is.null(relationship$cache[[name]])) relationship$cache[[name]] <- value
  relationship$cache[[name]]
}

as_relationship <- function(x, given_as_inverse, arg, settings) {
  if (is.character(x) && !is.matrix(x) && !given_as_inverse) {
    is_genotypes <- format_by_extension(main_plink_file(check_path(x, arg))) != "auto"
    x <- if (is_genotypes) read_genotypes(x) else read_pedigree(x)
  }
  relationship <- if (given_as_inverse || is_inverse(x)) {
    inverse_relationship(x, arg, settings)
  } else if (inherits(x, "single_step")) {
    single_step_relationship(check_stored(x, "single_step", single_step_format, arg), settings)
  } else if (is_pedigree_table(x)) {
    pedigree_relationship(as_pedigree(x, arg), settings)
  } else if (inherits(x, c("genotypes", "genotype_qc")) || NROW(x) != NCOL(x) && is.matrix(x)) {
    x <- genotypes_argument(x)
    new_relationship("genotypes", rownames(x), genotypes = x)
  } else {
    matrix_relationship(x, arg, settings)
  }
  c(relationship, what = paste0("`", arg, "`"))
}

is_pedigree_table <- function(x) {
  if (is.data.frame(x)) {
    return(!identical(rownames(x), names(x)))
  }
  is.matrix(x) && (is.character(x) || ncol(x) == 3 && nrow(x) != 3 && any(x > 2, na.rm = TRUE))
}

matrix_relationship <- function(x, arg, settings) {
  x <- relationship_matrix(x, arg)
  cpp_check_symmetric(settings, x, arg)
  check_positive_diagonal(diag(x), arg)
  new_relationship("matrix", named_ids(x, arg), matrix = x, source = genomic_source(x))
}

inverse_relationship <- function(x, arg, settings) {
  refuse_relationship_matrix(x, arg)
  source <- genomic_source(x)
  if (inherits(x, "apy_inverse")) {
    check_stored(x, "apy_inverse", apy_format, arg)
    return(new_relationship("apy", named_ids(x, arg), matrix = x, source = source))
  }
  if (inherits(x, "sparseMatrix")) {
    x <- symmetric_sparse(x, arg)
    check_positive_diagonal(Matrix::diag(x), arg)
    return(new_relationship("sparse_inverse", named_ids(x, arg), matrix = x, source = source))
  }
  x <- square_matrix(x, arg)
  cpp_check_symmetric(settings, x, arg)
  check_positive_diagonal(diag(x), arg)
  new_relationship("inverse", named_ids(x, arg), matrix = x, source = source)
}

check_positive_diagonal <- function(diagonal, arg) {
  if (!any(diagonal > 0)) abort("input", "`", arg, "` has no positive number on its diagonal.")
}

# The solvers get the animals by generation; `order` gives them back in the pedigree's own order.
pedigree_relationship <- function(ped, settings, kind = "pedigree") {
  traced <- trace_pedigree(ped, settings)
  groups <- group_shares(ped)
  if (!is.null(groups)) groups[traced$position, ] <- groups
  new_relationship(kind, traced$id, pedigree = traced, order = traced$position, groups = groups)
}

# The spec of a relationship for cpp_fit_mixed(): K for the dense solver, its sparse inverse for the
# sparse one, and whichever is cheaper to apply for the iterative one.
operator_spec <- function(x, solver, settings) {
  spec <- cached(x, solver, switch(x$kind,
    identity = list(kind = if (solver == "dense") "identity" else "identity_inverse"),
    pedigree = pedigree_spec(x$pedigree, inverse = solver != "dense"),
    switch(solver,
      dense = list(kind = "matrix", matrix = covariance_matrix(x, settings)),
      sparse = sparse_spec(inverse_matrix(x, settings)),
      iterative = iterative_spec(x, settings)
    )
  ))
  c(spec, size = length(x$ids))
}

pedigree_spec <- function(traced, inverse) {
  if (inverse) check_sampling_variances(traced$variance, traced$id)
  list(
    kind = if (inverse) "pedigree_inverse" else "pedigree", pedigree = traced,
    diagonal = 1 + traced$inbreeding
  )
}

covariance_matrix <- function(x, settings) {
  if (x$kind == "matrix") {
    return(x$matrix)
  }
  if (x$kind == "genotypes") {
    coding <- genomic_coding(x, settings)
    return(cached(x, "G", grm_block(coding$model, x$genotypes, NULL, coding$share, settings)))
  }
  invert_matrix(square_matrix(inverse_matrix(x, settings), "inverse"), 0, settings, "inverse")
}

inverse_matrix <- function(x, settings) {
  switch(x$kind,
    matrix = ,
    genotypes = invert_matrix(covariance_matrix(x, settings), 0, settings),
    single_step = single_step_matrix(
      x$pedigree, x$pedigree, genomic_inverse(x, settings), settings
    ),
    x$matrix
  )
}

sparse_spec <- function(x) {
  if (inherits(x, "apy_inverse")) x <- as.matrix(x)
  if (is.matrix(x)) {
    attributes(x) <- list(dim = dim(x))
    x <- methods::as(Matrix::forceSymmetric(x), "CsparseMatrix")
  }
  x <- Matrix::forceSymmetric(x)
  list(kind = "sparse_inverse", p = x@p, i = x@i, x = x@x)
}

iterative_spec <- function(x, settings) {
  switch(x$kind,
    matrix = list(kind = "matrix", matrix = x$matrix),
    sparse_inverse = sparse_spec(x$matrix),
    genotypes = c(kind = "genotypes", blend_spec(x, settings)),
    single_step = single_step_spec(x, settings),
    inverse_spec(x$matrix)
  )
}

# A dense inverse is an APY inverse with every animal in the core.
inverse_spec <- function(x) {
  if (is.matrix(x)) {
    x <-
      list(core = seq_len(nrow(x)), core_inverse = x, regression = numeric(), residual = numeric())
  }
  c(kind = "apy", unclass(x)[c("core", "core_inverse", "regression", "residual")])
}

# The `model` of grm()'s defaults for a relationship's genotypes, and their `share` of missing
# calls.
genomic_coding <- function(x, settings) {
  cached(x, "coding", {
    counts <- count_alleles(x$genotypes, settings)
    list(model = mean_model(x$genotypes, counts), share = missing_share(x$genotypes, counts))
  })
}

# G as C++ takes a Blend.
blend_spec <- function(x, settings) {
  coding <- genomic_coding(x, settings)
  c(
    product_spec(coding$model, coding$share)[c("centre", "weight", "scale", "missing_share")],
    list(
      panel = panel_of(x$genotypes),
      diagonal = self_relationships(coding$model, x$genotypes, coding$share, settings)
    )
  )
}

# The sizes that decide a solver's cost: the animals that are all related with each other in the
# inverse, those in a core, and the genotype calls that one product reads.
relationship_sizes <- function(x) {
  dense <- switch(x$kind,
    identity = ,
    pedigree = 0,
    sparse_inverse = max(sqrt(2 * length(x$matrix@x)) - sqrt(10 * length(x$ids)), 0),
    single_step = length(x$genotyped),
    length(x$ids)
  )
  c(
    dense = dense, core = length(x$core),
    calls = if (is.null(x$genotypes)) 0 else prod(dim(x$genotypes))
  )
}

# The operator of `spec` times each row of `x`.
apply_relationship <- function(spec, x, settings) {
  cpp_apply_relationship(settings, spec, x, supernodal_factor)
}
