# Which figure a plot is, for R/report-plot-graphics.R or R/report-plot-ggplot2.R to draw. A figure is a named list of
# `panels` and a `caption`. A panel has a `title`, guides `x` and `y` (see axis_guide()), limits `xlim` and `ylim`,
# perhaps an aspect ratio `asp`, the name of its colour `key` and a guide as its `legend`, whether it is `diagonal` (y
# should equal x), and some of these data frames of numbers:
#   curve      x, y and group, with the band `lower` to `upper` and the wider `outer_lower` to `outer_upper`
#   subjects   x, y and group: thin lines beside the curve
#   reference  x, y and group: dashed lines to compare with
#   surface    x, y and z, coloured by the panel's `palette` over its `zlim`: cells of the size `cell`; the corners of
#              polygons, if it has their `area` and `ring`; or else dots
#   points     x, y
#   inducing   x, and on a map y
#   bars       x, the length, and y

plot_types <- c(
  "auto", "curve", "effects", "smooths", "terms", "map", "importance", "loo", "residuals", "residual_map", "variogram",
  "warp"
)
most_effects <- 9L

# `view` has those of `scale`, `exclude` and `re.form` that were given.
plot_figure <- function(fit, type, inputs, at, data, which, level, resolution, max_points, xlim, ylim, view = list()) {
  type <- check_choice(if (identical(type, "relevance")) "importance" else type, "type", plot_types)
  options <- list(
    level = check_level(level), resolution = if (!is.null(resolution)) check_count(resolution, "resolution", 2),
    max_points = check_count(max_points, "max_points"), xlim = check_limits(xlim, "xlim"),
    ylim = check_limits(ylim, "ylim")
  )
  if (is.null(inputs) && is.null(at) && !length(view) && shows_smooths(fit$design, type)) type <- "smooths"
  unused <- switch(type,
    smooths = , importance = list(inputs = inputs, at = at), loo = , warp = list(inputs = inputs, at = at, data = data),
    residuals = , residual_map = , variogram = list(at = at, data = data)
  )
  predicts <- type %in% c("auto", "curve", "effects", "terms", "map")
  check_not_given(type, c(unused, if (!predicts) view[type != "importance" | names(view) == "scale"]))
  figure_of <- function(fit) {
    scene <- function() {
      exclude <- if (predicts) plot_exclude(fit, view, c(inputs, names(at)))
      c(plot_scene(fit, data, at, exclude, view$scale), list(shows_subjects = all(names(view) == "scale")))
    }
    switch(type,
      importance = importance_figure(fit, data %||% if (is.null(fit$data)) scene()$rows, view),
      loo = loo_figure(fit, options), warp = warp_figure(fit), smooths = smooths_figure(fit, data, options),
      (if (is_nominal(fit_record(fit))) class_figure else scene_figure)(scene(), type, inputs, options)
    )
  }
  is_whole <- !is_joint(fit) || type %in% c("auto", "curve", "effects", "map", "importance")
  figure <- if (is_whole) figure_of(fit) else joined_figures(lapply(fit_components(fit), figure_of))
  figure$panels <- lapply(choose_panels(figure$panels, which), with_given_limits, options)
  figure
}

with_given_limits <- function(panel, options) {
  if (!is.null(panel$y$link_at) && !is.null(options$ylim)) {
    limits <- suppressWarnings(panel$y$link_at(options$ylim))
    options$ylim <- ifelse(is.finite(limits), limits, panel$ylim)
  }
  utils::modifyList(panel, Filter(Negate(is.null), options[c("xlim", "ylim")]))
}

# By default if some s() term can be drawn, and as the map of a model of areas alone.
shows_smooths <- function(design, type) {
  if (type == "map") return(!any(is_seen_column(design) & !design$columns$categorical) && has_areas(design))
  if (is_growth_curve(design)) return(FALSE)
  planar <- design$columns$name[!design$columns$sphere]
  type == "auto" && any(vapply(design$smooths, function(smooth) sum(smooth$columns %in% planar) <= 2L, NA))
}

scene_figure <- function(scene, type, inputs, options) {
  if (!is.null(inputs) && (!is.character(inputs) || !length(inputs) || anyDuplicated(inputs))) {
    sgp_abort("`inputs` must be the names of different variables, not ", describe(inputs), ".")
  }
  check_axis_names(inputs, scene$axes, "inputs")
  if (type == "auto") type <- default_plot_type(scene, inputs)
  axes <- scene$axes[inputs %||% default_axes(scene, type)]
  if (type %in% c("curve", "terms") && length(axes) != 1L) {
    sgp_abort(
      "A \"", type, "\" plot takes one variable, but `inputs` names ", length(axes), ". Use type = \"effects\"."
    )
  }
  switch(type,
    map = map_figure(scene, axes, options),
    terms = terms_figure(scene, axes[[1L]], options),
    residuals = residuals_figure(scene, axes, options),
    residual_map = residual_map_figure(scene, axes, options),
    variogram = variogram_figure(scene, axes, options),
    curves_figure(scene, axes, options)
  )
}

default_plot_type <- function(scene, inputs) {
  place <- if (is.null(inputs)) map_place(scene)
  axes <- scene$axes[inputs %||% place %||% has_role(scene$axes, "input")]
  is_lone_group <- is.null(inputs) && !any(is_continuous(axes))
  if (length(axes) == 1L && !is_lone_group) return("curve")
  if (length(axes) == 2L && all(is_continuous(axes))) "map" else "effects"
}

# The most important axes, in the formula's order.
default_axes <- function(scene, type, most_panels = most_effects) {
  is_spatial <- type %in% c("map", "residual_map", "variogram")
  place <- map_place(scene)
  if (is_spatial && !is.null(place)) return(place)
  axes <- scene$axes[has_role(scene$axes, c("input", "basis", if (type == "residuals") "noise"))]
  preferred <- function(axes, kept, least) if (sum(kept) >= least) axes[kept] else axes
  if (is_spatial) axes <- axes[is_continuous(axes)]
  most <- if (is_spatial) 2L else if (type %in% c("effects", "residuals")) most_panels else 1L
  if (!type %in% c("effects", "residuals")) {
    axes <- preferred(axes, has_role(axes, "input"), if (type == "variogram") 1L else most)
    axes <- preferred(axes, is_continuous(axes), most)
  }
  axes <- preferred(axes, vapply(axes, function(axis) length(axis$levels) <= 100L, NA), 1L)
  if (length(axes) <= most) return(names(axes))
  importance <- axis_importance(scene, axes)
  # Collinear inputs tell one story, so a few from across each set stand for it.
  from_sets <- lapply(split(seq_along(axes), importance$set), function(own) {
    own[unique(round(seq(1, length(own), length.out = 3L)))]
  })
  candidates <- sort(unlist(from_sets))
  names(axes)[sort(utils::head(candidates[order(-importance$share[candidates])], most))]
}

# The `share` of each axis's input, and its `set` as in input_importance().
axis_importance <- function(scene, axes) {
  fit <- scene$fit
  inputs <- importance_inputs(fit$design, scene$exclude)
  rows <- if (scene$is_given || is.null(fit$data)) scene$rows
  importance <- Reduce(`+`, lapply(fit_components(fit), input_importance, rows, exclude = scene$exclude))
  variables <- lapply(inputs, `[[`, "variables")
  owner <- rep(seq_along(inputs), lengths(variables))
  variables <- unlist(variables)
  at <- vapply(axes, function(axis) {
    own <- owner[variables == axis$variable]
    own[if (length(own) > 1L) axis$column else 1L]
  }, 0L)
  list(
    share = ifelse(is.na(at), 0, importance[at]), set = ifelse(is.na(at), -seq_along(at), attr(importance, "set")[at])
  )
}

choose_panels <- function(panels, which) {
  if (is.null(which)) return(panels)
  known <- if (is.character(which)) names(panels) else if (is.numeric(which)) seq_along(panels)
  if (!length(which) || !all(which %in% known)) {
    sgp_abort(
      "`which` must pick panels of this plot (", enumerate(names(panels), "\"", 10L), ") by name or number, not be ",
      describe(which), "."
    )
  }
  panels[unique(which)]
}

check_limits <- function(limits, name) {
  if (is.null(limits)) return(NULL)
  numbers <- unclass(plain_column(limits))
  if (!is.numeric(numbers) || is.factor(limits) || length(numbers) != 2L || !isTRUE(is.finite(1 / diff(numbers))) ||
    !all(is.finite(numbers))) {
    sgp_abort("`", name, "` must be two different finite numbers, dates or times, not ", describe(limits), ".")
  }
  as.double(numbers)
}

check_not_given <- function(type, given) {
  given <- names(Filter(Negate(is.null), given))
  if (length(given)) sgp_abort(enumerate(given), " has no use in a plot of type \"", type, "\". Drop it.")
}

most_class_panels <- 12L

# The curves or maps of each class's probability.
class_figure <- function(scene, type, inputs, options) {
  classes <- fit_record(scene$fit)$classes
  if (type == "auto") type <- default_plot_type(scene, inputs)
  inputs <- inputs %||% default_axes(scene, type, max(most_class_panels %/% length(classes), 1L))
  figures <- lapply(seq_along(classes), function(k) {
    scene$scale$class <- k
    if (!is.null(scene$y)) scene$y <- as.double(scene$y == k)
    figure <- scene_figure(scene, type, inputs, options)
    figure$panels$se <- NULL
    figure$panels <- lapply(figure$panels, replace, "title", list(NULL))
    figure
  })
  joined_figures(stats::setNames(figures, classes))
}
