#' @rdname plot.sgp_fit
#' @order 2
#' @exportS3Method ggplot2::autoplot
autoplot.sgp_fit <- function(object, type = "auto", inputs = NULL, at = NULL, data = NULL, # nolint: object_name_linter.
                             which = NULL, level = 0.95, resolution = NULL, max_points = 2000, xlim = NULL,
                             ylim = NULL, ...) {
  object <- read_component(object, "object")
  check_no_extras(...length(), ...names(), names(formals(autoplot.sgp_fit)), "autoplot()")
  figure <- plot_figure(object, type, inputs, at, data, which, level, resolution, max_points, xlim, ylim)
  panels <- figure$panels
  first <- panels[[1L]]
  # Maps and terms share their axes. Other panels each have their own, which facets can only show as numbers.
  shared <- all(vapply(panels, function(panel) identical(panel[c("x", "xlim")], first[c("x", "xlim")]), NA))
  if (!shared) panels <- Map(with_own_positions, panels, seq_along(panels))
  layer <- function(name) stack_panels(panels, name, shared)
  ggplot2::ggplot() +
    gg_surfaces(layer("surface"), panels) +
    gg_marks(layer, panels) +
    (if (shared) gg_shared_axes(panels, layer, ylim) else gg_own_axes(panels, layer, xlim, ylim)) +
    ggplot2::labs(caption = if (length(figure$caption)) paste(figure$caption, collapse = "; "))
}

# aes() from the names of columns.
gg_mapping <- function(...) do.call(ggplot2::aes, lapply(list(...), function(x) if (is.character(x)) as.name(x) else x))

# Diagnostics that each compare two other quantities.
has_own_heights <- function(panel) isTRUE(panel$diagonal)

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
  tables <- Filter(length, tables)
  # With some variables held, a curve may have a band that another lacks.
  columns <- Reduce(intersect, lapply(tables, names))
  do.call(rbind, lapply(tables, `[`, columns))
}

# A ggplot has one fill scale, so a second map takes its fill from the colour scale.
gg_surfaces <- function(cells, panels) {
  if (is.null(cells)) return(NULL)
  cells <- split(cells, cells$panel)
  aesthetics <- c("fill", "colour")
  lapply(seq_along(cells), function(i) {
    panel <- panels[[i]]
    mapping <- if (i == 1L) {
      gg_mapping(x = "x", y = "y", fill = "z")
    } else {
      gg_mapping(x = "x", y = "y", colour = "z", fill = quote(ggplot2::after_scale(colour)))
    }
    list(
      if (is.null(panel$cell)) {
        ggplot2::geom_point(mapping, cells[[i]], shape = 21L, stroke = 0.1, size = 2 * dot_size(cells[[i]]))
      } else {
        ggplot2::geom_tile(mapping, cells[[i]], width = panel$cell[1L], height = panel$cell[2L])
      },
      do.call(ggplot2::labs, stats::setNames(list(panel$title), aesthetics[i])),
      ggplot2::scale_fill_gradientn(
        colours = panel$palette, aesthetics = aesthetics[i], na.value = NA, limits = panel$zlim,
        guide = ggplot2::guide_colourbar(order = i)
      )
    )
  })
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
    if (lower %in% names(curve)) ggplot2::geom_ribbon(mapping, curve, fill = plot_colors[[color]])
  }
  line <- function(rows, color, type) {
    mapping <- gg_mapping(x = "x", y = "y", group = "group")
    if (NROW(rows)) ggplot2::geom_line(mapping, rows, colour = plot_colors[[color]], linetype = type)
  }
  list(
    band("outer_lower", "outer_upper", "outer"), band("lower", "upper", "band"),
    line(layer("reference"), "note", 2L),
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
  is_effects <- !has_own_heights(first)
  list(
    ggplot2::geom_blank(gg_mapping(x = "x", y = "y"), layer("limits")),
    ggplot2::facet_wrap(
      "panel", scales = if (is_effects) "free_x" else "free", strip.position = if (is_effects) "bottom" else "top"
    ),
    ggplot2::scale_x_continuous(
      breaks = panel_breaks(lapply(panels, `[`, c("x", "xlim", "shift"))), minor_breaks = NULL,
      guide = ggplot2::guide_axis(check.overlap = TRUE)
    ),
    ggplot2::coord_cartesian(check_limits(xlim, "xlim"), if (is_effects) first$ylim else check_limits(ylim, "ylim")),
    ggplot2::labs(x = NULL, y = if (is_effects) first$y$label),
    if (is_effects) ggplot2::theme(strip.placement = "outside", strip.background = ggplot2::element_blank())
  )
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
    misfit <- vapply(panels, function(panel) sum(abs(range(panel$xlim) - limits)) / abs(diff(panel$xlim)), 0)
    panel <- panels[[which.min(misfit)]]
    if (!has_own_ticks(panel$x)) return(pretty(limits, 4L))
    ticks <- guide_ticks(panel$x, panel$xlim, most = 9L)
    stats::setNames(ticks$at + panel$shift, ticks$labels)
  }
}
