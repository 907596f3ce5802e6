# Curves along one axis at a time: the fit with its bands, or its terms apart.

curves_figure <- function(scene, axes, options) {
  single <- length(axes) == 1L
  if (!single && !is.null(options$xlim)) {
    sgp_abort("`xlim` needs one variable, but this plot has ", length(axes), ". Name one in `inputs`.")
  }
  if (has_other_variables(scene)) axes <- with_collinear_axes(scene, axes)
  limits <- lapply(axes, function(axis) options$xlim %||% if (single) axis_limits(axis) else bulk_limits(axis))
  curves <- Map(fitted_curve, axes, limits, MoreArgs = list(scene = scene, options = options))
  subjects <- if (single) subject_curves(scene, axes[[1L]], curves[[1L]])
  dots <- data_points(scene, axes[[1L]], options, !is.null(subjects))
  panels <- Map(function(axis, curve, limits) {
    curve_panel(scene, axis, curve, dots$place(axis, curve, limits), limits, subjects$lines)
  }, axes, curves, limits)
  if (!single) panels <- lapply(panels, replace, "ylim", list(shared_heights(panels, axes)))
  is_cut <- !single && !identical(lapply(axes, bulk_limits), lapply(axes, axis_limits))
  list(panels = lapply(panels, with_finite_points), caption = c(
    background_words(scene, axes), subjects$caption %||% excluded_words(scene), dots$caption,
    if (is_cut) "thin tails cut"
  ))
}

has_other_variables <- function(scene) sum(has_role(scene$axes, c("input", "basis", "offset"))) > 1L

# The data as points: the function to `place` them about a curve, and their `caption`.
data_points <- function(scene, first_axis, options, has_subjects) {
  visible <- seq_along(scene$y)
  if (!is.null(options$xlim)) {
    visible <- which(is_within(axis_position(first_axis, first_axis$values[visible]), options$xlim))
  }
  shown <- thin_rows(visible, options$max_points)
  if (!length(shown)) return(list(place = function(...) NULL))
  on_link <- scene$scale$on_link
  partial <- any(has_other_variables(scene), length(scene$exclude) > 0L & !has_subjects)
  binned <- has_link(scene$fit) && any(partial, on_link, all(scene$y %in% 0:1))
  # Beside the subjects' curves, single rows keep their subjects' effects.
  keeps_effects <- has_subjects && !binned || !all(scene$fit$design$variables %in% names(scene$rows))
  means <- if (partial || on_link) scene_means(scene, take_rows(scene$rows, shown), if (keeps_effects) scene$exclude)
  if (partial) scene$y[shown] <- uncensored_values(scene, shown, means)
  place <- function(axis, curve, limits) {
    if (on_link) return(link_points(scene, axis, shown, means, curve, limits))
    residuals <- scene$y[shown] - (means %||% 0) + collinear_departures(scene, axis, shown, curve)
    curve_points(axis, shown, residuals, if (partial) curve, limits, binned)
  }
  list(place = place, caption = c(
    points_words(partial, binned), censoring_words(scene, partial), thinning_words(length(shown), length(visible))
  ))
}

# The residual of a limit says little, so a censored row stands at its expected value, given its predicted mean.
uncensored_values <- function(scene, rows, means) {
  if (is.null(scene$limits) || !length(rows)) return(scene$y[rows])
  link <- list(mean = means, variance = 0 * means)
  fit_record(scene$fit)$value(slice(scene$limits, rows), link, scene$weights[rows] %||% 1, scene$scale$values)
}

censoring_words <- function(scene, partial) {
  if (!is.null(scene$limits)) paste("censored values are", if (partial) "as expected" else "at their limits")
}

# Each axis with the names of its `collinear` ones, which must move with it.
with_collinear_axes <- function(scene, axes) {
  free <- Filter(function(axis) !isTRUE(axis$is_held), scene$axes[has_role(scene$axes, c("input", "basis"))])
  inputs <- lapply(free, function(axis) list(variables = axis$name))
  rows <- thin_rows(seq_len(nrow(scene$rows)), 500L)
  set <- input_dependence(inputs, new_frame(lapply(free, function(axis) axis$values[rows]), rows))$set
  lapply(axes, function(axis) {
    mates <- names(free)[set %in% set[names(free) == axis$name]]
    c(axis, list(collinear = setdiff(mates, axis$name)))
  })
}

# A bin that has no value on the link's scale, as when all its counts are 0, is drawn at the edge.
with_finite_points <- function(panel) {
  beyond <- is.infinite(panel$points$y)
  if (any(beyond)) panel$points$y[beyond] <- panel$ylim[1L + (panel$points$y[beyond] > 0)]
  panel
}

points_words <- function(partial, binned) {
  if (partial || binned) paste0("points are ", if (binned) "binned ", if (partial) "partial residuals" else "means")
}

# The variables that a curve along `axis` averages over.
averaged_axes <- function(scene, axis) {
  axes <- scene$axes[has_role(scene$axes, c("input", "basis", "offset"))]
  Filter(function(other) other$name != axis$name && !isTRUE(other$is_held), axes)
}

background_words <- function(scene, axes) {
  held <- vapply(scene$axes, function(axis) isTRUE(axis$is_held), NA)
  averaged <- setdiff(names(averaged_axes(scene, axes[[1L]])), axes[[1L]]$collinear)
  if (length(averaged) > 3L || length(averaged) && length(axes) > 1L) averaged <- "the other variables"
  c(
    if (any(lengths(lapply(axes, `[[`, "collinear")))) "collinear inputs move together",
    if (length(averaged)) paste("averaged over", toString(averaged)), held_value_words(scene, names(scene$axes)[!held])
  )
}

# Wide bands where an input has few rows, and a few wild points, must not flatten every panel.
shared_heights <- function(panels, axes) {
  heights <- Map(function(panel, axis) {
    curve <- panel$curve
    dense <- if (is.null(axis$levels)) {
      is_within(curve$x, stats::quantile(axis_position(axis, axis$values), c(0.05, 0.95), na.rm = TRUE))
    } else {
      (tabulate(match(axis$values, axis$levels), length(axis$levels)) >= 0.01 * length(axis$values))[curve$group]
    }
    if (!any(dense)) dense <- TRUE
    points <- if (NROW(panel$points)) stats::quantile(panel$points$y, c(0.005, 0.995), type = 1L)
    c(curve$y, curve$lower[dense], curve$upper[dense], points)
  }, panels, axes)
  range(unlist(heights), finite = TRUE)
}

# Even steps, and steps that follow the data, for skewed variables and for bands that pinch at the rows.
curve_positions <- function(axis, limits, resolution, with_ends) {
  if (!is.null(axis$levels)) return(seq_along(axis$levels))
  seen <- sort(unique(axis_position(axis, axis$values)))
  seen <- seen[is_within(seen, limits)]
  count <- min(length(seen), if (axis$observed) resolution else max(resolution %/% 4L, 2L))
  seen <- seen[round(seq(1, length(seen), length.out = count))]
  if (axis$observed) seen else sort(unique(c(seen, even_positions(limits, resolution, with_ends))))
}

# Enough steps to follow the shortest length scale of the inputs that the axis moves.
needed_steps <- function(scene, axis) {
  fit <- fit_components(scene$fit)[[1L]]
  parts <- Filter(function(part) axis$variable %in% part$needs, input_parts(fit$design))
  columns <- fit$design$columns$term %in% vapply(parts, `[[`, "", "label")
  turns <- (fit$spread / input_lengthscales(fit$model, fit$spread))[columns]
  min(max(ceiling(12 * turns), 32, na.rm = TRUE), 600)
}

fitted_curve <- function(scene, axis, limits, options) {
  others <- averaged_axes(scene, axis)
  resolution <- options$resolution %||% if (length(others)) needed_steps(scene, axis) else 1000L
  x <- curve_positions(axis, limits, resolution, is.null(options$xlim))
  if (length(axis$collinear)) return(collinear_curve(scene, axis, others, limits, options$level))
  if (!length(others)) return(as_curve(x, held_bands(scene, axis, x, options$level)))
  scene$fit <- with_few_neighbors(scene$fit)
  as_curve(x, averaged_bands(scene, axis, x, others, options$level))
}

# Beside inducing points each neighbour is costly, and an average over rows needs fewer than one row does.
with_few_neighbors <- function(fit) {
  if (!is_joint(fit) && uses_neighbors(fit$method) && inducing_count(fit$model) > 0L) {
    fit$neighbors <- min(fit$neighbors, 10L)
  }
  fit
}

held_bands <- function(scene, axis, x, level) {
  fit <- scene$fit
  grid <- scene_grid(scene, stats::setNames(list(x), axis$name))
  bands <- scene_predict(scene, grid, interval = "confidence", level = level)
  has_noise <- (!fit$weighted || length(fit$weights)) && all(fit$design$noise$variables %in% names(grid))
  is_of_classes <- has_trials(fit) || !is.null(fit_record(fit)$classes)
  if (!has_noise || is_of_classes || scene$scale$on_link || length(scene$exclude)) return(bands)
  weight <- typical_weight(fit)
  outer <- predict.sgp_fit(fit, grid, interval = "prediction", level = level, weights = weight)
  cbind(bands, outer[, -1L, drop = FALSE])
}

# The mean prediction when every row is given the value x. Where the other variables take many values, a few rows give
# the curve's shape and its band, and many more its level.
averaged_bands <- function(scene, axis, x, others, level) {
  grid_at <- function(x, rows) scene_grid(scene, stats::setNames(list(x), axis$name), rows)
  # Rows that were made up may have undefined terms, or new pairs of levels.
  link_of_mean <- function(x, rows) {
    means <- suppressWarnings(scene_predict(scene, grid_at(rep(x, length(rows)), rows)))
    if (scene$scale$log) return(log(mean(exp(means), na.rm = TRUE)))
    scene$scale$record$link_at(mean(means, na.rm = TRUE), scene$scale$values)
  }
  pool <- thin_rows(seq_len(nrow(scene$rows)), 1000L)
  first <- equal_values(lapply(others, function(other) other$values[pool]))
  most <- min(max(2000 %/% length(x), 10), 50)
  is_whole <- length(unique(first)) <= most
  kept <- if (is_whole) unique(first) else thin_rows(seq_along(pool), most)
  weights <- if (is_whole) tabulate(first)[kept] else rep(1, most)

  grid <- grid_at(rep(x, each = length(kept)), rep(pool[kept], length(x)))
  bands <- step_averages(scene, grid, rep(seq_along(x), each = length(kept)), rep(weights, length(x)), level)
  if (is_whole) return(bands)
  typical <- axis_position(axis, axis$held)
  shifted_on_link(scene, bands, link_of_mean(typical, pool) - link_of_mean(typical, pool[kept]))
}

# A matrix of the mean prediction and its bounds over the rows of `grid` at each `step`.
step_averages <- function(scene, grid, step, weights, level) {
  grid[["(step)"]] <- step
  arguments <- list(scene$fit, grid, "(step)", weights, level = level, type = scene$scale$type, exclude = scene$exclude)
  averages <- suppressWarnings(do.call(sgp_average, arguments))
  if (!is.null(scene$scale$class)) averages <- averages[as.integer(averages$class) == scene$scale$class, ]
  bands <- as.matrix(averages[c("estimate", "conf.low", "conf.high")])
  if (scene$scale$log) log(bands) else bands
}

# An input that cannot change alone takes its collinear ones along. So each step has their values in the rows of one
# bin, with the same sample of the other variables.
collinear_curve <- function(scene, axis, others, limits, level) {
  x <- axis_position(axis, axis$values)
  rows <- which(is_within(x, limits))
  if (!length(rows)) {
    sgp_abort("`xlim` must include rows of the data, as `", axis$name, "` is collinear with other inputs.")
  }
  bins <- lapply(split(rows, bin_of(x[rows], !is.null(axis$levels))), thin_rows, 100L)
  size <- max(lengths(bins), if (length(others) > length(axis$collinear)) 100L)
  donors <- unlist(lapply(bins, rep_len, size), use.names = FALSE)
  background <- rep(rep_len(thin_rows(seq_along(x), size), size), length(bins))
  step <- rep(seq_along(bins), each = size)
  bands <- step_averages(scene, collinear_grid(scene, axis, donors, background), step, 1, level)
  # The rows of a bin are only a sample of those that could lie there.
  errors <- vapply(bins, function(rows) {
    means <- scene$scale$record$link_at(scene_predict(scene, collinear_grid(scene, axis, rows)), scene$scale$values)
    if (length(rows) > 1L) stats::qnorm((1 + level) / 2) * stats::sd(means) / sqrt(length(rows)) else 0
  }, 0)
  links <- scene$scale$record$link_at(bands, scene$scale$values)
  widths <- sqrt((links[, 2:3, drop = FALSE] - links[, 1L])^2 + errors^2) * rep(c(-1, 1), each = nrow(bands))
  bands[, 2:3] <- scene$scale$record$mean(links[, 1L] + widths, scene$scale$values)
  as_curve(as.vector(rowsum(x[donors], step)) / size, bands)
}

# The axis and its collinear ones as in the rows `donors`, with the others as in `background` or else held.
collinear_grid <- function(scene, axis, donors, background = NULL) {
  moved <- lapply(scene$axes[c(axis$name, axis$collinear)], function(own) axis_position(own, own$values[donors]))
  scene_grid(scene, moved, background)
}

# How far the collinear inputs of each of `rows` take it from the curve. That scatter belongs in the plot.
collinear_departures <- function(scene, axis, rows, curve) {
  if (!length(axis$collinear) || !length(rows) || has_link(scene$fit)) return(0)
  on_curve <- curve_at(curve, axis_position(axis, axis$values[rows]))
  gaps <- scene_predict(scene, collinear_grid(scene, axis, rows)) - on_curve
  unname(gaps - mean(gaps, na.rm = TRUE))
}

# From a matrix of the mean and its bounds. The curve breaks into groups where a term is undefined.
as_curve <- function(x, bands) {
  undefined <- is.na(bands[, 1L])
  if (all(undefined)) sgp_abort("`xlim` must include values at which the model's terms are defined, but has none.")
  dimnames(bands) <- list(NULL, c("y", "lower", "upper", "outer_lower", "outer_upper")[seq_len(ncol(bands))])
  data.frame(x = x, bands, group = cumsum(is.na(bands[, 1L])))[!undefined, ]
}

# With a `curve`, y holds residuals, and is added to it.
curve_points <- function(axis, rows, y, curve, limits, binned) {
  x <- axis_position(axis, axis$values[rows])
  inside <- which(is_within(x, limits) & is.finite(y))
  if (!length(inside)) return(NULL)
  x <- x[inside]
  y <- unname(y[inside])
  if (!is.null(curve)) y <- y + curve_at(curve, x)
  if (binned) bin_means(x, y, bin_of(x, !is.null(axis$levels))) else data.frame(x = spread_levels(axis, x), y = y)
}

curve_panel <- function(scene, axis, curve, points, limits, subjects = NULL) {
  if (!is.null(axis$levels)) curve <- as_steps(curve)
  inducing <- if (is.null(axis$levels) && length(scene$fit$design$kernel_variables) == 1L && is.null(axis$column)) {
    axis_position(axis, as.double(axis$inducing))
  }
  list(
    x = axis_guide(axis), y = response_guide(scene), xlim = limits,
    ylim = range(unlist(curve[setdiff(names(curve), c("x", "group"))]), points$y, subjects$y, finite = TRUE),
    curve = curve, subjects = subjects, points = points,
    inducing = if (length(inducing)) data.frame(x = inducing[!is.na(inducing)])
  )
}

terms_figure <- function(scene, axis, options) {
  limits <- options$xlim %||% axis_limits(axis)
  x <- curve_positions(axis, limits, options$resolution %||% 1000L, is.null(options$xlim))
  grid <- scene_grid(scene, stats::setNames(list(x), axis$name))
  along <- predict.sgp_fit(scene$fit, grid, FALSE, "confidence", options$level, "terms", exclude = scene$exclude)
  panels <- lapply(stats::setNames(nm = colnames(along$fit)), function(term) {
    curve <- as_curve(x, cbind(along$fit[, term], along$lwr[, term], along$upr[, term]))
    panel <- curve_panel(scene, axis, curve, NULL, limits)
    panel$inducing <- NULL
    if (has_link(scene$fit)) panel$y <- list(label = fit_record(scene$fit)$link_label)
    c(panel, list(title = term))
  })
  list(panels = panels, caption = c(held_value_words(scene, axis$name), excluded_words(scene)))
}
