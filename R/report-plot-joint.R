# The figures of a fit's components, or of its classes, on one page.

# One figure from several by name, whose curves share their heights and whose maps share their colours.
joined_figures <- function(figures) {
  panels <- do.call(c, unname(Map(function(figure, name) {
    titled <- lapply(figure$panels, function(panel) {
      is_alone <- length(figure$panels) == 1L
      replace(panel, "title", paste(c(name, panel$title %||% if (!is_alone) panel$x$label), collapse = ": "))
    })
    stats::setNames(titled, paste0(name, ":", names(titled)))
  }, figures, names(figures))))
  is_curve <- function(panel) !is.null(panel$curve) && !has_own_heights(panel)
  heights <- unlist(lapply(Filter(is_curve, panels), `[[`, "ylim"))
  panels <- lapply(panels, function(panel) {
    if (is_curve(panel)) panel$ylim <- range(heights)
    if (is.null(panel$surface)) return(panel)
    alike <- Filter(function(other) identical(other$palette, panel$palette), panels)
    panel$key <- panel$key %||% sub("^[^:]*: ", "", if (grepl(": ", panel$title)) panel$title else "Probability")
    replace(panel, "zlim", list(range(lapply(alike, function(other) other$zlim %||% other$surface$z), finite = TRUE)))
  })
  list(panels = panels, caption = figures[[1L]]$caption)
}
