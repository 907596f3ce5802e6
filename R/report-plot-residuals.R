# What the fit has missed: leave-one-out residuals along each axis, on the map and by distance.

residuals_figure <- function(scene, axes, options) {
  loo <- loo_scores(scene$fit)
  shown <- thin_rows(seq_len(nrow(loo)), options$max_points)
  half <- stats::qnorm((1 + options$level) / 2)
  panels <- lapply(axes, function(axis) {
    limits <- options$xlim %||% if (length(axes) == 1L) axis_limits(axis) else bulk_limits(axis)
    x <- axis_position(axis, axis$values[loo$row])
    inside <- which(is_within(x, limits))
    drawn <- intersect(shown, inside)
    list(
      x = axis_guide(axis), y = list(label = "Standardised residual"), xlim = limits,
      ylim = c(-1, 1) * max(abs(loo$z[shown]), 1.2 * half),
      points = data.frame(x = spread_levels(axis, x[drawn]), y = loo$z[drawn]),
      curve = if (length(inside)) local_moments(axis, x[inside], loo$z[inside], half),
      reference = data.frame(x = rep(limits, 3L), y = rep(c(-half, 0, half), each = 2L), group = rep(1:3, each = 2L))
    )
  })
  caption <- paste("local mean, with", format(half, digits = 2L), "local standard deviations")
  list(panels = panels, caption = c(caption, thinning_words(length(shown), nrow(loo))))
}

local_moments <- function(axis, x, z, half) {
  bin <- bin_of(x, !is.null(axis$levels))
  curve <- bin_means(x, z, bin)
  spread <- half * as.vector(tapply(z, bin, function(values) if (length(values) > 1L) stats::sd(values) else 0))
  curve <- cbind(curve, outer_lower = curve$y - spread, outer_upper = curve$y + spread, group = 0L)
  if (is.null(axis$levels)) curve else as_steps(curve)
}

# Rows at one place would hide one another, so they make one dot, scaled to be standard normal too.
residual_map_figure <- function(scene, axes, options) {
  frame <- map_frame(scene, axes, options)
  loo <- loo_scores(scene$fit)
  at <- vapply(axes, function(axis) axis_position(axis, axis$values[loo$row]), loo$z)
  dim(at) <- c(nrow(loo), 2L)
  place <- row_groups(at)
  sums <- rowsum(cbind(loo$z, 1), place, reorder = FALSE)
  dots <- data.frame(x = at[unique(place), 1L], y = at[unique(place), 2L], z = unname(sums[, 1L] / sqrt(sums[, 2L])))
  shown <- dots[thin_rows(seq_len(nrow(dots)), options$max_points), ]
  panel <- c(frame, list(
    title = "Standardised residual", palette = map_palette("signed"), surface = shown[order(abs(shown$z)), ],
    zlim = c(-1, 1) * max(abs(shown$z), 2)
  ))
  list(panels = list(residuals = panel), caption = c(
    if (nrow(dots) < nrow(loo)) "rows at one place combined", thinning_words(nrow(shown), nrow(dots), "places")
  ))
}

# Half the mean squared difference between pairs of rows, by their distance: for the data less its trend, beside what
# the model gives the same pairs; and for the standardised residuals.
variogram_figure <- function(scene, axes, options) {
  if (!length(axes) || !all(is_continuous(axes))) {
    sgp_abort("A variogram needs continuous variables to measure distance by. Name them in `inputs`.")
  }
  fit <- scene$fit
  loo <- loo_scores(fit)
  count <- nrow(loo)
  loo <- loo[thin_rows(seq_len(count), options$max_points), ]
  work <- paste("A variogram of", format_count(nrow(loo)), "rows")
  check_memory(40 * nrow(loo)^2, fit$control, work, "Lower `max_points`")
  at <- do.call(cbind, lapply(axes, function(axis) axis_position(axis, axis$values[loo$row])))
  place <- place_axes(scene)
  in_degrees <- identical(place$names, names(axes)) && place$degrees
  distance <- as.vector(stats::dist(if (in_degrees) sgp_sphere(at[, 1L], at[, 2L]) else at))
  # Farther pairs are few, and all at the edges. Pairs at one place have a bin of their own, and short lags narrow ones.
  most <- max(distance, 0, na.rm = TRUE) / 2
  near <- which(distance <= most)
  if (!length(near)) sgp_abort("A variogram needs more rows than the ", nrow(loo), " that this plot has.")
  bin <- as.integer(ceiling(16 * (distance[near] / max(most, 1e-300))^(2 / 3)))
  by_distance <- function(values) bin_means(distance[near], values[near], bin)
  semivariance <- function(values) by_distance(as.vector(stats::dist(values))^2 / 2)
  panel <- function(title, points, ...) {
    layers <- list(points = points, ...)
    c(layers, list(
      title = title, x = list(label = if (in_degrees) "Distance (km)" else paste("Distance in", toString(names(axes)))),
      y = list(label = "Semivariance"), xlim = c(0, most), ylim = c(0, 1.05 * max(unlist(lapply(layers, `[[`, "y"))))
    ))
  }
  panels <- list(residuals = panel(
    "Standardised residuals", semivariance(loo$z), reference = data.frame(x = c(0, most), y = 1, group = 0L)
  ))
  if (is_gaussian(fit_family(fit))) {
    trend <- detrended_rows(fit, loo$row)
    model <- cbind(by_distance(trend$semivariances), group = 0L)
    panels <- c(list(data = panel("Data less trend", semivariance(trend$residuals), curve = model)), panels)
  }
  caption <- c(if (length(panels) > 1L) "the curve is the model's", thinning_words(nrow(loo), count))
  list(panels = panels, caption = caption)
}

# The `residuals` of some rows about the trend, and the model's `semivariances` for their pairs in the order of dist().
detrended_rows <- function(fit, rows) {
  data <- take_rows(fit$data, rows)
  built <- design_rows(fit$design, data, what = "data")
  scale <- rep_len(local_scale(fit, built), length(rows))
  covariance <- kernel_matrix(fit$model, built$x) * tcrossprod(scale)
  variances <- diag(covariance) + noise_variance(fit, built, scale) / (fit$weights[rows] %||% 1)
  list(
    residuals = fit$y[rows] - built$offset - drop(built$h %*% replace(fit$coefficients, is.na(fit$coefficients), 0)),
    semivariances = (outer(variances, variances, `+`) / 2 - covariance)[lower.tri(covariance)]
  )
}
