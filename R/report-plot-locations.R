# From kernel inputs back to raw variables: where the inducing points are, and which variables make up a place.

is_sphere_matrix <- function(x) identical(colnames(x), sphere_axes)

# The inverse of sgp_sphere(), for points on the sphere or under it.
sphere_degrees <- function(xyz) {
  cbind(X = atan2(xyz[, 2L], xyz[, 1L]), Y = atan2(xyz[, 3L], sqrt(xyz[, 1L]^2 + xyz[, 2L]^2))) * 180 / pi
}

is_longitude <- function(axis, design) {
  any(vapply(input_parts(design), function(part) {
    if (is.name(part$expr)) {
      part$sphere && part$needs == axis$variable && identical(axis$column, 1L)
    } else {
      identical(sphere_variables(part)[1L], axis$variable)
    }
  }, NA))
}

# Data that straddles the date line is shown from 0 to 360, and predicted at in the convention that it came in.
center_longitude <- function(axis) {
  values <- axis$values
  straddles <- min(values) < 0 && diff(range(values %% 360)) < diff(range(values)) - 30
  axis$wraps <- straddles || min(values) >= 0 && max(values) > 180 && max(values) <= 360
  axis$signed <- straddles && max(values) <= 180
  axis
}

# The two axes of the first spatial input, east and then north, and whether they are in `degrees`; or NULL.
place_axes <- function(scene) {
  variables <- vapply(scene$axes, `[[`, "", "variable")
  for (part in Filter(function(part) part$spatial, input_parts(scene$fit$design))) {
    at <- if (is.name(part$expr)) which(variables == part$needs)[1:2] else match(sphere_variables(part), variables)
    if (length(at) == 2L && !anyNA(at)) return(list(names = names(variables)[at], degrees = part$sphere))
  }
  NULL
}

# The inducing points as a list of raw variables, without those that cannot be recovered from their terms.
inducing_variables <- function(fit, rows) {
  if (inducing_count(fit$model) == 0L) return(list())
  variables <- lapply(unname(input_parts(fit$design)), function(part) {
    invert_part(part, fit$model$inducing[, fit$design$columns$term == part$label, drop = FALSE], fit$design, rows)
  })
  variables <- do.call(c, variables)
  variables[!duplicated(names(variables))]
}

invert_part <- function(part, x, design, rows) {
  pair <- sphere_variables(part)
  if (length(pair)) return(stats::setNames(matrix_columns(sphere_degrees(x)), pair))
  if (length(part$needs) != 1L) return(NULL)
  source <- design$sources[[part$needs]]
  if (hides_value(source$prototype) || !is.null(part$codings)) return(NULL)
  value <- if (is.name(part$expr)) restore_variable(part, x, source) else invert_monotone(part, x, rows)
  if (!is.null(value)) stats::setNames(list(value), part$needs)
}

# Numbers as the dates, times or durations that `like` holds.
with_class_of <- function(numbers, like) {
  attributes(numbers) <- attributes(like)[intersect(names(attributes(like)), c("class", "tzone", "units"))]
  numbers
}

restore_variable <- function(part, x, source) {
  prototype <- source$prototype
  if (isTRUE(source$crs$degrees)) return(cbind(sphere_degrees(x), x[, -(1:3), drop = FALSE]))
  if (is.matrix(prototype)) return(`colnames<-`(x, colnames(prototype)))
  if (!part$categorical) return(with_class_of(x[, 1L], prototype))
  labels <- part$levels[match(round(x[, 1L]), seq_along(part$levels))]
  # A group's labels may stand for numbers or dates.
  switch(source$type,
    text = factor(labels, part$levels),
    logical = labels %in% c("TRUE", "1"),
    Date = as.Date(labels),
    with_class_of(as.double(labels), prototype)
  )
}

# A term such as log(x) is inverted by interpolating between rows.
invert_monotone <- function(part, x, rows) {
  raw <- rows[[part$needs]]
  if (part$categorical || part$width > 1L || is.matrix(raw) || !typeof(raw) %in% c("double", "integer")) return(NULL)
  raw <- sort(unique(raw))
  if (is.factor(raw) || length(raw) < 2L) return(NULL)
  term <- part_numbers(part, evaluate_call(part, stats::setNames(list(raw), part$needs), length(raw)))
  if (!is_invertible(term)) return(NULL)
  with_class_of(stats::approx(term, as.double(unclass(raw)), x[, 1L], ties = min)$y, raw)
}

# Under na.pass a term may be missing where its variable is not, and the mark of missing values is flat.
is_invertible <- function(term) {
  known <- term[!is.na(term)]
  is.unsorted(known) != is.unsorted(-known)
}
