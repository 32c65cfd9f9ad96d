# Outputs that are formulas in a model's variables, such as "2 * N" or "[A] + [B]".

# A copy of the model that has each such formula among its outputs, under its own text.
with_formula_outputs <- function(model, outputs) {
  known <- model$outputs$name
  formulas <- if (is.character(outputs)) setdiff(outputs[!is.na(outputs)], known)
  formulas <- formulas[!grepl("^\\[?[[:alnum:]_.]*\\]?$", formulas)] # these are unknown names
  if (length(formulas) == 0) {
    return(model)
  }
  builder <- graph_builder(model$graph)
  time <- builder$input("time")
  variables <- as.list(stats::setNames(model$outputs$value, known))
  unknown <- function(name) if (name %in% c("t", "time")) time
  translate <- function(text) {
    scope <- model_scope(builder, variables, unknown = unknown)
    block <- check_syntax(as_block(gsub("`?(\\[[[:alnum:]_.]+\\])`?", "`\\1`", text)))
    scope$line <- block[[length(block)]]
    translate_expression(block, scope)
  }
  model$outputs <- list(
    name = c(known, formulas),
    value = c(model$outputs$value, vapply(formulas, translate, 0L, USE.NAMES = FALSE)),
    by_default = c(model$outputs$by_default, logical(length(formulas)))
  )
  model$graph <- builder$graph()
  model
}
