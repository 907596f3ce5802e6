# The formula's s() terms, each centred and in a panel of its own: a curve, a surface, or a map of areas. They are drawn
# along the columns of x, on the scale of the link.

most_level_panels <- 6L
most_level_curves <- 50L

smooths_figure <- function(fit, data, options) {
  design <- fit$design
  rows <- fit$data %||% if (!is.null(data)) complete_rows(design, data)$rows
  x <- if (!is.null(rows)) design_rows(design, take_rows(rows, thin_rows(seq_len(nrow(rows)), 5000L)), noise = FALSE)$x
  views <- term_views(fit)
  panels <- lapply(views, function(view) {
    if (!is.null(view$areas)) return(area_panels(fit, view, x, data, options, with_error = length(views) == 1L))
    if (length(view$along) > 2L && !view$is_sphere || length(view$split) > 1L) return(NULL)
    level_panels(fit, view, x, options)
  })
  skipped <- labels_of_terms(views[lengths(panels) == 0L])
  panels <- do.call(c, panels)
  if (!length(panels)) {
    sgp_abort("A \"smooths\" plot needs a term of one or two variables, but has none. Use type = \"effects\".")
  }
  names(panels) <- make.unique(vapply(panels, `[[`, "", "title"))
  list(panels = with_shared_scale(panels), caption = if (length(skipped)) paste("not drawn:", toString(skipped)))
}

# For each s() term, and for the kernel if it has no `by`: its `label` and `terms`, and the columns of x that it runs
# `along`, that `split` it into levels, and that `scale` it.
term_views <- function(fit) {
  design <- fit$design
  layout <- fit$model$layout
  view <- function(label, terms, columns, by = integer(), ...) {
    coded <- c(columns, by)[layout$categorical[c(columns, by)]]
    along <- setdiff(columns, coded)
    if (!length(along)) along <- columns[1L]
    list(
      label = label, terms = terms, along = along, split = setdiff(coded, along), scale = setdiff(by, coded),
      is_sphere = length(along) == 3L && all(design$columns$sphere[along]), ...
    )
  }
  views <- lapply(design$smooths, function(smooth) {
    position <- function(names) match(names, design$columns$name)
    view(smooth$label, layout$summands[[smooth$label]], position(smooth$columns), position(smooth$by),
      areas = smooth$areas, polygons = smooth$polygons
    )
  })
  bare <- setdiff(seq_along(layout$terms), formula_terms(layout))
  if (!length(bare)) return(views)
  read <- term_inputs(layout, unlist(layout$terms[bare]))
  c(list(view(toString(unique(design$columns$term[read])), bare, read)), views)
}

# A panel for each level that splits the term, or one for all the curves if they are many.
level_panels <- function(fit, view, x, options) {
  labels <- column_levels(fit$design, view$split)
  draw <- if (length(view$along) == 1L) smooth_curve_panel else smooth_surface_panel
  if (!length(labels)) return(list(draw(fit, view, x, options)))
  one <- function(level, ...) {
    view[c("label", "level")] <- list(paste0(view$label, ": ", labels[level]), level)
    own <- if (!is.null(x)) x[x[, view$split] == level, , drop = FALSE]
    draw(fit, view, if (NROW(own)) own, options, ...)
  }
  if (length(labels) <= most_level_panels) return(lapply(seq_along(labels), one))
  if (length(view$along) > 1L) return(NULL)
  shown <- thin_rows(seq_along(labels), most_level_curves)
  panels <- lapply(shown, one, is_bare = TRUE)
  curves <- Map(function(panel, level) transform(panel$curve, group = level + panel$curve$group / 1e4), panels, shown)
  title <- paste(c(view$label, thinning_words(length(shown), length(labels), "levels")), collapse = ", ")
  list(replace(panels[[1L]], c("title", "curve"), list(title, do.call(rbind, curves))))
}

column_levels <- function(design, column) if (length(column)) design$levels[[design$columns$term[column]]]

# The term at `values` of its columns, less its average over the rows `over`, or else over those values. A coefficient
# that varies is centred only where `basis` holds its average.
view_moments <- function(fit, view, values, over, variance = TRUE, center = TRUE) {
  rows <- function(values) {
    x <- summand_rows(fit, view$along, values)
    x[, view$split] <- view$level %||% 1
    x[, setdiff(view$scale, view$along)] <- 1
    x
  }
  if (!center || !all(fit$design$columns$name[view$scale] %in% fit$design$basis_names)) {
    return(summand_moments(fit, view$terms, rows(values), variance = variance))
  }
  centered_summand(fit, view$terms, rows(values), rows(if (is.null(over)) values else over[, view$along]), variance)
}

band_frame <- function(x, moments, level) {
  half <- if (!is.null(moments$variance)) stats::qnorm((1 + level) / 2) * sqrt(moments$variance)
  as_curve(x, cbind(moments$mean, moments$mean - half, moments$mean + half))
}

effect_guide <- function(fit) {
  record <- fit_record(fit)
  list(label = paste("Effect on", if (record$in_units) fit$design$response else record$link_label))
}

column_guide <- function(design, column) {
  part <- column_part(design, column)
  zone <- if (is.name(part$expr)) attr(design$sources[[part$needs]]$prototype, "tzone")
  list(
    label = design$columns$name[column], levels = part$levels,
    class = switch(part$type, Date = .Date(numeric()), POSIXct = .POSIXct(numeric(), zone))
  )
}

# `is_bare` leaves out the band and the centring, so that many levels can be compared.
smooth_curve_panel <- function(fit, view, x, options, is_bare = FALSE) {
  guide <- column_guide(fit$design, view$along)
  if (is.null(guide$levels)) {
    limits <- options$xlim %||% curve_limits(fit, view)
    shortest <- input_lengthscales(fit$model, fit$spread, unlist(fit$model$layout$terms[view$terms]))[view$along]
    at <- even_positions(limits, options$resolution %||% min(max(12 * abs(diff(limits)) / shortest, 100), 800), TRUE)
  } else {
    at <- seq_along(guide$levels)
    limits <- range(at) + c(-0.5, 0.5)
  }
  curve <- band_frame(at, view_moments(fit, view, at, x, !is_bare, !is_bare), options$level)
  list(
    title = view$label, x = guide, y = effect_guide(fit), xlim = limits,
    curve = if (is.null(guide$levels)) curve else as_steps(curve)
  )
}

# The range of the data, or the first cycle of a term that only repeats.
curve_limits <- function(fit, view) {
  limits <- fit$design$ranges[, view$along]
  leaves <- fit$model$layout$leaves[unlist(fit$model$layout$terms[view$terms])]
  if (length(leaves) == 1L) limits[2L] <- min(limits[2L], limits[1L] + fit$model$theta[leaves[[1L]]$parameters$period])
  axis_limits(list(values = limits))
}

smooth_surface_panel <- function(fit, view, x, options) {
  design <- fit$design
  if (view$is_sphere) {
    degrees <- if (is.null(x)) cbind(c(-180, 180), c(-90, 90)) else sphere_degrees(x[, view$along, drop = FALSE])
    ranges <- column_ranges(degrees)
    # Longitudes from 0 to 360 keep places about the date line in one piece.
    wrapped <- range(degrees[, 1L] %% 360)
    if (!is.null(x) && diff(wrapped) < diff(ranges[, 1L]) - 1e-6) ranges[, 1L] <- wrapped
    guides <- list(list(label = "longitude"), list(label = "latitude"))
  } else {
    ranges <- design$ranges[, view$along]
    guides <- lapply(view$along, column_guide, design = design)
  }
  limits <- lapply(1:2, function(j) axis_limits(list(values = ranges[, j])))
  names(limits) <- vapply(guides, `[[`, "", "label")
  count <- options$resolution %||% 60L
  grid <- as.matrix(expand.grid(lapply(limits, even_positions, count, FALSE)))
  values <- if (view$is_sphere) unclass(sgp_sphere(grid[, 1L], grid[, 2L])) else grid
  is_place <- length(unique(design$columns$input[view$along])) == 1L
  list(
    title = view$label, x = guides[[1L]][c("label", "class")], y = guides[[2L]][c("label", "class")],
    xlim = limits[[1L]], ylim = limits[[2L]], cell = vapply(unname(limits), diff, 0) / count,
    asp = map_aspect(if (is_place) list(names = names(limits), degrees = view$is_sphere), limits),
    surface = data.frame(x = grid[, 1L], y = grid[, 2L], z = view_moments(fit, view, values, x, FALSE)$mean)
  )
}

# A map if there are polygons, from `data` or from the fit. Otherwise the areas in the order of their effects.
area_panels <- function(fit, view, x, data, options, with_error) {
  part <- column_part(fit$design, view$along)
  polygons <- area_polygons(part, data) %||% view$polygons
  labels <- column_levels(fit$design, view$split)
  if (length(labels) > most_level_panels) return(NULL)
  with_error <- with_error && !length(labels)
  panels <- lapply(seq_len(max(length(labels), 1L)), function(level) {
    title <- paste(c(view$label, labels[level]), collapse = ": ")
    codes <- polygons$code %||% seq_along(view$areas$labels)
    moments <- view_moments(fit, c(view, level = level), codes, x, with_error || is.null(polygons))
    if (is.null(polygons)) return(list(ranked_areas_panel(fit, title, moments, options)))
    frame <- polygon_frame(polygons$geometry)
    filled <- function(title, z) {
      replace(frame, c("title", "surface"), list(title, cbind(frame$surface, z = z[frame$surface$area])))
    }
    c(
      list(filled(title, moments$mean)),
      if (with_error) list(c(filled("Standard error", sqrt(moments$variance)), list(palette = map_palette("se"))))
    )
  })
  do.call(c, panels)
}

ranked_areas_panel <- function(fit, title, moments, options) {
  ranked <- order(moments$mean)
  curve <- band_frame(seq_along(ranked), lapply(moments[c("mean", "variance")], `[`, ranked), options$level)
  list(
    title = title, x = list(label = "Areas, in order of their effect"), y = effect_guide(fit),
    xlim = c(1, max(length(ranked), 2)), curve = curve
  )
}

# A panel whose `surface` has a row for each corner, with its `area` and `ring`.
polygon_frame <- function(geometry) {
  load_methods(geometry)
  corners <- sf::st_coordinates(sf::st_cast(geometry[!sf::st_is_empty(geometry)], "MULTIPOLYGON"))
  limits <- list(x = range(corners[, "X"]), y = range(corners[, "Y"]))
  degrees <- isTRUE(sf::st_is_longlat(geometry))
  list(
    x = list(label = if (degrees) "longitude" else "X"), y = list(label = if (degrees) "latitude" else "Y"),
    xlim = limits$x, ylim = limits$y, asp = map_aspect(list(names = names(limits), degrees = degrees), limits),
    surface = data.frame(
      x = corners[, "X"], y = corners[, "Y"], area = which(!sf::st_is_empty(geometry))[corners[, "L3"]],
      ring = row_groups(corners[, c("L1", "L2", "L3")])
    )
  )
}

# Curves share their heights and surfaces their colours, with white at 0, so that terms can be compared.
with_shared_scale <- function(panels) {
  heights <- unlist(lapply(panels, function(panel) panel$curve[names(panel$curve) %in% c("y", "lower", "upper")]))
  depths <- unlist(lapply(panels, function(panel) if (is.null(panel$palette)) panel$surface$z))
  lapply(panels, function(panel) {
    if (is.null(panel$surface)) return(c(panel, list(ylim = range(heights, finite = TRUE))))
    if (!is.null(panel$palette)) return(panel)
    c(panel, list(palette = map_palette("signed"), zlim = c(-1, 1) * max(abs(depths)), key = "Effect"))
  })
}
