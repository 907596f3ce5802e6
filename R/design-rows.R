# Applying a design to rows. A prediction for one row passes through here, so plain columns meet few function calls.

design_rows <- function(design, newdata, response = FALSE, what = "newdata") {
  used <- response | design$roles != "response"
  parts <- design$parts[used]
  roles <- design$roles[used]
  variables <- if (response) names(design$sources) else design$variables
  rows <- evaluate_parts(design, parts, variables, newdata, what)
  numbers <- rows$numbers
  list(
    x = bind_columns(numbers[roles == "input"], rows$n, .subset2(design$columns, "name")),
    h = basis_matrix(design, parts[roles == "basis"], numbers[roles == "basis"], rows$n),
    offset = if (any(roles == "offset")) Reduce(`+`, numbers[roles == "offset"]) else 0,
    y = if (response) numbers[[1L]],
    complete = rows$complete,
    names = as.character(rows$labels)
  )
}

design_inputs <- function(design, at, what) {
  rows <- evaluate_parts(design, design$parts[design$roles == "input"], design$kernel_variables, at, what)
  if (!all(rows$complete)) {
    sgp_abort(
      "Every row of `", what, "` must be complete, but row ", rows$labels[!rows$complete][1L],
      " has a missing input. Fill it in or remove it."
    )
  }
  bind_columns(rows$numbers, rows$n, design$columns$name)
}

bind_columns <- function(numbers, n, names) {
  x <- as.double(unlist(numbers, use.names = FALSE))
  dim(x) <- c(n, length(names))
  dimnames(x) <- list(NULL, names)
  x
}

# Returns each part's `numbers` on the `n` rows that are `complete`, and the `labels` of all rows.
evaluate_parts <- function(design, parts, variables, data, what) {
  if (!is.data.frame(data)) data <- as_new_data(design, data, variables, what)
  labels <- attr(data, "row.names")
  n <- length(labels)
  columns <- new_columns(design, data, variables, what)
  complete <- rep(TRUE, n)
  values <- vector("list", length(parts))
  for (i in seq_along(parts)) {
    part <- parts[[i]]
    value <- part_value(part, columns, n, what)
    if (anyNA(value)) complete[missing_rows(value)] <- FALSE
    values[[i]] <- value
  }
  kept <- if (all(complete)) seq_len(n) else which(complete)
  for (i in seq_along(parts)) {
    part <- parts[[i]]
    value <- if (length(kept) < n) slice(values[[i]], kept) else values[[i]]
    if (part$categorical) {
      values[[i]] <- level_codes(value, part$levels, part$label, what)
    } else {
      values[[i]] <- part_numbers(part, value)
      if (!is.finite(sum(values[[i]]))) check_finite(value, part$label, data, what, kept)
    }
  }
  list(numbers = values, n = length(kept), complete = complete, labels = labels)
}

part_numbers <- function(part, value) {
  if (part$type == "difftime" && inherits(value, "difftime")) units(value) <- part$units
  as.double(unclass(value))
}

part_value <- function(part, columns, n, what) {
  if (is.name(part$call)) return(columns[[part$needs]])
  if (n == 0L) return(logical())
  columns <- columns[part$needs]
  value <- tryCatch(evaluate_call(part, columns, n), error = function(e) {
    # Some functions refuse missing values, which are to cost only their own rows.
    holes <- unlist(lapply(columns, missing_rows))
    if (!length(holes)) abort_evaluation(part$label, e, columns, what)
    rows <- seq_len(n)[-holes]
    slice(part_value(part, lapply(columns, slice, rows), length(rows), what), match(seq_len(n), rows))
  })
  check_row_count(value, part, n, what)
  if (!is_all_missing(value) && (column_type(value) != part$type || NCOL(value) != part$width)) {
    sgp_abort(
      "A term must have the type and width that it had in the fit, but `", part$label, "` gives ", NCOL(value),
      " column(s) of ", type_words(value), " for `", what, "`. Make it a column of the data."
    )
  }
  value
}

evaluate_call <- function(part, columns, n) {
  if (n > 1L || part$elementwise) return(plain_column(eval(part$call, columns, part$env)))
  # R drops the dimensions of a lone row, and poly(u, w) takes a lone w for the degree.
  value <- plain_column(eval(part$call, lapply(columns, slice, c(1L, 1L)), part$env))
  if (NROW(value) == 2L) slice(value, 1L) else value
}
