# Designs that differ from a settled one only in their response or offsets, so that they give the same x and h.

# `recode(y)` is the call that gives the new response from the call `y` of the old. With `drops_rows` the response is
# the same but for being NA in some rows, which are left out whatever `na.action` says.
with_recoded_response <- function(design, recode, drops_rows = FALSE) {
  part <- design$parts[[1L]]
  part$call <- recode(part$call)
  if (!drops_rows) {
    part$expr <- recode(part$expr)
    part[c("label", "type", "categorical", "levels")] <- list(expression_label(part$expr), "logical", FALSE, NULL)
  }
  design$parts[[1L]] <- part
  design[c("response", "classes", "drops_rows")] <- list(part$label, NULL, drops_rows)
  with_edited_formulas(design, function(formula) {
    if (length(formula) == 3L) formula[[2L]] <- part$expr
    formula
  })
}

with_no_offsets <- function(design) {
  kept <- design$roles != "offset"
  if (all(kept)) return(design)
  design[c("parts", "roles")] <- list(design$parts[kept], design$roles[kept])
  design$variables <- needed_variables(design$parts[!design$roles %in% c("response", "noise")])
  without <- function(expr) {
    if (call_name(expr) == "offset") return(NULL)
    if (!call_name(expr) %in% c("+", "-", "(")) return(expr)
    operands <- lapply(as.list(expr)[-1L], without)
    if (call_name(expr) == "+" && length(operands) == 2L && any(lengths(operands) == 0L)) {
      return(operands[[1L]] %||% operands[[2L]])
    }
    as.call(c(expr[[1L]], lapply(operands, `%||%`, 1)))
  }
  with_edited_formulas(design, function(formula) {
    formula[[length(formula)]] <- without(formula[[length(formula)]]) %||% 1
    formula
  })
}

with_edited_formulas <- function(design, edit) {
  design[c("formula", "basis")] <- lapply(design[c("formula", "basis")], edit)
  design[c("terms", "basis_terms")] <- lapply(design[c("terms", "basis_terms")], function(terms) {
    with_predvars(stats::terms(edit(stats::formula(terms))), design$parts, environment(terms))
  })
  design
}
