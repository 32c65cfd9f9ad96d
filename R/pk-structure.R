# Finds in a model's graph how each theta can be estimated.

operands_of <- function(graph, node) {
  operands <- c(graph$a[node], graph$b[node], graph$c[node])
  operands[!is.na(operands)]
}

# Flags every node that has one of the flagged nodes beneath it.
reads_any <- function(graph, flags) {
  for (node in seq_along(flags)) flags[node] <- flags[node] || any(flags[operands_of(graph, node)])
  flags
}

varying_nodes <- function(graph) reads_any(graph, graph$op %in% c("time", "state"))

parameter_nodes <- function(graph, indices) graph$op == "parameter" & graph$value %in% indices

# The inputs of the kind `source` beneath `roots`. `cut` has edges that are not followed.
inputs_beneath <- function(graph, roots, source = "parameter", cut = NULL) {
  reached <- seq_along(graph$op) %in% roots
  for (node in rev(seq_along(reached))) {
    if (reached[node]) {
      reached[setdiff(operands_of(graph, node), cut$term[cut$user == node])] <- TRUE
    }
  }
  graph$value[reached & graph$op == source]
}

eta_indices <- function(model) nrow(model$thetas) + seq_len(nrow(model$etas))

covariate_indices <- function(model) {
  nrow(model$thetas) + nrow(model$etas) + length(model$compartments) + seq_along(model$covariates)
}

model_roots <- function(model) c(model$ode$states$rate, model$ode$outputs$value)

# The thetas that the SDs alone read. Their derivatives need no further solve.
residual_thetas <- function(model) {
  measures <- measure_nodes(model)
  outputs <- model$ode$outputs
  others <- c(model$ode$states$rate, outputs$value[outputs$name != "measures"], measures$prediction)
  graph <- model$ode$graph
  only <-
    setdiff(inputs_beneath(graph, c(measures$sd, measures$log_sd)), inputs_beneath(graph, others))
  seq_len(nrow(model$thetas)) %in% only
}

# Goes up the graph from `node` for as long as its value has one use: through sums, then through
# exp() and products. Each operand met is a `term` of the node's mean, with a `sign`, and as a `log`
# if it multiplies. `user` is the node that joins it.
joined_terms <- function(graph, node, uses, random) {
  terms <- NULL
  joins <- c("add", "subtract")
  while (identical(uses[node], 1L)) {
    user <- which(graph$a == node | graph$b == node | graph$c == node)[1]
    term <- setdiff(operands_of(graph, user), node)
    join <- match(graph$op[user], joins, 0L)
    if (graph$op[user] %in% "exp" && joins[1] == "add") {
      joins <- c("multiply", "divide")
    } else if (join > 0 && !random[term] && (join == 1 || graph$a[user] == node)) {
      terms <- rbind(terms, c(user, term, c(1, -1)[join], joins[1] != "add"))
    } else {
      break
    }
    node <- user
  }
  terms
}

eta_terms <- function(model) {
  graph <- model$ode$graph
  uses <- tabulate(c(graph$a, graph$b, graph$c, model_roots(model)), length(graph$op))
  random <- varying_nodes(graph) | reads_any(graph, parameter_nodes(graph, eta_indices(model)))
  terms <- matrix(0, 0, 5, dimnames = list(NULL, c("eta", "user", "term", "sign", "log")))
  for (eta in seq_len(nrow(model$etas))) {
    node <- which(parameter_nodes(graph, eta_indices(model)[eta]))
    own <- joined_terms(graph, node, uses, random)
    if (!is.null(own)) terms <- rbind(terms, cbind(eta, own))
  }
  as.data.frame(terms)
}

# A theta is mu-referenced if the model reads it only through terms that hold for the whole of a
# subject and have no other kind of estimated theta in them. `varying` flags the covariates that
# change within a subject, and `demoted` are thetas that are not to count. Returns the thetas by
# role, and a copy of the ODE model with a node `mu` for the mean of each eta.
theta_roles <- function(model, varying = logical(), demoted = integer()) {
  ode <- model$ode
  terms <- eta_terms(model)
  free <- which(!model$thetas$fixed)
  mu <- setdiff(free, demoted)
  repeat {
    barred <- c(setdiff(free, mu), covariate_indices(model)[varying])
    terms <- terms[!reads_any(ode$graph, parameter_nodes(ode$graph, barred))[terms$term], ]
    left <- setdiff(mu, inputs_beneath(ode$graph, model_roots(model), cut = terms))
    if (length(left) == length(mu)) break
    mu <- left
  }
  terms <- terms[reads_any(ode$graph, parameter_nodes(ode$graph, mu))[terms$term], ]
  add <- function(op, a = NA_integer_, b = NA_integer_, value = NA_real_) {
    node <- list(op, as.integer(a), as.integer(b), NA_integer_, value)
    ode$graph <<- Map(c, ode$graph[c("op", "a", "b", "c", "value")], node)
    length(ode$graph$op)
  }
  means <- rep(add("constant", value = 0), nrow(model$etas))
  for (i in seq_len(nrow(terms))) {
    term <- if (terms$log[i]) add("log", add("fabs", terms$term[i])) else terms$term[i]
    eta <- terms$eta[i]
    means[eta] <- add(if (terms$sign[i] > 0) "add" else "subtract", means[eta], term)
  }
  residual <- intersect(setdiff(free, mu), which(model$thetas$residual))
  list(
    mu = mu, residual = residual, structural = setdiff(free, c(mu, residual)), ode = ode,
    means = means
  )
}

# For each name, the call among `exp()`, `expit()` and `probitInv()` of whose argument it is a term,
# as text with `x` for that argument; or "". A single plain variable in between is looked through.
link_functions <- function(block, names) {
  calls <- all_calls(block)
  assignments <- Filter(function(line) is_assignment(line) && is.name(line[[2]]), calls)
  values <- stats::setNames(lapply(assignments, `[[`, 3), lapply(assignments, `[[`, 2))
  plain_terms <- function(expr) as.character(Filter(is.name, sum_terms(expr)))
  links <- stats::setNames(character(length(names)), names)
  for (call in calls) {
    if (!call_name(call) %in% c("exp", "expit", "probitInv") || length(call) < 2) next
    terms <- plain_terms(call[[2]])
    terms <- c(terms, unlist(lapply(values[names(values) %in% terms], plain_terms)))
    call[[2]] <- quote(x)
    if (identical(all.vars(call), "x")) links[intersect(terms, names)] <- one_line(call)
  }
  unname(links)
}
