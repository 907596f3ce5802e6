# The rows to predict, and the way from results on their complete rows back to all of them.

# design_rows() for rows to predict, which may have no exposure.
new_rows <- function(fit, newdata, ...) design_rows(fit$design, newdata, ..., exposure = fit_record(fit)$takes_exposure)

# The design of the rows to predict, with the `data` that it came from and the `slots` that map results to its rows.
# With columns to `exclude`, it has the kernel's `terms` that are left. New rows need the variables of a noise
# formula only for their `noise`.
prediction_points <- function(fit, newdata, exclude = NULL, noise = is.null(newdata), response = FALSE) {
  if (is.null(newdata)) check_has_rows(fit, "Predicting without `newdata`")
  terms <- kept_terms(fit_components(fit)[[1L]], exclude)
  points <- new_rows(fit, newdata %||% fit$data, response = response, noise = noise, exclude = exclude)
  points[c("exclude", "terms")] <- list(exclude, terms)
  points$data <- newdata %||% fit$data
  points$is_training <- is.null(newdata)
  if (points$is_training && inherits(fit$na.action, "exclude")) {
    points$slots <- stats::napredict(fit$na.action, stats::setNames(seq_along(points$complete), points$names))
    points$names <- names(points$slots)
  } else if (!all(points$complete)) {
    points$slots <- replace(cumsum(points$complete), !points$complete, NA)
  }
  points
}

kept_terms <- function(fit, exclude) {
  layout <- fit$model$layout
  if (length(exclude)) setdiff(seq_along(layout$terms), excluded_terms(layout, fit$design, exclude))
}

# Some of the complete rows of `points`, to predict their links at.
subset_points <- function(points, rows) {
  points$offset <- rep_len(points$offset, nrow(points$x))
  c(subset_of(points[c("x", "h", "offset")], rows), points[c("terms", "exclude")])
}

# `f(component, points, ...)` for each component of a joint fit, at the `points` as that component sees them. Each of
# `...` is a list with an element for each component.
over_components <- function(fit, points, f, ...) {
  Map(function(component, ...) {
    points["terms"] <- list(kept_terms(component, points$exclude))
    if (!any(component$design$roles == "offset")) points$offset <- 0
    if (!fit_record(component)$takes_exposure) points$offset[points$offset == -Inf] <- 0
    f(component, points, ...)
  }, fit_components(fit), ...)
}

# What is `wanted` of a joint fit, for one component: by its own method, unless the user gave another.
for_component <- function(wanted, component) replace(wanted, "method", wanted$given_method %||% component$method)

# A vector or matrix over the complete rows, spread over all rows and named.
pad_rows <- function(values, points) {
  if (is.matrix(values)) {
    if (!is.null(points$slots)) values <- values[points$slots, , drop = FALSE]
    rownames(values) <- points$names
  } else {
    if (!is.null(points$slots)) values <- values[points$slots]
    names(values) <- points$names
  }
  values
}

# A vector or matrix over the rows of `fit$data`, named, and padded under na.exclude.
pad_training_rows <- function(values, fit) {
  stats::naresid(fit$na.action, pad_rows(values, list(names = row.names(fit$data))))
}

# At most `most` of the rows, the same ones at every call and without touching R's generator.
thin_rows <- function(rows, most) if (length(rows) > most) rows[sort(seeded_sample(length(rows), most, 1L))] else rows
