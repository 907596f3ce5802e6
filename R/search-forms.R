# Which terms a stage of the search carries (see R/engine-carried.R). Its forms stay fixed while it is open.

# The forms for a stage. The inputs in `no_knots` get no knots.
stage_forms <- function(problem, plan, model, rows,
                        no_knots = if (isTRUE(plan$starts)) unsettled_inputs(model$layout)) {
  # A search that has gone on from neighbours keeps carrying what it did.
  method <- if (is.null(problem$start)) plan$method else "vecchia"
  terms <- carriable_terms(model$layout, method, problem$neighbors, problem$n)
  if (!length(terms)) return(NULL)
  model <- with_method(model, plan$method)
  choose_forms(model, rows, problem$control, terms, if (uses_neighbors(method)) no_knots, problem$whole)
}

# New starts can give a term any length scale, which knots could not follow. So on their stages a curve keeps its
# neighbours if it has them to itself, or if it could trade places with another.
unsettled_inputs <- function(layout) {
  c(Filter(function(input) !has_other_inputs(layout, input), seq_along(layout$center)), shared_inputs(layout))
}

# Whether a leaf other than group effects and areas reads another column of x.
has_other_inputs <- function(layout, input) {
  any(vapply(layout$leaves, function(leaf) !is_level_effect(leaf) && any(leaf$inputs != input), NA))
}

# The inputs that several terms have a length scale in, and in nothing else.
shared_inputs <- function(layout) {
  parts <- lapply(seq_along(layout$terms), term_parts, layout = layout)
  curves <- Filter(function(own) length(own$inputs) == 1L && any(vapply(own$leaves, is_radial, NA)), parts)
  columns <- lapply(curves, `[`, c("inputs", "factor", "multiplier"))
  unlist(lapply(columns[duplicated(columns)], `[[`, "inputs"))
}

# Gives the forms for the `model`'s kernel, and for any other that is tried on the stage. Other forms may find that the
# stage has pooled their points; `cell_x()` gives its cells' inputs.
forms_by_kernel <- function(problem, plan, model, cell_x) {
  known <- list(list(shape = layout_shape(model$layout), forms = model$forms))
  if (is_additive(plan$method)) plan$method <- problem$method
  # Knots cost the cube of their number, so a trial on a sample has only those that the sample needs.
  count <- nrow(problem$rows$x)
  share <- if (isTRUE(plan$final)) 1 else min(plan$size / count, 1)
  delayedAssign("rows", replace(problem$rows, "weights", list(rep_len(share * (problem$rows$weights %||% 1), count))))
  function(model) {
    shape <- layout_shape(model$layout)
    entry <- Find(function(entry) identical(entry$shape, shape), known)
    if (is.null(entry)) {
      forms <- stage_forms(problem, replace(plan, "starts", FALSE), model, rows)
      entry <- list(shape = shape, forms = forms_on_cells(forms, cell_x()))
      known[[length(known) + 1L]] <<- entry
    }
    entry$forms
  }
}

# The model with the stage's method, points and forms. It may have another kernel than the stage was made for.
on_stage <- function(stage, model) {
  model <- with_method(model, stage$plan$method, stage[["inducing"]], stage$forms_of(model))
  if (is_additive(model$method) && !carries_all(model)) model$method <- "vecchia"
  model
}
