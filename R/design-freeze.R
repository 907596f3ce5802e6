# A row must give the same value alone as in any batch. What a term takes from the training rows as a whole, such as a
# mean or the knots of a spline, is written into its call. A term that still depends on its batch is refused.

freeze_part <- function(part, value, frame) {
  if (part$elementwise) return(part)
  columns <- .subset(frame, part$needs)
  if (part$categorical) part$call <- without_relevelling(part$call, part$env)
  classed <- classed_columns(part, columns)
  part$call <- in_time_zone(part$zone, freeze_call(part$call, classed, part$env, nrow(frame), value))
  if (is_censored(value)) part$call <- with_settled_status(part$call, classed, part$env)
  check_batch_free(part, value, columns)
  part
}

# Levels go by label and their order is already settled, so these calls have done their work; on a batch that lacks a
# level they would fail.
without_relevelling <- function(expr, env) {
  if (!is.call(expr)) return(expr)
  fun <- called_function(expr, env)
  if (!has_expression(list(stats::relevel, stats::reorder, stats::C), fun)) return(expr)
  without_relevelling(match.call(fun, expr)[[2L]], env)
}

freeze_call <- function(expr, columns, env, n, value = value_or_null(eval(expr, columns, env))) {
  if (!is.call(expr) || call_name(expr) %in% c("function", "~", "quote", "{")) return(expr)
  if (!any(all.vars(expr) %in% names(columns))) return(expr)
  if (is.null(value) || is.language(value)) return(expr)
  if (is.atomic(value) && NROW(value) != n) return(value)
  for (i in seq_along(expr)[-1L]) {
    if (is.call(expr[[i]])) expr[[i]] <- freeze_call(expr[[i]], columns, env, n)
  }
  with_learnt_arguments(expr, value, env)
}

with_learnt_arguments <- function(expr, value, env) {
  if (inherits(value, "difftime")) return(call("units<-", expr, units(value)))
  fun <- called_function(expr, env)
  # makepredictcall() knows scale() only by that bare name, with its arguments unnamed or in full.
  if (identical(fun, base::scale)) {
    expr <- match.call(fun, expr)
    expr$center <- attr(value, "scaled:center") %||% FALSE
    expr$scale <- attr(value, "scaled:scale") %||% FALSE
    return(expr)
  }
  if (!is.object(value) || typeof(fun) != "closure") return(expr)
  # The methods for splines drop all but the first argument, which must then be `x`.
  if (inherits(value, c("ns", "bs"))) expr <- match.call(fun, expr)
  # poly() cannot apply its own coefficients to a one-column matrix, which is what scale() returns.
  if (identical(fun, stats::poly) && "alpha" %in% names(attr(value, "coefs"))) {
    expr <- match.call(fun, expr)
    expr$x <- call("as.vector", expr$x)
  }
  value_or_null(stats::makepredictcall(value, expr)) %||% expr
}

check_batch_free <- function(part, value, columns) {
  batches <- probe_batches(value, columns)
  comparable <- function(x) if (part$categorical) as.character(x) else part_numbers(part, x)
  tolerance <- if (!part$categorical) rounding_tolerance(comparable(slice(value, unlist(batches))))
  for (rows in batches) {
    expected <- comparable(slice(value, rows))
    alone <- value_or_null(comparable(evaluate_call(part, lapply(columns, slice, rows), length(rows))))
    same <- length(alone) == length(expected) &&
      if (part$categorical) identical(alone, expected) else all(alone == expected | abs(alone - expected) <= tolerance)
    if (!isTRUE(same)) abort_batch_dependent(part$label)
  }
}

# Single rows expose summaries, the extremes expose clipping and a filled-in row exposes imputation; a batch in reverse
# exposes dependence on order.
probe_batches <- function(value, columns) {
  n <- NROW(value)
  telling <- lapply(columns, function(x) {
    numbers <- if (typeof(x) %in% c("double", "integer")) unclass(x)
    c((c(which.min(numbers), which.max(numbers)) - 1L) %% n + 1L, utils::head(missing_rows(x), 1L))
  })
  even_rows <- function(count) unique(round(seq(n, 1L, length.out = count)))
  c(as.list(unique(c(even_rows(4L), unlist(telling, use.names = FALSE)))), list(even_rows(min(50L, n %/% 2L + 1L))))
}

rounding_tolerance <- function(x) {
  x <- c(x[is.finite(x)], if (!any(is.finite(x))) 0)
  1e-6 * diff(range(x)) + 1e-13 * max(abs(x))
}

abort_batch_dependent <- function(label) {
  sgp_abort(
    "`", label, "` depends on the other rows, so a row would predict differently alone and in a batch. ",
    "Make it a column of the data, or give it fixed breaks, levels or constants."
  )
}
