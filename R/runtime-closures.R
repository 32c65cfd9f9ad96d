# A copy of a user's function that works in another process: it carries the variables and functions
# that its code names, wherever they were defined, and nothing else of its surroundings.
portable_function <- function(f) {
  originals <- copies <- list()
  copy <- function(x) {
    if (is.list(x) && !is.object(x)) x[] <- lapply(x, copy)
    if (typeof(x) != "closure" || isNamespace(environment(x))) {
      return(x)
    }
    known <- Position(function(original) identical(original, x), originals)
    if (!is.na(known)) {
      return(copies[[known]])
    }
    moved <- x
    environment(moved) <- new.env(parent = topenv(environment(x)))
    originals <<- c(originals, x)
    copies <<- c(copies, moved)
    code <- as.call(c(as.name("{"), formals(x), body(x)))
    for (name in unique(all.names(code))) {
      # A name that is unbound, or a missing argument, is the function's own business.
      value <- tryCatch(user_binding(name, environment(x)), error = function(e) NULL)
      if (!is.null(value)) assign(name, copy(value[[1]]), environment(moved))
    }
    moved
  }
  copy(f)
}

# The value of `name` in a list, or NULL if any process would find it: in base R, or through the
# namespace that `env` belongs to.
user_binding <- function(name, env) {
  while (!isNamespace(env) && !identical(env, baseenv())) {
    if (exists(name, env, inherits = FALSE)) {
      return(list(get(name, env)))
    }
    env <- parent.env(env)
  }
}
