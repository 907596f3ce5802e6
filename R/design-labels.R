# Labels that pass for numbers, and the levels that a fit has no use for.

# A numeric `by` multiplies its kernel. Codes for subjects or years would silently do so too, unless `basis` shows that
# they are meant as amounts. `values` are those of the `parts`.
check_by_codes <- function(parts, values) {
  amounts <- lapply(Filter(function(part) part$role == "basis" && !part$categorical, parts), `[[`, "needs")
  for (i in which(vapply(parts, function(part) identical(part$use, "by") && part$type == "numeric", NA))) {
    label <- parts[[i]]$label
    if (is.name(parts[[i]]$expr) && !label %in% unlist(amounts) && looks_like_codes(values[[i]])) {
      sgp_abort(
        "`", label, "` is a `by` of whole numbers that repeat, which may be labels or amounts. For a curve at each ",
        "value, make it a factor. For a coefficient of `", label, "` that varies, put `", label, "` in `basis` too."
      )
    }
  }
}

# Whole numbers that nearly all repeat, and that run on or are too many to be doses. 0 and 1 switch a kernel off and on.
looks_like_codes <- function(value) {
  distinct <- unique(value)
  if (any(distinct != round(distinct) | distinct < 0) || max(distinct) <= 1 || length(distinct) < 2L) return(FALSE)
  runs_on <- length(distinct) > diff(range(distinct)) / 2
  mean(tabulate(match(value, distinct)) > 1L) >= 0.9 && (runs_on || length(distinct) > most_design_levels)
}

# An input with more values than this was measured, not set.
most_design_levels <- 12L

# A kernel of the user's own sees a factor as the numbers of its levels, so none of those may go.
with_numbered_levels <- function(parts, kernel, smooths) {
  sees <- function(kernel, label) {
    if (!is.null(kernel$parts)) return(any(vapply(kernel$parts, sees, NA, label)))
    is.function(kernel$fun) && label %in% (kernel$inputs %||% label)
  }
  lapply(parts, function(part) {
    own <- lapply(Filter(function(smooth) has_expression(smooth$inputs, part$expr), smooths), `[[`, "kernel")
    kernels <- Filter(is.list, c(if (part$is_input) list(kernel), if (is_seen(part)) own))
    if (any(vapply(kernels, sees, NA, part$label))) part$numbered <- TRUE
    part
  })
}

# The frame without the levels that neither a row nor a part has. A function of a factor may count on all of them.
without_unused_levels <- function(frame, parts) {
  for (name in names(Filter(is.factor, frame))) {
    column <- frame[[name]]
    unused <- tabulate(column, nlevels(column)) == 0L
    users <- if (any(unused)) Filter(function(part) name %in% part$needs, parts)
    if (!length(users) || !all(vapply(users, reads_labels, NA))) next
    kept <- !unused | as_utf8(levels(column)) %in% unlist(lapply(users, `[[`, "levels"))
    if (all(kept)) next
    frame[[name]] <- structure(cumsum(kept)[column], levels = levels(column)[kept], class = class(column))
  }
  frame
}

reads_labels <- function(part) {
  exprs <- if (call_name(part$call) == "list") as.list(part$call)[-1L] else list(part$call)
  all(vapply(exprs, function(expr) is.name(expr) || length(converted_variable(expr)) > 0L, NA))
}
