# na.pass. A missing number is an input at its centre, beside a mark that it was missing, and a missing category is a
# level. A part that stands in for its missing values has the `fill` that it does so with (see filled_value()). A mark
# is a part of its own, which knows the label that it `marks`.

# Which of the parts keep a row where they are missing: what kernels see, and other terms of those same variables.
passing_parts <- function(parts) {
  seen <- vapply(parts, is_seen, NA)
  variables <- needed_variables(parts[seen])
  seen | vapply(parts, function(part) part$role %in% c("basis", "noise") && all(part$needs %in% variables), NA)
}

# The settled `parts` with their fills, and the marks of those that are missing in the training rows.
with_fills <- function(parts, frame) {
  marks <- list()
  for (i in which(passing_parts(parts))) {
    part <- parts[[i]]
    value <- suppressWarnings(part_value(part, frame, nrow(frame), "data"))
    parts[[i]] <- if (is_unordered(part)) with_missing_level(part, anyNA(value)) else with_center(part, value)
    if (anyNA(value) && is_seen(part) && !is_unordered(part)) marks <- c(marks, list(mark_part(part, value)))
  }
  label <- function(parts) vapply(parts, `[[`, "", "label")
  c(parts, marks[!duplicated(label(marks)) & !label(marks) %in% label(Filter(is_seen, parts))])
}

# A kernel can predict a level that it has not seen, but a model matrix cannot.
with_missing_level <- function(part, is_missing) {
  if (is_missing || part$role == "input") part$fill <- "<NA>"
  if (is_missing) part$levels <- union(part$levels, part$fill)
  if (is_missing && is.matrix(part$contrasts)) part$contrasts <- "contr.treatment"
  part
}

with_center <- function(part, value) {
  center <- function(values) stats::quantile(values, 0.5, na.rm = TRUE, names = FALSE, type = 2L - part$categorical)
  part$fill <- if (part$categorical) {
    part$levels[center(level_codes(value, part$levels, part$label, "data"))]
  } else {
    apply(matrix(part_numbers(part, value), ncol = part$width), 2L, center)
  }
  part
}

# Columns that go missing together, as those of poly() or of a place do, share a mark.
mark_part <- function(part, value) {
  holes <- as.matrix(is.na(value))
  marked <- which(colSums(holes) > 0 & !duplicated(t(holes)))
  call <- call("is.na", part$call)
  if (part$width > 1L) call <- bquote(.(call)[, .(unname(marked))])
  expr <- call("is.na", part$expr)
  own <- list(
    label = expression_label(expr), expr = expr, call = call("*", 1, call), marks = part$label, type = "numeric",
    categorical = FALSE, ranked = FALSE, spatial = FALSE, sphere = FALSE, elementwise = FALSE, width = length(marked),
    suffixes = if (length(marked) > 1L) part$suffixes[marked] else "", fill = rep(1, length(marked)), levels = NULL
  )
  replace(part, names(own), own)
}

# The mark of a variable that only s() sees is a term of its own, so that the curve stays one in that variable alone.
mark_smooths <- function(parts) {
  marks <- Filter(function(part) !is.null(part$marks) && !part$is_input, parts)
  lapply(marks, function(part) {
    list(label = paste0("s(", part$label, ")"), inputs = list(part$expr), period = NULL, kernel = NULL, areas = NULL)
  })
}
