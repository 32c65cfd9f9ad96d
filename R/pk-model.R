pk_model_format <- 1L

#' Define a population PK/PD model
#'
#' Reads a model function as written for nlmixr2, without needing nlmixr2. The function is never
#' called. Syntax that is not listed here is refused by name.
#'
#' @section The `ini` block:
#' * `tcl <- 1` is a fixed effect (a theta). `c(0, 1)` adds a lower bound, `c(0, 1, 10)` both, and
#'   `fix(0.75)` holds it. `label("...")` or a comment names it in summaries, where
#'   `backTransform("exp")` names the function that gives its natural scale.
#' * `eta.cl ~ 0.1` is a random effect with its variance, and `eta.cl + eta.v ~ c(0.1, 0.01, 0.1)`
#'   a block, as its lower triangle by rows. `fix()` holds a whole block.
#'
#' @section The `model` block:
#' * Assignments, `if`, `d/dt(x)` and `x(0)`, with the functions of [ode_model()] and `expit`,
#'   `logit`, `probitInv` and `phi`. `t` is time. Any other name is a column of the data.
#' * `f(x)`, `alag(x)`, `rate(x)` and `dur(x)` modify doses into `x`. Compartments are numbered in
#'   the order of their equations or `cmt(x)` lines.
#' * `linCmt()` is the central concentration of one to three compartments, solved in closed form.
#'   It looks for `ka`; `v` (`vc`, `v1`); `cl` or `k`; and `q`, `vp`, `q2`, `vp2` or `k12`, `k21`,
#'   `k13`, `k31`, in any letter case. Its compartments, `depot` if there is a `ka` and `central`,
#'   come first.
#' * Each endpoint is a line such as `cp ~ add(a) + prop(b)`, with `| name` to rename it. The terms
#'   are `add`, `lnorm` or `logitNorm`, and `prop` or `pow`. Two terms add as variances, or as SDs
#'   with `+ combined1()`.
#'
#' A theta that enters only beside an eta, as in `exp(tcl + wt.cl * log(WT / 70) + eta.cl)` or
#' `tcl * exp(eta.cl)`, is mu-referenced, and is estimated without further solves.
#'
#' @param f A function whose body holds `ini({...})` and `model({...})`.
#' @param object A model.
#' @param ... New values, named as `coef()` names them: one by one, or in a vector.
#' @return A plain list of class `pk_model`. `coef()` gives its thetas, then the variances
#'   under the etas' names, and covariances as `cov.eta.cl.eta.v`. `update()` replaces values.
#' @section Formula:
#' Subject \eqn{i} has random effects \eqn{\eta_i \sim N(0, \Omega)}. On the scale of the error, its
#' observations are \eqn{y_{ij} = f_{ij}(\theta, \eta_i) + \sigma_{ij} \epsilon_{ij}} with standard
#' normal \eqn{\epsilon_{ij}}; `add(a) + prop(b)` gives \eqn{\sigma^2 = a^2 + (b f)^2}.
#' @references The syntax is that of the R package nlmixr2.
#' @seealso [read_pk_data()], [pk_predict()], [pk_fit()]
#' @examples
#' model <- pk_model(function() {
#'   ini({
#'     tka <- 0.45
#'     tcl <- 1
#'     tv <- 3.45
#'     eta.cl + eta.v ~ c(0.1, 0.01, 0.1)
#'     a <- 0.7
#'   })
#'   model({
#'     ka <- exp(tka)
#'     cl <- exp(tcl + eta.cl)
#'     v <- exp(tv + eta.v)
#'     linCmt() ~ add(a)
#'   })
#' })
#' model
#' coef(update(model, tka = 0.5))
#' @export
pk_model <- function(f) {
  if (!is.function(f) || is.primitive(f)) stop_input("f", "an nlmixr2 model function", f)
  blocks <- model_blocks(f)
  ini <- read_ini(blocks$ini, environment(f), as.character(attr(f, "srcref")))
  parts <- translate_pk(blocks$model, ini)
  model <- c(
    list(format_version = pk_model_format), ini[c("thetas", "etas", "omega")],
    parts[names(parts) != "sds"]
  )
  effects <- c(model$thetas$name, model$etas$name)
  read <- effects[inputs_beneath(model$ode$graph, model_roots(model))]
  unused <- setdiff(effects, c(read, all.vars(blocks$model)))
  if (length(unused) > 0) abort("model", "`", unused[1], "` is in `ini`, but not in `model`.")
  thetas <- model$thetas
  sds <- thetas$name %in% parts$sds
  if (any(thetas$value[sds] < 0)) {
    abort("model", "The residual SD `", thetas$name[sds & thetas$value < 0][1], "` is negative.")
  }
  thetas$lower[sds] <- pmax(thetas$lower[sds], 0)
  thetas$residual <- residual_thetas(model)
  thetas$back <- ifelse(
    nzchar(thetas$back), sprintf("(%s)(x)", thetas$back), link_functions(blocks$model, thetas$name)
  )
  model$thetas <- thetas
  model$etas$lognormal <- link_functions(blocks$model, model$etas$name) == "exp(x)"
  structure(model, class = "pk_model")
}

# Text and assignments beside the blocks are nlmixr2's notes on a model.
model_blocks <- function(f) {
  blocks <- list(ini = call("{"))
  lines <- block_statements(body(f))
  for (i in seq_along(lines)) {
    is_block <- call_name(lines[[i]]) %in% c("ini", "model") && length(lines[[i]]) == 2
    check_syntax(if (is_block && is.call(lines[[i]][[2]])) lines[[i]][[2]] else lines[[i]])
  }
  for (line in lines) {
    name <- call_name(line)
    if (name %in% c("ini", "model") && length(line) == 2) {
      blocks[[name]] <- line[[2]]
    } else if (!is.character(line) && !is_assignment(line)) {
      stop_line(line, "A model function holds `ini({...})` and `model({...})`.")
    }
  }
  if (is.null(blocks$model)) abort("model", "The function has no `model({...})` block.")
  blocks
}

# From a model, a model function, or a fit at its estimates.
as_pk_model <- function(model) {
  if (is.function(model)) model <- pk_model(model)
  if (inherits(model, "pk_fit")) model <- check_pk_fit(model)$model
  check_stored(model, "pk_model", pk_model_format)
}

# The entries of omega that belong to a block: each block's lower triangle, by rows.
omega_entries <- function(model) {
  etas <- model$etas
  inside <- outer(etas$block, etas$block, "==") & upper.tri(model$omega, diag = TRUE)
  i <- col(inside)[inside]
  j <- row(inside)[inside]
  name <- etas$name[i]
  name[i != j] <- paste("cov", etas$name[j], etas$name[i], sep = ".")[i != j]
  list(name = name, row = i, column = j, fixed = etas$fixed[i])
}

#' @export
coef.pk_model <- function(object, ...) {
  warn_unused(...)
  entries <- omega_entries(as_pk_model(object))
  stats::setNames(
    c(object$thetas$value, object$omega[cbind(entries$row, entries$column)]),
    c(object$thetas$name, entries$name)
  )
}

#' @rdname pk_model
#' @export
update.pk_model <- function(object, ...) {
  given <- check_named_numbers(c(...), "...")
  values <- stats::coef(object)
  unknown <- setdiff(names(given), names(values))
  if (length(unknown) > 0) abort("input", "The model has no parameter `", unknown[1], "`.")
  values[names(given)] <- given
  thetas <- object$thetas
  object$thetas$value <- value <- unname(values[thetas$name])
  outside <- thetas$name[!is.finite(value) | value < thetas$lower | value > thetas$upper]
  if (length(outside) > 0) abort("input", "`", outside[1], "` is outside its bounds.")
  entries <- omega_entries(object)
  cells <- cbind(c(entries$row, entries$column), c(entries$column, entries$row))
  object$omega[cells] <- values[entries$name]
  if (!positive_definite(object$omega)) abort("input", "Omega must stay positive definite.")
  object
}

#' @export
print.pk_model <- function(x, ...) {
  warn_unused(...)
  roles <- theta_roles(as_pk_model(x))
  closed <- length(pk_nodes(x, "propagate")) > 0
  cat("A population PK/PD model", if (closed) " in closed form", "\n", sep = "")
  values <- stats::coef(x)
  show <- function(label, text) {
    if (length(text) > 0) cat(strwrap(paste(label, toString(text)), exdent = 2), sep = "\n")
  }
  valued <- function(which) sprintf("%s = %.6g", names(values), values)[which]
  show("Compartments:", sprintf("%d %s", seq_along(x$compartments), x$compartments))
  show("Endpoints:", sprintf("%d %s", seq_along(x$endpoints$name), x$endpoints$name))
  show("Covariates:", x$covariates)
  show("Mu-referenced:", valued(roles$mu))
  show("With no random effect:", valued(roles$structural))
  show("Residual:", valued(roles$residual))
  show("Fixed:", valued(which(x$thetas$fixed)))
  show("Omega:", valued(seq_along(values) > nrow(x$thetas)))
  invisible(x)
}
