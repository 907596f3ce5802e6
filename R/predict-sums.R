# Weighted sums of the link, or of its slopes, over groups of points.

# The `mean` and `variance` of each group's weighted sum of the link, or of a `column` as in predict_columns().
link_sums <- function(fit, points, weights, group, column = NULL) {
  if (is.null(fit$scale)) return(unscaled_sums(fit, points, weights, group, column))
  mean <- predicted_mean(fit, points)
  scale <- local_scale(fit, points, mean)
  if (!is.null(column)) scale <- slope_scale(scale, column(fit$basis)$direction)
  sums <- unscaled_sums(fit, before_scaling(fit, points, scale), weights * scale, group, column)
  mean <- if (is.null(column)) {
    rowsum(weights * mean, group)
  } else {
    unscaled_sums(fit, points, weights, group, column)$mean
  }
  replace(sums, "mean", list(as.vector(mean)))
}

unscaled_sums <- function(fit, points, weights, group, column) {
  with_posterior(fit, fit$method, function(posterior) {
    basis <- posterior$basis
    column <- if (!is.null(column)) column(basis)
    column <- column %||% list(h = conditioned_basis(basis, points$h), offset = points$offset, terms = points$terms)
    request <- new_request(points$x, column$h, variance = TRUE, terms = column$terms, direction = column$direction)
    sums <- posterior$average(request, weights, group)
    trend <- as.vector(rowsum(weights * (drop(column$h %*% basis$fit) + column$offset), group))
    list(
      mean = replace(sums$mean + trend, group[column$undefined], NA),
      variance = replace(sums$variance, group[c(column$undefined, column$rough)], NA)
    )
  })
}
