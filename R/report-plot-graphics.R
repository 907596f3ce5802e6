# A figure in base graphics. See R/report-plot-figure.R for what it holds.

plot_colors <- c(
  line = "#14508C", band = "#96BCE0", outer = "#D3E3F3", points = "#222222", inducing = "#C2410C", note = "#666666",
  map_inducing = "#14508C", subjects = "#55555566"
)

# Smaller and fainter as they crowd.
point_style <- function(panel) {
  count <- NROW(panel$points)
  size <- if (count <= 30L) 1 else if (count <= 300L) 0.7 else 0.45
  list(size = if (is.null(panel$surface)) size else 0.6 * size, alpha = if (count <= 30L) 1 else 0.2 + 0.5 * size)
}

draw_figure <- function(figure, given) {
  grDevices::dev.hold()
  on.exit(grDevices::dev.flush())
  caption <- paste(figure$caption, collapse = "; ")
  if (length(figure$panels) > 1L) return(draw_page(figure$panels, given, caption))
  draw_panel(figure$panels[[1L]], given, caption)
}

draw_page <- function(panels, given, caption) {
  # In this order, since setting mfrow resets cex and mex.
  old <- graphics::par(c("mfrow", "cex", "mex", "oma", "mar", "mgp"))
  on.exit(graphics::par(old))
  heading <- if (length(given[["main"]]) == 1L) given[["main"]]
  if (!is.null(heading)) given$main <- NULL
  first <- panels[[1L]]
  has_key <- any(vapply(panels, function(panel) !is.null(panel$surface), NA))
  top <- if (has_key) 3.8 else if (length(c(first$title, given[["main"]]))) 2 else 0.8
  graphics::par(
    mfrow = page_shape(panels), mar = c(3.4, 3.4, top, 1), mgp = c(2.1, 0.7, 0),
    oma = c(1.2 * nzchar(caption), 0, 2 * !is.null(heading), 0)
  )
  labels <- intersect(names(given), c("main", "xlab", "ylab"))
  for (i in seq_along(panels)) {
    own <- lapply(given[labels], function(text) if (length(text) > 1L && !is.call(text)) rep_len(text, i)[i] else text)
    draw_panel(panels[[i]], replace(given, labels, own), "")
  }
  graphics::title(main = heading, outer = TRUE)
  graphics::mtext(caption, side = 1L, outer = TRUE, adj = 0.98, cex = 0.7, col = plot_colors[["note"]])
}

# The rows and columns that give the largest panels: square ones, wide ones for curves, or wider for terms.
page_shape <- function(panels) {
  size <- graphics::par("din")
  rows <- seq_along(panels)
  columns <- ceiling(length(panels) / rows)
  first <- panels[[1L]]
  is_stack <- is.null(first$points) && is.null(first$surface) && share_axes(panels)
  width <- if (is_stack && !is.null(first$title)) 2.5 else if (!is.null(first$title) && is.null(first$curve)) 1 else 1.4
  is_to_scale <- !is.null(first$surface) && !is.null(first$asp)
  if (is_to_scale) width <- sqrt(abs(diff(first$xlim) / diff(first$ylim)) / first$asp)
  best <- which.max(pmin(size[1L] / columns / width, size[2L] / rows))
  c(rows[best], columns[best])
}

share_axes <- function(panels) {
  axes <- function(panel) panel[c("x", "xlim", if (!is.null(panel$surface)) c("y", "ylim"))]
  all(vapply(panels, function(panel) identical(axes(panel), axes(panels[[1L]])), NA))
}

draw_panel <- function(panel, given, caption) {
  styling <- names(given) %in% c("col", "lwd", "lty", "pch", "cex")
  style <- given[styling]
  color <- style$col %||% plot_colors[["line"]]
  if (!is.null(panel$bars)) {
    old <- graphics::par(mar = margins_for(panel$y$levels))
    on.exit(graphics::par(old))
  }
  frame <- open_frame(panel, given[!styling])
  if (!is.null(panel$surface)) draw_surface(panel, style$col %||% panel$palette, style$cex)
  if (!is.null(panel$bars)) {
    bars <- panel$bars
    graphics::rect(0, bars$y - 0.35, bars$x, bars$y + 0.35, col = color, border = NA)
  }
  pieces <- if (!is.null(panel$curve)) split(panel$curve, panel$curve$group)
  for (piece in pieces) draw_bands(piece)
  draw_lines(panel$reference, lty = 2L, col = plot_colors[["note"]])
  draw_lines(panel$subjects, lwd = 0.7, col = plot_colors[["subjects"]])
  draw_points(panel, style)
  width <- style$lwd %||% if (is.null(panel$curve$lower) && length(pieces) > 10L) 0.7 else 2
  draw_lines(panel$curve, col = color, lwd = width, lty = style$lty)
  draw_inducing(panel$inducing)
  if (frame$frame.plot) graphics::box()
  graphics::mtext(
    caption, side = if (is.null(panel$surface)) 3L else 4L, line = 0.2, adj = 1, cex = 0.7 * graphics::par("cex"),
    col = plot_colors[["note"]]
  )
}

draw_lines <- function(rows, ...) {
  for (line in if (!is.null(rows)) split(rows, rows$group)) graphics::lines(line$x, line$y, ...)
}

margins_for <- function(labels) {
  inches <- min(max(graphics::strwidth(labels, "inches")), graphics::par("fin")[1L] / 2)
  replace(graphics::par("mar"), 2L, inches / graphics::par("csi") + 1.5)
}

open_frame <- function(panel, given) {
  frame <- list(
    x = panel$xlim, y = panel$ylim, type = "n", xlim = panel$xlim, ylim = panel$ylim, xlab = panel$x$label,
    ylab = panel$y$label, main = panel$title, asp = panel$asp %||% NA, frame.plot = !isFALSE(given[["axes"]])
  )
  if (!is.null(panel$cell)) frame[c("xaxs", "yaxs")] <- "i"
  frame[names(given)] <- given
  plain <- frame
  if (has_own_ticks(panel$x)) plain$xaxt <- "n"
  if (has_own_ticks(panel$y)) plain$yaxt <- "n"
  # A map's title goes above its key.
  if (!is.null(panel$surface)) plain$main <- NULL
  do.call(graphics::plot.default, plain, quote = TRUE)
  if (!is.null(panel$surface)) graphics::title(frame[["main"]], line = 2.3, cex.main = frame$cex.main)
  if (!isFALSE(frame[["axes"]])) {
    usr <- graphics::par("usr")
    if (!identical(frame$xaxt, "n")) draw_ticks(1L, panel$x, usr[1:2], frame$las)
    if (!identical(frame$yaxt, "n")) draw_ticks(2L, panel$y, usr[3:4], if (is.null(panel$bars)) frame$las else 1L)
  }
  frame
}

has_own_ticks <- function(guide) !is.null(guide$levels) || !is.null(guide$class) || !is.null(guide$ticks)

# The positions and labels of the tick marks for levels, dates, times or a link.
guide_ticks <- function(guide, limits, most = 30L) {
  if (!is.null(guide$ticks)) return(guide$ticks(limits))
  if (!is.null(guide$levels)) {
    at <- seq(1L, length(guide$levels), by = ceiling(length(guide$levels) / most))
    return(list(at = at, labels = guide$levels[at]))
  }
  # pretty() may put all but one of its dates outside the limits.
  for (count in 3:12) {
    dates <- pretty(with_class_of(sort(limits), guide$class), n = count)
    inside <- is_within(as.double(unclass(dates)), limits)
    if (sum(inside) >= 3L) break
  }
  list(at = as.double(unclass(dates))[inside], labels = attr(dates, "labels")[inside])
}

draw_ticks <- function(side, guide, limits, las) {
  if (!has_own_ticks(guide)) return(invisible())
  ticks <- guide_ticks(guide, limits)
  # Labels that lie across their axis shrink until all fit. Others are left out where they would overlap.
  room <- graphics::par("pin")[2L] / (length(ticks$at) * graphics::par("csi"))
  is_across <- side == 2L && isTRUE(las == 1L)
  size <- graphics::par("cex.axis") * if (is_across) min(room, 1) else 1
  graphics::axis(side, ticks$at, ticks$labels, las = las, cex.axis = size, gap.axis = if (is_across) -1 else 0.25)
}

draw_bands <- function(curve) {
  band <- function(lower, upper, color) {
    if (!is.null(lower)) graphics::polygon(c(curve$x, rev(curve$x)), c(lower, rev(upper)), col = color, border = NA)
  }
  band(curve$outer_lower, curve$outer_upper, plot_colors[["outer"]])
  band(curve$lower, curve$upper, plot_colors[["band"]])
}

draw_points <- function(panel, style) {
  if (is.null(panel$points)) return(invisible())
  default <- point_style(panel)
  color <- if (is.null(panel$curve) && is.null(panel$surface)) style$col
  graphics::points(
    panel$points$x, panel$points$y, pch = style$pch %||% 16L, cex = style$cex %||% default$size,
    col = color %||% grDevices::adjustcolor(plot_colors[["points"]], default$alpha)
  )
}

draw_inducing <- function(points) {
  if (!NROW(points)) return(invisible())
  if (is.null(points$y)) {
    graphics::rug(points$x, lwd = 1.5, col = plot_colors[["inducing"]], quiet = TRUE)
  } else {
    graphics::points(points$x, points$y, pch = 3L, cex = 0.6, col = plot_colors[["map_inducing"]])
  }
}

draw_surface <- function(panel, palette, size) {
  surface <- panel$surface
  limits <- panel$zlim %||% range(surface$z, na.rm = TRUE)
  if (diff(limits) <= 1e-10 * max(abs(limits))) limits <- limits + c(-0.01, 0.01) * max(abs(limits), 1e-8)
  shares <- (surface$z - limits[1L]) / diff(limits)
  colors <- palette[pmin(pmax(ceiling(length(palette) * shares), 1L), length(palette))]
  if (!is.null(surface$area)) {
    draw_areas(surface, colors)
  } else if (is.null(panel$cell)) {
    graphics::points(
      surface$x, surface$y, pch = 21L, bg = colors, col = if (nrow(surface) <= 1000L) plot_colors[["note"]] else colors,
      lwd = 0.5, cex = size %||% dot_size(surface)
    )
  } else {
    first <- c(min(surface$x), min(surface$y))
    index <- round(cbind((surface$x - first[1L]) / panel$cell[1L], (surface$y - first[2L]) / panel$cell[2L])) + 1
    z <- replace(matrix(NA_real_, max(index[, 1L]), max(index[, 2L])), index, surface$z)
    edges <- lapply(1:2, function(j) first[j] + panel$cell[j] * (0:dim(z)[j] - 0.5))
    graphics::image(edges[[1L]], edges[[2L]], z, zlim = limits, col = palette, add = TRUE)
  }
  draw_key(limits, palette, panel$legend)
}

draw_areas <- function(corners, colors) {
  border <- area_border(corners)
  for (rows in split(seq_len(nrow(corners)), corners$area)) {
    # NA separates an area's rings.
    path <- unlist(lapply(split(rows, corners$ring[rows]), c, NA))
    path <- path[-length(path)]
    graphics::polypath(
      corners$x[path], corners$y[path], col = colors[rows[1L]], border = border, lwd = 0.4, rule = "evenodd"
    )
  }
}

# Among many small areas, borders would hide the colours.
area_border <- function(corners) if (max(corners$area) <= 500L) plot_colors[["note"]] else NA

dot_size <- function(dots) min(max(18 / sqrt(nrow(dots)), 0.4), 1.6)

# A strip in the top margin, so that the key needs no change to par().
draw_key <- function(limits, palette, guide) {
  across <- function(share) graphics::grconvertX(0.1 + 0.8 * share, "npc")
  top <- graphics::grconvertY(1, "npc", "inches")
  heights <- graphics::grconvertY(top + c(0.3, 0.9) * graphics::par("csi"), "inches")
  edges <- across(seq(0, 1, length.out = length(palette) + 1L))
  graphics::rect(edges[-length(edges)], heights[1L], edges[-1L], heights[2L], col = palette, border = NA, xpd = NA)
  at <- Filter(function(tick) is_within(tick, limits), pretty(limits, 4L))
  ticks <- if (has_own_ticks(guide)) guide_ticks(guide, limits) else list(at = at, labels = format(at, trim = TRUE))
  graphics::axis(
    3L, across((ticks$at - limits[1L]) / diff(limits)), ticks$labels,
    pos = heights[2L], lwd = 0, lwd.ticks = 1, tcl = -0.2, mgp = c(0, 0.3, 0), cex.axis = 0.8, las = 1L, xaxt = "s"
  )
}

# Diagnostics that each compare two other quantities.
has_own_heights <- function(panel) isTRUE(panel$diagonal)
