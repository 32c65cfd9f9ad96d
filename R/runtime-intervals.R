# What the confint() methods share.

tail_levels <- function(level) {
  tails <- (1 + c(-1, 1) * check_number(level, 0, 1)) / 2
  stats::setNames(tails, paste(format(100 * tails, trim = TRUE, digits = 3), "%"))
}

chosen_parameters <- function(table, parm) {
  known <- if (is.character(parm)) rownames(table) else seq_len(nrow(table))
  if (!all(parm %in% known)) stop_input("parm", "among the parameters", parm[!parm %in% known][1])
  table[parm, , drop = FALSE]
}

# Percentile intervals from a matrix with a row for each replicate.
percentile_limits <- function(estimates, tails) {
  limits <- t(apply(estimates, 2, stats::quantile, tails, names = FALSE))
  colnames(limits) <- names(tails)
  limits
}
