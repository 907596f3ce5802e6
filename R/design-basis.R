# The matrices of the basis and of the noise model, with the columns and names of model.matrix().

# Numeric main effects are their parts side by side, which is much quicker than model.matrix().
matrix_layout <- function(terms, parts, argument) {
  labels <- vapply(parts, `[[`, "", "label")
  plain <- all(attr(terms, "order") == 1L) && !any(vapply(parts, `[[`, NA, "categorical"))
  layout <- list(
    plain = plain, labels = labels, terms = without_offsets(terms), intercept = attr(terms, "intercept") == 1L,
    argument = argument
  )
  layout$names <- colnames(empty_matrix(layout, parts)) %||% character()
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
layout_matrix <- function(layout, parts, numbers, n) {
  if (layout$plain) return(bind_columns(c(if (layout$intercept) list(rep(1, n)), numbers), n, layout$names))
  h <- model_matrix(layout, parts, numbers, n)
  attributes(h) <- list(dim = dim(h), dimnames = list(NULL, layout$names))
  h
}

# The columns of the basis that read a variable which no kernel sees.
covariate_columns <- function(design) {
  parts <- design$parts[design$roles == "basis"]
  seen <- needed_variables(Filter(is_seen, design$parts))
  is_other <- vapply(parts, function(part) !all(part$needs %in% seen), NA)
  if (!any(is_other)) return(integer())
  terms <- which(colSums(attr(design$layout$terms, "factors")[is_other, , drop = FALSE]) > 0)
  which(attr(empty_matrix(design$layout, parts), "assign") %in% terms)
}

empty_matrix <- function(layout, parts) {
  model_matrix(layout, parts, lapply(parts, function(part) if (part$categorical) integer() else numeric()), 0L)
}

basis_matrix <- function(design, parts, numbers, n) layout_matrix(design$layout, parts, numbers, n)

model_matrix <- function(layout, parts, numbers, n) {
  columns <- Map(function(part, x) {
    if (part$categorical) return(structure(x, levels = part$levels, class = "factor", contrasts = part$contrasts))
    if (part$width == 1L) x else matrix(x, n, part$width, dimnames = list(NULL, part$suffixes))
  }, parts, numbers)
  frame <- structure(columns, names = layout$labels, row.names = seq_len(n), class = "data.frame", terms = layout$terms)
  tryCatch(stats::model.matrix(layout$terms, frame), error = function(e) {
    sgp_abort("`", layout$argument, "` must give a model matrix, but R reports: ", conditionMessage(e))
  })
}

bind_columns <- function(numbers, n, names) {
  x <- as.double(unlist(numbers, use.names = FALSE))
  dim(x) <- c(n, length(names))
  dimnames(x) <- list(NULL, names)
  x
}

# A fit holds up to this many copies of a model matrix, and of its triangular factor.
matrix_copies <- 5

check_matrix_memory <- function(model, parts, n, control) {
  for (role in intersect(c("basis", "noise"), vapply(parts, `[[`, "", "role"))) {
    own <- Filter(function(part) part$role == role, parts)
    widths <- vapply(own, function(part) max(length(part$levels), part$width), 1)
    names(widths) <- vapply(own, `[[`, "", "label")
    terms <- term_factors(model[[paste0(role, "_terms")]])
    count <- sum(vapply(terms, function(term) prod(widths[vapply(term, expression_label, "")]), 1))
    widest <- own[[which.max(widths)]]
    remedy <- if (!widest$categorical) {
      "Use fewer terms"
    } else if (role == "basis") {
      paste0("Move `", widest$label, "` to the formula as (1 | ", widest$label, ")")
    } else {
      paste0("Merge levels of `", widest$label, "`")
    }
    work <- paste0("`", if (role == "basis") role else "sigma", "`, with about ", format_count(count), " columns,")
    check_memory(8 * matrix_copies * count * (n + count), control, work, remedy)
  }
}

# The parts of a "linear" or "quadratic" basis, from those of the inputs and their `values`.
trend_parts <- function(parts, values, trend) {
  squares <- list()
  for (i in seq_along(parts)) {
    plane <- if (parts[[i]]$sphere) tangent_plane(values[[i]])
    if (!is.null(plane)) {
      values[[i]] <- values[[i]] %*% plane
      parts[[i]][c("call", "suffixes", "width", "sphere")] <-
        list(call("%*%", parts[[i]]$call, plane), colnames(plane), ncol(plane), FALSE)
    }
    if (trend == "quadratic" && !parts[[i]]$categorical) squares <- c(squares, square_parts(parts[[i]], values[[i]]))
  }
  c(parts, squares)
}

square_parts <- function(part, value) {
  if (part$sphere) {
    sgp_abort(
      "`", part$label, "` covers too much of the globe for the \"quadratic\" basis, which is a trend in the plane. ",
      "Use \"linear\", or write the trend as a formula."
    )
  }
  numbers <- matrix(part_numbers(part, value), ncol = part$width)
  lapply(seq_len(part$width), function(j) {
    square <- part
    square[c("expr", "call")] <- lapply(part[c("expr", "call")], square_expression, part, j, far_centre(numbers[, j]))
    square$label <- expression_label(square$expr)
    square[c("type", "suffixes", "width", "spatial")] <- list("numeric", "", 1L, FALSE)
    square
  })
}

square_expression <- function(expr, part, j, centre) {
  if (call_name(expr) == "I") expr <- expr[[2L]]
  if (part$width > 1L) expr <- bquote(.(expr)[, .(if (part$spatial) part$suffixes[j] else as.double(j))])
  if (part$type != "numeric" || length(part$classes)) expr <- as.call(c(quote(as.numeric), expr, units = part$units))
  if (centre != 0) expr <- call("(", call(if (centre > 0) "-" else "+", expr, abs(centre)))
  bquote(I(.(expr)^2))
}

# Far from zero, squaring rounds the curvature away. The centre is rounded so that the term's label shows all of it.
far_centre <- function(x) {
  spread <- stats::sd(x)
  if (!isTRUE(spread > 0 && abs(mean(x)) > 1000 * spread)) return(0)
  signif(round(mean(x), -floor(log10(spread))), 15L)
}
