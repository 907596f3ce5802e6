# Predictions with a column for each of several linear functions of the model: its terms, or its slopes.
#
# A column is a function of the posterior's `basis` that says what to predict: the conditioned `h` and the `offset`,
# with the kernel `terms` or the `direction` of new_request(). It may mark rows that are `undefined`, or too `rough` to
# have a standard error.

predict_columns <- function(fit, points, wanted) {
  columns <- if (wanted$type == "terms") term_columns(fit, points) else slope_columns(fit, points)
  scale <- if (wanted$variance) local_scale(fit, points)
  moments <- with_posterior(fit, wanted$method, function(posterior) {
    together <- split(columns, (seq_along(columns) - 1L) %/% columns_per_request(points, wanted))
    do.call(c, lapply(unname(together), function(some) {
      column_moments(posterior, points$x, lapply(unname(some), function(column) column(posterior$basis)), wanted, scale)
    }))
  })
  gather <- function(name) {
    pad_rows(bind_columns(lapply(moments, `[[`, name), nrow(points$x), names(columns)), points)
  }
  estimate <- gather("mean")
  # Code written for predict.lm() adds this to the row sums.
  if (wanted$type == "terms") attr(estimate, "constant") <- 0
  if (!wanted$variance) return(estimate)
  se <- sqrt(gather("variance"))
  half <- stats::qnorm((1 + wanted$level) / 2) * se
  c(
    list(fit = estimate, se.fit = se),
    if (wanted$interval != "none") list(lwr = estimate - half, upr = estimate + half),
    list(residual.scale = residual_scale(fit, points, scale))
  )
}

check_column_request <- function(wanted) {
  if (wanted$joint) {
    sgp_abort("`cov.fit` belongs to type = \"response\", not \"", wanted$type, "\". Use `se.fit`.")
  }
  if (wanted$interval == "prediction") {
    sgp_abort(
      "`interval` is \"prediction\", which adds an observation's noise, but type = \"", wanted$type, "\" has none. ",
      "Use interval = \"confidence\"."
    )
  }
}

# Slopes have the same terms, so those at one point can share its neighbourhood, or the gradient of its mean.
columns_per_request <- function(points, wanted) {
  if (wanted$type == "terms" || wanted$variance && !uses_neighbors(wanted$method)) return(1L)
  max(1e7 %/% max(length(points$x) + length(points$h), 1), 1)
}

# The moments of each of `columns`, from one request in which each point comes once for each of them in turn.
column_moments <- function(posterior, x, columns, wanted, scale) {
  point <- rep(seq_len(nrow(x)), each = length(columns))
  column_of <- rep(seq_along(columns), nrow(x))
  in_turn <- function(name) {
    do.call(rbind, lapply(columns, `[[`, name))[point + (column_of - 1L) * nrow(x), , drop = FALSE]
  }
  moments <- posterior$predict(new_request(
    x[point, , drop = FALSE], in_turn("h"), wanted$variance,
    with_trend = wanted$with_trend, terms = columns[[1L]]$terms, direction = in_turn("direction"),
    neighbors = wanted$neighbors
  ))
  Map(function(column, j) {
    own <- seq(j, by = length(columns), length.out = nrow(x))
    mean <- moments$mean[own] + drop(column$h %*% posterior$basis$fit) + column$offset
    mean <- replace(mean, column$undefined, NA)
    if (!wanted$variance) return(list(mean = mean))
    if (!is.null(column$direction)) scale <- slope_scale(scale, column$direction)
    # The trend has no terms of the kernel, and so no local scale.
    if (identical(column$terms, integer())) scale <- 1
    list(mean = mean, variance = replace(moments$variance[own] * scale^2, c(column$undefined, column$rough), NA))
  }, columns, seq_along(columns))
}

term_columns <- function(fit, points) {
  trend <- function(basis) list(h = conditioned_basis(basis, points$h), offset = points$offset, terms = integer())
  summands <- fit$model$layout$summands
  if (!is.null(points$terms)) summands <- Filter(length, lapply(summands, intersect, points$terms))
  summands <- lapply(summands, function(terms) {
    function(basis) list(h = matrix(0, nrow(points$x), ncol(basis$transform)), offset = 0, terms = terms)
  })
  c(list(trend = trend), summands)
}
