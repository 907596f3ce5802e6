# The columns of x for a term left of a bar, such as the f of (f | g). A factor has an indicator for every level.

# The products of the columns of a slope's variables. A lone number is left as it is. On the training rows, the
# variables' codings are settled and returned as an attribute.
slope_values <- function(part, value, columns) {
  is_listed <- call_name(part$call) == "list"
  values <- lapply(if (is_listed) value else list(value), plain_column)
  if (!is_listed && !column_type(values[[1L]]) %in% c("text", "logical")) return(values[[1L]])
  codings <- part$codings %||% Map(settle_coding, part$factors, values, list(columns))
  blocks <- Map(function(coding, value) {
    if (is.null(coding$levels)) return(matrix(as.double(value), NROW(value)))
    1 * outer(level_codes(value, coding$levels, coding$label, "newdata"), seq_along(coding$levels), "==")
  }, codings, values)
  product <- Reduce(function(a, b) do.call(cbind, lapply(seq_len(ncol(b)), function(j) a * b[, j])), blocks)
  colnames(product) <- crossed_names(lapply(codings, `[[`, "suffixes"))
  if (is.null(part$codings)) attr(product, "codings") <- codings
  product
}

settle_coding <- function(expr, value, columns) {
  part <- list(expr = expr, label = expression_label(expr), role = "basis", ranked = FALSE)
  if (column_type(value) == "other") {
    sgp_abort("`", part$label, "` is ", describe(value), ", but a slope must be numbers or categories. Convert it.")
  }
  if (!column_type(value) %in% c("text", "logical")) return(list(label = part$label, suffixes = column_suffixes(value)))
  part$levels <- settle_levels(part, value, columns)
  contrasts <- stats::contrasts(structure(factor(part$levels, part$levels), contrasts = settle_contrasts(part, value)))
  colnames(contrasts) <- colnames(contrasts) %||% seq_len(ncol(contrasts))
  list(label = part$label, suffixes = part$levels, levels = part$levels, contrasts = contrasts)
}

# The first varies fastest, as in model.matrix().
crossed_names <- function(names) Reduce(function(a, b) as.vector(outer(a, b, paste, sep = ":")), names)
