# Reading the terms and leaves of a layout (see R/kernel-layout.R).

# A term's value, given a number for each leaf.
term_value <- function(term, values) {
  fold <- function(node, is_product) {
    parts <- if (is.list(node)) vapply(node, fold, 0, !is_product) else values[node]
    if (is_product) prod(parts) else sum(parts)
  }
  fold(attr(term, "factors") %||% term, TRUE)
}

# The columns of x that the leaves at the positions `term` read.
term_inputs <- function(layout, term) {
  sort(unique(unlist(lapply(layout$leaves[term], `[`, c("inputs", "by")), use.names = FALSE)))
}

# The positions among layout$terms of those that come from the formula's s() terms and groups.
formula_terms <- function(layout) {
  which(vapply(layout$terms, function(term) isTRUE(layout$leaves[[term[1L]]]$from_formula), NA))
}

summand_leaves <- function(layout, label) layout$leaves[unique(unlist(layout$terms[layout$summands[[label]]]))]

# The columns of x that some leaf reads as level codes. kernel_levels() reads an ordered factor's ranks so.
categorical_inputs <- function(layout) {
  coded <- unlist(lapply(layout$leaves, function(leaf) if (leaf$type == "levels") leaf$inputs))
  seen <- term_inputs(layout, seq_along(layout$leaves))
  seen[layout$categorical[seen] | seen %in% coded]
}

# The model of one leaf alone, without its `by`.
leaf_model <- function(leaf, model) {
  if (is.null(leaf$settings$transform)) leaf$by <- integer()
  model$layout[c("leaves", "terms")] <- list(list(leaf), list(1L))
  model
}

leaf_features <- function(leaf, model, x) kernel_features(leaf_model(leaf, model), x)
