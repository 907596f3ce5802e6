# The basis matrix h, with the columns and names of model.matrix().

# A basis of numeric main effects is its parts side by side, which is much quicker than model.matrix().
basis_layout <- function(terms, parts) {
  labels <- vapply(parts, `[[`, "", "label")
  plain <- all(attr(terms, "order") == 1L) && !any(vapply(parts, `[[`, NA, "categorical"))
  layout <- list(plain = plain, labels = labels, terms = without_offsets(terms))
  empty <- lapply(parts, function(part) if (part$categorical) integer() else numeric())
  layout$names <- colnames(model_matrix(layout, parts, empty, 0L)) %||% character()
  # Terms need not come in the order of their variables, as in ~ a:b + b + a - a:b.
  factors <- attr(layout$terms, "factors")
  if (plain && length(parts)) layout$plain <- all(diag(factors) == 1L)
  layout
}

without_offsets <- function(terms) {
  offsets <- attr(terms, "offset")
  if (is.null(offsets)) return(terms)
  attr(terms, "variables") <- attr(terms, "variables")[-(offsets + 1L)]
  if (length(attr(terms, "factors"))) attr(terms, "factors") <- attr(terms, "factors")[-offsets, , drop = FALSE]
  attr(terms, "offset") <- attr(terms, "predvars") <- NULL
  terms
}

# `numbers` holds each part's values, or its level codes.
basis_matrix <- function(design, parts, numbers, n) {
  if (design$layout$plain) {
    return(bind_columns(c(if (design$intercept) list(rep(1, n)), numbers), n, design$basis_names))
  }
  h <- model_matrix(design$layout, parts, numbers, n)
  attributes(h) <- list(dim = dim(h), dimnames = list(NULL, design$basis_names))
  h
}

model_matrix <- function(layout, parts, numbers, n) {
  columns <- Map(function(part, x) {
    if (part$categorical) return(structure(x, levels = part$levels, class = "factor", contrasts = part$contrasts))
    if (part$width == 1L) x else matrix(x, n, part$width, dimnames = list(NULL, part$suffixes))
  }, parts, numbers)
  frame <- structure(columns, names = layout$labels, row.names = seq_len(n), class = "data.frame", terms = layout$terms)
  tryCatch(stats::model.matrix(layout$terms, frame), error = function(e) {
    sgp_abort("`basis` must give a model matrix, but R reports: ", conditionMessage(e))
  })
}

# The squares of the "quadratic" basis. Those of a sphere's coordinates add up to a constant, so they are left out.
square_parts <- function(parts, values, frame) {
  numeric <- vapply(parts, function(part) part$role == "basis" && !part$categorical && !part$sphere, NA)
  squares <- Map(function(part, value) {
    lapply(square_expressions(part, value), function(expr) {
      square <- new_part(expr, "basis", part$env, names(frame))
      settle_part(square, suppressWarnings(training_value(square, frame)), frame)
    })
  }, parts[numeric], values[numeric])
  unlist(squares, recursive = FALSE)
}

square_expressions <- function(part, value) {
  numbers <- matrix(part_numbers(part, value), ncol = part$width)
  expr <- if (call_name(part$expr) == "I") part$expr[[2L]] else part$expr
  if (part$type != "numeric") expr <- as.call(c(quote(as.numeric), expr, units = part$units))
  lapply(seq_len(part$width), function(j) {
    column <- if (part$width > 1L) bquote(.(expr)[, .(as.double(j))]) else expr
    centre <- far_centre(numbers[, j])
    if (centre != 0) column <- call("(", call(if (centre > 0) "-" else "+", column, abs(centre)))
    bquote(I(.(column)^2))
  })
}

# Far from zero, squaring rounds the curvature away. The centre is rounded so that the term's label shows all of it.
far_centre <- function(x) {
  spread <- stats::sd(x)
  if (!isTRUE(spread > 0 && abs(mean(x)) > 1000 * spread)) return(0)
  signif(round(mean(x), -floor(log10(spread))), 15L)
}
