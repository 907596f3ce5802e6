# Settling a part (R/design-parts.R) on the training rows: its type, width, levels and contrasts.

settle_part <- function(part, value, frame, reads = "numbers") {
  check_part_type(part, value, reads)
  part$type <- column_type(value)
  part$categorical <- part$type == "text" || part$type == "logical" && part$role != "response"
  part$ranked <- is_seen(part) && is_rank(value)
  part$suffixes <- column_suffixes(value)
  part$width <- NCOL(value)
  part$sphere <- identical(colnames(value)[1:3], sphere_axes)
  part$spatial <- part$spatial || part$sphere
  if (any(part$use %in% c("group", "area", "by"))) check_one_column(part, value)
  if (!is.null(attr(value, "codings"))) part <- with_codings(part, attr(value, "codings"))
  if (part$type == "difftime") part$units <- units(value)
  if (part$categorical) part$levels <- part$areas$labels %||% settle_levels(part, value, frame)
  if (part$categorical && part$role %in% c("basis", "noise")) part$contrasts <- settle_contrasts(part, value)
  freeze_part(part, value, frame)
}

# Whether an ordered factor's order means something. Subjects sorted by their responses, as in nlme's data, are known by
# labels that differ only in a number and yet are out of its order. Counting down is in order, and so is a cycle.
is_rank <- function(value) {
  if (!is.ordered(value)) return(FALSE)
  labels <- levels(value)
  at <- regexpr("[0-9]+([.][0-9]+)?(?=[^0-9]*$)", labels, perl = TRUE, useBytes = TRUE)
  numbers <- as.double(regmatches(labels, at))
  regmatches(labels, at) <- "#"
  in_order <- function(run) {
    steps <- diff(c(run, run[1L]))
    sum(steps < 0) <= 1L || all(steps[-length(steps)] <= 0)
  }
  all(vapply(split(numbers, labels[at > 0L]), in_order, NA))
}

check_part_type <- function(part, value, reads) {
  type <- column_type(value)
  if (part$role == "response") {
    check_response_kind(part, value, reads)
  } else if (part$role == "offset") {
    check_single_number(part, value)
  } else if (type == "other" || NCOL(value) == 0L || type == "text" && NCOL(value) > 1L) {
    sgp_abort(
      "`", part$label, "` is ", describe(value), ", but a term must be numeric, logical, a factor, text, a date, ",
      "a time or a numeric matrix. Convert it, or leave it out of the formula."
    )
  }
}

with_codings <- function(part, codings) {
  exprs <- if (call_name(part$call) == "list") as.list(part$call)[-1L] else list(part$call)
  part$call <- as.call(c(quote(list), lapply(exprs, without_relevelling, part$env)))
  replace(part, "codings", list(codings))
}

check_one_column <- function(part, value) {
  if (NCOL(value) > 1L) {
    sgp_abort("`", part$label, "` has ", NCOL(value), " columns, but a group or `by` must be one. Choose one of them.")
  }
}
