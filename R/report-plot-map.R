# Maps over two axes: the mean and its standard error.

# Ramps that are even in CIELAB, so that no value looks like an edge. The first has the colours of viridis.
map_palette <- function(name) {
  anchors <- switch(name,
    mean = c("#440154", "#3B528B", "#21918C", "#5EC962", "#FDE725"),
    se = c("#FFF6E0", "#F6B26B", "#D9572B", "#7A1220"),
    signed = c("#1B5A9E", "#8DB4DC", "#EEEEEE", "#EBA585", "#B2232B")
  )
  grDevices::colorRampPalette(anchors, space = "Lab", interpolate = "spline")(256L)
}

map_figure <- function(scene, axes, options) {
  frame <- map_frame(scene, axes, options)
  limits <- frame[c("xlim", "ylim")]
  cells <- given_cells(scene, axes, limits) %||% even_cells(scene, axes, limits, options$resolution %||% 80L)
  predicted <- scene_predict(scene, cells$data, se.fit = TRUE)
  if (all(is.na(predicted$fit))) {
    sgp_abort("`xlim` and `ylim` must include values at which the model's terms are defined, but have none.")
  }
  if (cells$is_given && !is.null(cells$size)) {
    frame$xlim <- options$xlim %||% (frame$xlim + c(-0.5, 0.5) * cells$size[1L])
    frame$ylim <- options$ylim %||% (frame$ylim + c(-0.5, 0.5) * cells$size[2L])
  }
  panel <- function(title, z, palette) {
    values <- data.frame(x = cells$x, y = cells$y, z = unname(z))
    c(frame, list(title = title, palette = map_palette(palette), surface = values, cell = cells$size))
  }
  mean <- if (has_trials(scene$fit)) response_label(scene$fit) else paste("Mean of", scene$fit$design$response)
  guide <- response_guide(scene, mean)
  error <- paste(c("Standard error", if (scene$scale$on_link) paste("of the", scene$scale$link$link)), collapse = " ")
  panels <- list(mean = panel(guide$label, predicted$fit, "mean"), se = panel(error, predicted$se.fit, "se"))
  panels$mean$legend <- guide

  # The dots are where there is data, which a grid is not.
  observed <- scene
  if (cells$is_given && is.null(scene$y)) observed <- if (!is.null(scene$fit$data)) plot_scene(scene$fit, NULL, NULL)
  visible <- if (!is.null(observed) && !isTRUE(observed$stand_in)) map_points(axes, observed$axes, "values", limits)
  shown <- thin_rows(seq_len(NROW(visible)), options$max_points)
  panels$se$points <- if (length(shown)) visible[shown, ]
  panels$se$inducing <- if (sum(has_role(scene$axes, "input")) == 2L) map_points(axes, axes, "inducing", limits)
  varied <- if (cells$is_given) names(Filter(function(axis) !isTRUE(axis$is_held), scene$axes)) else names(axes)
  list(panels = panels, caption = c(
    held_value_words(scene, varied), excluded_words(scene), thinning_words(length(shown), NROW(visible))
  ))
}

map_frame <- function(scene, axes, options) {
  if (length(axes) != 2L || !all(is_continuous(axes))) {
    sgp_abort(
      "A map needs two continuous variables, but has ", if (length(axes)) enumerate(names(axes)) else "none",
      ". Name two in `inputs`, or use type = \"effects\"."
    )
  }
  limits <- Map(function(axis, limits) limits %||% axis_limits(axis), axes, options[c("xlim", "ylim")])
  list(
    x = axis_guide(axes[[1L]]), y = axis_guide(axes[[2L]]), xlim = limits[[1L]], ylim = limits[[2L]],
    asp = map_aspect(place_axes(scene), limits)
  )
}

# Cells are their `x` and `y`, the `data` to predict at, and their `size` if they form a grid.
even_cells <- function(scene, axes, limits, resolution) {
  steps <- stats::setNames(lapply(limits, even_positions, resolution, with_ends = FALSE), names(axes))
  grid <- expand.grid(steps, KEEP.OUT.ATTRS = FALSE)
  list(
    x = grid[[1L]], y = grid[[2L]], data = scene_grid(scene, grid), is_given = FALSE,
    size = vapply(limits, function(ends) abs(diff(ends)) / resolution, 0, USE.NAMES = FALSE)
  )
}

# The rows of `data`, if they are a grid, or are new places with covariates of their own; otherwise NULL.
given_cells <- function(scene, axes, limits) {
  if (!scene$is_given) return(NULL)
  at <- lapply(axes, function(axis) axis_position(axis, axis$values))
  rows <- which(is_within(at[[1L]], limits[[1L]]) & is_within(at[[2L]], limits[[2L]]))
  at <- lapply(at, `[`, rows)
  size <- vapply(at, lattice_step, 0, USE.NAMES = FALSE)
  spanned <- if (length(rows)) prod(vapply(at, function(values) diff(range(values)), 0) / size + 1)
  is_grid <- isTRUE(spanned <= 20 * length(rows) && length(rows) > 4L) && !anyDuplicated(row_groups(do.call(cbind, at)))
  has_covariates <- sum(has_role(scene$axes, c("input", "basis", "offset"))) > 2L
  if (!is_grid && (!is.null(scene$y) || !has_covariates || !length(rows))) return(NULL)
  list(x = at[[1L]], y = at[[2L]], data = scene_grid(scene, at, rows), is_given = TRUE, size = if (is_grid) size)
}

# The step of which all gaps between the values are whole multiples, or NA.
lattice_step <- function(values) {
  gaps <- diff(sort(unique(values)))
  gaps <- gaps[gaps > 1e-6 * sum(gaps)]
  if (!length(gaps)) return(NA_real_)
  counts <- round(gaps / min(gaps))
  step <- sum(gaps) / sum(counts)
  if (all(abs(gaps / step - counts) < 0.05)) step else NA_real_
}

# The `field` of the axes in `source`, placed on `axes`.
map_points <- function(axes, source, field, limits) {
  values <- lapply(source[names(axes)], `[[`, field)
  if (any(lengths(values) == 0L)) return(NULL)
  at <- Map(axis_position, axes, values)
  inside <- which(is_within(at[[1L]], limits[[1L]]) & is_within(at[[2L]], limits[[2L]]))
  if (length(inside)) data.frame(x = at[[1L]][inside], y = at[[2L]][inside])
}

# A place is drawn to scale, and so are inputs that are named as coordinates.
# A degree of longitude shrinks with the cosine of the latitude.
map_aspect <- function(place, limits) {
  if (identical(place$names, names(limits))) {
    return(if (place$degrees) 1 / max(cospi(mean(limits[[2L]]) / 180), 0.2) else 1)
  }
  spans <- vapply(limits, function(ends) abs(diff(ends)), 0)
  pair <- coordinate_names(names(limits))
  if (!identical(pair$names, names(limits)) || max(spans) > 5 * min(spans)) return(NULL)
  map_aspect(replace(pair, "degrees", pair$degrees && all(abs(limits[[2L]]) <= 90)), limits)
}

# The two axes that a map is over: those of a place, or else two inputs that are named as coordinates are.
map_place <- function(scene) {
  inputs <- names(scene$axes)[has_role(scene$axes, "input") & is_continuous(scene$axes)]
  (place_axes(scene) %||% coordinate_names(inputs))$names
}

# The first pair among `names` such as x and y, utm_east and utm_north, or Lon and Lat; and whether it is in `degrees`.
coordinate_names <- function(names) {
  words <- list(c("lon|long|longitude|lng", "lat|latitude"), c("east|easting", "north|northing"), c("x", "y"))
  for (i in seq_along(words)) {
    rests <- lapply(paste0("(?<![a-z])(", words[[i]], ")(?![a-z])"), function(word) {
      ifelse(grepl(word, tolower(names), perl = TRUE), sub(word, "", tolower(names), perl = TRUE), NA)
    })
    north <- match(rests[[1L]], rests[[2L]], incomparables = NA)
    east <- which(!is.na(north))[1L]
    if (!is.na(east)) return(list(names = names[c(east, north[east])], degrees = i == 1L))
  }
}
