# Some classes have dim() and `[`, but are lists. R would apply these to the list's parts.

refuse_as_matrix <- function(...) {
  class <- class(if (is.object(..1)) ..1 else Find(is.object, list(...)))[1]
  convert <- if (class == "parameter_grid") "as.data.frame()" else "as.matrix()"
  abort("input", "The class \"", class, "\" does not allow this. Apply ", convert, " first.")
}

#' @rawNamespace S3method(Ops, genotypes, refuse_operator)
#' @rawNamespace S3method(Ops, apy_inverse, refuse_operator)
refuse_operator <- function(e1, e2) refuse_as_matrix(e1, if (!missing(e2)) e2)

#' @rawNamespace S3method(t, genotypes, refuse_transpose)
#' @rawNamespace S3method(t, apy_inverse, refuse_transpose)
refuse_transpose <- function(x) refuse_as_matrix(x)

#' @rawNamespace S3method(rbind, apy_inverse, refuse_binding)
#' @rawNamespace S3method(cbind, apy_inverse, refuse_binding)
#' @rawNamespace S3method(rbind, parameter_grid, refuse_binding)
#' @rawNamespace S3method(cbind, parameter_grid, refuse_binding)
refuse_binding <- function(..., deparse.level = 1) refuse_as_matrix(...)

#' @rawNamespace S3method("[<-", genotypes, refuse_assignment)
#' @rawNamespace S3method("[<-", apy_inverse, refuse_assignment)
#' @rawNamespace S3method("[<-", parameter_grid, refuse_assignment)
refuse_assignment <- function(x, ..., value) refuse_as_matrix(x, ...)

#' @rawNamespace S3method("dimnames<-", apy_inverse, refuse_names)
#' @rawNamespace S3method("dimnames<-", parameter_grid, refuse_names)
refuse_names <- function(x, value) refuse_as_matrix(x)
