#' @rdname plot.sgp_fit
#' @order 2
#' @exportS3Method ggplot2::autoplot
autoplot.sgp_fit <- function(object, type = "auto", inputs = NULL, at = NULL, data = NULL, # nolint: object_name_linter.
                             which = NULL, level = 0.95, resolution = NULL, max_points = 2000, xlim = NULL,
                             ylim = NULL, ..., scale = NULL, exclude = NULL,
                             re.form = NA) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  check_no_extras(...length(), ...names(), names(formals(autoplot.sgp_fit)), "autoplot()")
  view <- c(list(), scale = scale, mget(c("exclude", "re.form")[c(!missing(exclude), !missing(re.form))]))
  figure <- plot_figure(object, type, inputs, at, data, which, level, resolution, max_points, xlim, ylim, view)
  panels <- figure$panels
  # Maps and terms share their axes. Other panels each have their own, which facets can only show as numbers.
  shared <- share_axes(panels)
  if (!shared) panels <- Map(with_own_positions, lapply(panels, with_square_limits), seq_along(panels))
  layer <- function(name) stack_panels(panels, name, shared)
  ggplot2::ggplot() +
    gg_surfaces(panels, shared) +
    gg_marks(layer, panels) +
    (if (shared) gg_shared_axes(panels, layer, ylim) else gg_own_axes(panels, layer, xlim, ylim)) +
    ggplot2::labs(caption = if (length(figure$caption)) paste(figure$caption, collapse = "; "))
}

# aes() from the names of columns.
gg_mapping <- function(...) do.call(ggplot2::aes, lapply(list(...), function(x) if (is.character(x)) as.name(x) else x))

panel_titles <- function(panels) {
  make.unique(vapply(panels, function(panel) {
    if (!has_own_heights(panel)) return(panel$title %||% panel$x$label)
    paste0(panel$y$label, " against\n", tolower(panel$x$label))
  }, "", USE.NAMES = FALSE))
}

# One data frame of a layer from all panels, or NULL.
stack_panels <- function(panels, name, with_classes) {
  titles <- panel_titles(panels)
  tables <- Map(function(panel, title) {
    rows <- if (name == "limits") data.frame(x = panel$xlim, y = panel$ylim) else panel[[name]]
    if (!NROW(rows)) return(NULL)
    if (with_classes) {
      for (side in intersect(c("x", "y"), names(rows))) rows[[side]] <- with_class_of(rows[[side]], panel[[side]]$class)
    }
    cbind(rows, panel = factor(title, titles))
  }, unname(panels), titles)
  # A curve may have a band that another lacks.
  stack_tables(Filter(length, tables))
}

# A ggplot has one fill scale, so maps with a second palette take their fill from the colour scale.
gg_surfaces <- function(panels, with_classes) {
  cells <- stack_panels(panels, "surface", with_classes)
  if (is.null(cells)) return(NULL)
  cells <- split(cells, cells$panel, drop = TRUE)
  panels <- Filter(function(panel) !is.null(panel$surface), panels)
  keys <- lapply(panels, `[`, c("palette", "zlim"))
  scale <- vapply(keys, function(key) Position(function(other) identical(other, key), unique(keys)), 0L)
  layers <- Map(function(panel, cells, scale) {
    fill <- if (scale == 1L) list(fill = "z") else list(colour = "z", fill = quote(ggplot2::after_scale(colour)))
    mapping <- function(...) do.call(gg_mapping, c(list(x = "x", y = "y", ...), fill), quote = TRUE)
    if (!is.null(panel$surface$area)) {
      rings <- mapping(group = "area", subgroup = "ring")
      borders <- gg_mapping(x = "x", y = "y", group = "ring")
      list(
        ggplot2::geom_polygon(rings, cells, linewidth = 0.1),
        if (!is.na(area_border(cells))) {
          ggplot2::geom_path(borders, cells, colour = area_border(cells), linewidth = 0.15)
        }
      )
    } else if (is.null(panel$cell)) {
      ggplot2::geom_point(mapping(), cells, shape = 21L, stroke = 0.1, size = 2 * dot_size(cells))
    } else {
      ggplot2::geom_tile(mapping(), cells, width = panel$cell[1L], height = panel$cell[2L])
    }
  }, panels, cells, scale)
  scales <- Map(function(panel, aesthetic, i) {
    list(
      do.call(ggplot2::labs, stats::setNames(list(panel$key %||% panel$title), aesthetic)),
      ggplot2::scale_fill_gradientn(
        colours = panel$palette, aesthetics = aesthetic, na.value = NA, limits = panel$zlim,
        breaks = gg_breaks(panel$legend),
        guide = ggplot2::guide_colourbar(order = i)
      )
    )
  }, panels[!duplicated(scale)], c("fill", "colour")[unique(scale)], unique(scale))
  unname(c(layers, scales))
}

# Breaks are named by their labels.
gg_breaks <- function(guide) {
  if (is.null(guide$ticks)) return(ggplot2::waiver())
  function(limits) do.call(stats::setNames, unname(guide$ticks(limits)))
}

gg_marks <- function(layer, panels) {
  curve <- layer("curve")
  points <- layer("points")
  inducing <- layer("inducing")
  bars <- layer("bars")
  xy <- gg_mapping(x = "x", y = "y")
  style <- point_style(Find(function(panel) !is.null(panel$points), panels))
  band <- function(lower, upper, color) {
    mapping <- gg_mapping(x = "x", ymin = lower, ymax = upper, group = "group")
    if (lower %in% names(curve)) {
      ggplot2::geom_ribbon(mapping, curve[!is.na(curve[[lower]]), ], fill = plot_colors[[color]])
    }
  }
  line <- function(rows, color, type, width = 0.5) {
    mapping <- gg_mapping(x = "x", y = "y", group = "group")
    if (NROW(rows)) ggplot2::geom_line(mapping, rows, colour = plot_colors[[color]], linetype = type, linewidth = width)
  }
  list(
    band("outer_lower", "outer_upper", "outer"), band("lower", "upper", "band"),
    line(layer("reference"), "note", 2L), line(layer("subjects"), "subjects", 1L, 0.25),
    if (!is.null(bars)) ggplot2::geom_col(xy, bars, orientation = "y", width = 0.7, fill = plot_colors[["line"]]),
    if (!is.null(points)) {
      ggplot2::geom_point(
        xy, points, shape = 16L, size = 1.7 * style$size, alpha = style$alpha, colour = plot_colors[["points"]]
      )
    },
    line(curve[!is.na(curve$y), ], "line", 1L),
    if ("y" %in% names(inducing)) {
      ggplot2::geom_point(xy, inducing, shape = 3L, size = 1, colour = plot_colors[["map_inducing"]])
    } else if (!is.null(inducing)) {
      ggplot2::geom_rug(gg_mapping(x = "x"), inducing, colour = plot_colors[["inducing"]])
    }
  )
}

gg_shared_axes <- function(panels, layer, ylim) {
  first <- panels[[1L]]
  is_map <- !is.null(first$surface)
  levels_scale <- function(scale, guide) {
    if (!is.null(guide$ticks)) return(scale(breaks = gg_breaks(guide), minor_breaks = NULL))
    if (is.null(guide$levels)) return(NULL)
    ticks <- guide_ticks(guide)
    axis <- ggplot2::guide_axis(check.overlap = TRUE)
    scale(breaks = ticks$at, labels = ticks$labels, minor_breaks = NULL, guide = axis)
  }
  view <- list(
    xlim = with_class_of(first$xlim, first$x$class), expand = is.null(first$cell),
    ylim = if (length(panels) == 1L || !is.null(ylim)) with_class_of(first$ylim, first$y$class)
  )
  list(
    if (!is_map) ggplot2::geom_blank(gg_mapping(x = "x", y = "y"), layer("limits")),
    ggplot2::labs(x = first$x$label, y = first$y$label, title = if (length(panels) == 1L) first$title),
    levels_scale(ggplot2::scale_x_continuous, first$x), levels_scale(ggplot2::scale_y_continuous, first$y),
    do.call(if (is.null(first$asp)) ggplot2::coord_cartesian else ggplot2::coord_fixed, c(ratio = first$asp, view)),
    if (length(panels) > 1L) {
      is_stacked <- !is_map && is.null(first$points)
      ggplot2::facet_wrap("panel", ncol = if (is_stacked) 1L, scales = if (is_map) "fixed" else "free_y")
    }
  )
}

gg_own_axes <- function(panels, layer, xlim, ylim) {
  first <- panels[[1L]]
  has_maps <- any(vapply(panels, function(panel) !is.null(panel$surface), NA))
  is_effects <- !has_own_heights(first) && !has_maps
  list(
    ggplot2::geom_blank(gg_mapping(x = "x", y = "y"), layer("limits")),
    ggplot2::facet_wrap(
      "panel", scales = if (is_effects) "free_x" else "free", strip.position = if (is_effects) "bottom" else "top"
    ),
    ggplot2::scale_x_continuous(
      breaks = panel_breaks(lapply(panels, `[`, c("x", "xlim", "shift"))), minor_breaks = NULL,
      guide = ggplot2::guide_axis(check.overlap = TRUE)
    ),
    if (!is.null(first$y$ticks)) ggplot2::scale_y_continuous(breaks = gg_breaks(first$y), minor_breaks = NULL),
    ggplot2::coord_cartesian(check_limits(xlim, "xlim"), if (is_effects) first$ylim else check_limits(ylim, "ylim")),
    ggplot2::labs(x = NULL, y = if (is_effects) first$y$label),
    if (is_effects) ggplot2::theme(strip.placement = "outside", strip.background = ggplot2::element_blank()),
    if (has_maps) ggplot2::theme(aspect.ratio = 1)
  )
}

# Facets with their own axes have one shape, so a map keeps its scale by filling part of a square.
with_square_limits <- function(panel) {
  if (is.null(panel$asp)) return(panel)
  side <- max(diff(panel$xlim), diff(panel$ylim) * panel$asp)
  around <- function(limits, span) mean(limits) + c(-0.5, 0.5) * span
  replace(panel, c("xlim", "ylim"), list(around(panel$xlim, side), around(panel$ylim, side / panel$asp)))
}

# Facets share one x scale, which can tell them apart only by their limits. The positions of levels mean nothing, so
# each panel's are moved to a range of their own.
with_own_positions <- function(panel, number) {
  panel$shift <- if (is.null(panel$x$levels)) 0 else -1e6 * pi * number
  panel$xlim <- panel$xlim + panel$shift
  for (name in c("curve", "reference", "points")) {
    if (NROW(panel[[name]])) panel[[name]]$x <- panel[[name]]$x + panel$shift
  }
  panel
}

# A function from a facet's limits to its breaks, which are named by their labels.
panel_breaks <- function(panels) {
  force(panels)
  function(limits) {
    gaps <- vapply(panels, function(panel) sum(abs(range(panel$xlim) - limits)) / abs(diff(panel$xlim)), 0)
    panel <- panels[[which.min(gaps)]]
    if (!has_own_ticks(panel$x)) return(pretty(limits, 4L))
    ticks <- guide_ticks(panel$x, panel$xlim, most = 9L)
    stats::setNames(ticks$at + panel$shift, ticks$labels)
  }
}
