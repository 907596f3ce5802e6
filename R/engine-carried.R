# A term that has a form (see R/engine-forms.R) can be carried by its own columns, as src/model/carried.h describes.
# Neighbours and inducing points then serve only the other terms, and with none left the method is "additive". A model's
# `forms` say which terms it carries.

carrying_limits <- list(
  # Beside neighbours, every block mixes the levels of its rows, so their factor is dense. It may have this many.
  mixed_levels = 4000,
  # The dense terms may have this many columns in all.
  dense_columns = 3000
)

# The terms that may be carried under a method with k neighbours on n rows. Inducing points keep the kernel's own terms.
# So do neighbours, if there are none or if the kernel has one term and nothing to share them with. With all rows as
# neighbours nothing may be approximate.
carriable_terms <- function(layout, method, k, n) {
  k <- k %||% default_neighbors
  if (is_exact(method)) return(integer())
  if (uses_neighbors(method) && k >= n - 1) {
    return(which(vapply(layout$terms, function(term) all(vapply(layout$leaves[term], is_level_effect, NA)), NA)))
  }
  keeps_kernel <- is_low_rank(effective_method(method, k)) || length(layout$terms) == 1L
  if (keeps_kernel) formula_terms(layout) else seq_along(layout$terms)
}

# The model under `method`, with the forms that suit it on these rows. `inducing(model)` gives any points for the rest.
with_suited_forms <- function(model, method, rows, k, control, inducing = function(model) model$inducing) {
  terms <- carriable_terms(model$layout, method, k, nrow(rows$x))
  model <- with_method(model, method, model$inducing)
  model$forms <- if (length(terms)) choose_forms(model, rows, control, terms)
  if (carries_all(model)) return(with_method(model, "additive", NULL, model$forms))
  with_method(model, method, inducing(model), model$forms)
}

# The forms that suit some of a model's `terms` on these rows. The inputs in `no_knots` get no knots. If the rows are a
# sample, `whole` has the count `n` of all, and the two `corners` of their inputs.
choose_forms <- function(model, rows, control, terms, no_knots = NULL, whole = NULL) {
  data <- form_data(rows, whole, control, no_knots)
  each <- lapply(terms, term_form, model, data)
  forms <- affordable_forms(Filter(length, each), model, data)
  # One curve does well by neighbours. Where it would have to share them, or has none, coarse knots do better.
  rest <- without_carried(replace(model, "forms", list(forms)))$layout
  if (!uses_neighbors(model$method) || length(unique(lapply(rest$terms, term_inputs, layout = rest))) > 1L) {
    formless <- lapply(terms[!lengths(each)], term_parts, layout = model$layout)
    retried <- lapply(formless, knots_form, model, data, last_resort = TRUE)
    forms <- affordable_forms(Filter(length, c(each, retried)), model, data)
  }
  if (!length(forms)) return(NULL)
  check_forms_memory(forms, ncol(rows$r), control)
  dense_first(forms)
}

dense_first <- function(forms) forms[order(vapply(forms, `[[`, NA, "sparse"), vapply(forms, `[[`, 0L, "term"))]

affordable_forms <- function(forms, model, data) {
  forms <- forms[order(vapply(forms, form_columns, 0))]
  is_dense <- !vapply(forms, `[[`, NA, "sparse")
  forms <- forms[!is_dense | cumsum(is_dense * vapply(forms, form_columns, 0)) <= carrying_limits$dense_columns]
  # Without noise, something must be left to whiten the rows.
  if (model$sigma == 0) forms <- utils::head(forms, length(model$layout$terms) - 1L)
  has_neighbors <- length(forms) < length(model$layout$terms) && uses_neighbors(model$method)
  if (has_neighbors) beside_neighbors(forms, model, data) else forms
}

# The forms, fewest columns first, that are worth their cost beside neighbours.
beside_neighbors <- function(forms, model, data) {
  rest <- without_carried(replace(model, "forms", list(forms)))$layout
  total <- 0
  Filter(function(form) {
    # Areas have no cheaper way.
    if (!form$sparse || !is.null(form$areas)) return(TRUE)
    grown <- total + form_columns(form)
    is_affordable <- grown <= cheap_columns(nrow(data$x)) ||
      grown <= carrying_limits$mixed_levels && !has_local_levels(rest, form$factor, data$x)
    if (is_affordable) total <<- grown
    is_affordable
  }, forms)
}

# Whether the rows of each level are neighbours under every term of the layout: they are at one point, or the term is
# zero between the levels.
has_local_levels <- function(layout, factor, x) {
  all(vapply(layout$terms, function(term) {
    if (factor %in% separating_factors(layout, term)) return(TRUE)
    inputs <- x[, term_inputs(layout, term), drop = FALSE]
    all(inputs == inputs[match(x[, factor], x[, factor]), ])
  }, NA))
}

# Of each of the sparse forms, or of the dense ones.
columns_by_form <- function(forms, sparse) vapply(Filter(function(form) form$sparse == sparse, forms), form_columns, 0)

carried_columns <- function(forms, sparse) sum(columns_by_form(forms, sparse))

# The sums hold each sparse column by each dense one, and an evaluation has a few copies of that.
check_forms_memory <- function(forms, responses, control) {
  sparse <- carried_columns(forms, TRUE)
  dense <- carried_columns(forms, FALSE) + responses
  work <- paste("A model with", format_count(sparse), "group effects and", format_count(dense), "other coefficients")
  check_memory(48 * dense * sparse, control, work, "Use fewer levels or a smaller `basis`")
}

carried_terms <- function(model) vapply(model$forms, `[[`, 0L, "term")

carries_all <- function(model) length(model$forms) == length(model$layout$terms)

without_carried <- function(model) {
  if (length(model$forms)) model$layout$terms <- model$layout$terms[-carried_terms(model)]
  model$forms <- NULL
  model
}

# The columns of x in which a row must equal one of a form's points.
point_inputs <- function(model) unlist(lapply(model$forms, function(form) if (form$type == "points") form$inputs))

# Without the forms whose points have been pooled into cells at `cell_x`.
forms_on_cells <- function(forms, cell_x) {
  forms <- Filter(function(form) form$type != "points" || form_covers(form, cell_x), forms)
  if (length(forms)) forms
}

has_coarse_knots <- function(model, control) {
  any(vapply(model$forms, function(form) form$type == "knots" && is_coarse(form, model, control), NA))
}

# All that forms depend on besides the rows and the parameters' values.
layout_shape <- function(layout) {
  list(layout$terms, lapply(layout$leaves, `[`, c("type", "inputs", "by", "parameters")))
}

# Format 2 carried the terms with fewest distinct points, up to `most` in all. Only a group term had a form of its own.
migrate_carried <- function(model, x, most) {
  layout <- model$layout
  data <- replace(form_data(list(x = x)), "most_points", list(function() most))
  forms <- Filter(length, lapply(seq_along(layout$terms), function(term) {
    leaves <- layout$terms[[term]]
    is_group <- length(leaves) == 1L && layout$leaves[[leaves[1L]]]$type == "group"
    if (is_group) return(linear_form(term_parts(layout, term), model, data))
    parts <- list(term = term, factor = integer(), multiplier = integer(), inputs = term_inputs(layout, leaves))
    points_form(parts, data)
  }))
  counts <- vapply(forms, function(form) if (form$sparse) length(unique(x[, form$factor])) else nrow(form$points), 0L)
  dense_first(forms[order(counts)][cumsum(sort(counts)) <= most])
}
