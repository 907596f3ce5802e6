# One record for each type of form (see R/engine-forms.R), and which type a term gets. A record has
#   covers(form, x)      whether training rows x can be written in it, given columns for their levels
#   is_exact             whether it leaves no residual at new points of known levels

form_records <- list(
  linear = list(
    covers = function(form, x) all(x[, form$areas$by] <= form$levels / form$areas$count), is_exact = TRUE
  ),
  knots = list(covers = function(form, x) knots_cover(form, x), is_exact = FALSE),
  points = list(
    covers = function(form, x) {
      max(core_equal_rows(rbind(form$points, x)[, form$inputs, drop = FALSE])) == nrow(form$points)
    },
    is_exact = FALSE
  )
)

form_covers <- function(form, x) form_records[[form$type]]$covers(form, x)

has_residual <- function(form) !form_records[[form$type]]$is_exact

# The form that suits a term, however that was written; or NULL if it has none.
term_form <- function(term, model, data) {
  parts <- term_parts(model$layout, term)
  types <- vapply(parts$leaves, `[[`, "", "type")
  if (identical(types, "area")) return(areas_form(parts, model, data))
  if (length(types) <= 1L && all(types %in% c("linear", "group")) && parts$is_plain) {
    return(linear_form(parts, model, data))
  }
  # A sample may lack some of the points.
  points <- if (data$n == nrow(data$x)) points_form(parts, data)
  if (!is.null(points) && nrow(points$points) <= 2 * knot_settings$least) return(points)
  knots <- knots_form(parts, model, data)
  if (is.null(points) || !is.null(knots) && nrow(knots$points) < nrow(points$points)) knots else points
}
