# Where every term has a form, an evaluation on all rows is cheap, so the search needs no pilot and no samples. Its
# knots are made for the length scales that it has found, though, and hide any much shorter one. The residuals show it.

additive_settings <- list(
  # Curves start no shorter than this stretch, which their first knots can follow.
  finest = 0.1,
  # Runs end at no more than this gain: the first where evaluations need no pass over the rows, or else the second.
  tolerance = c(0.002, 0.05),
  # The residuals of this many rows are summed in runs of these sizes, and this many standard errors is too much.
  rows = 10000L, runs = c(2L, 8L, 32L, 128L), significant = 5
)

additive_tolerance <- function(problem) additive_settings$tolerance[2L - has_constant_noise(problem$observation)]

# The forms for a stage. New starts can give a term any length scale, so on their stages a curve keeps its neighbours
# if its input has hidden a short one, or if other terms in that input could trade places with it.
stage_forms <- function(problem, plan, model, rows) {
  # A search that has gone on from neighbours keeps carrying what it did.
  method <- if (is.null(problem$start)) plan$method else "vecchia"
  terms <- carriable_terms(model$layout, method, problem$neighbors, problem$n)
  if (!length(terms) || !is.null(problem$open_all) && is.null(problem$whole)) return(NULL)
  has_starts <- isTRUE(plan$starts) && uses_neighbors(plan$method)
  no_knots <- if (has_starts) c(problem$rough_inputs, shared_inputs(model$layout))
  choose_forms(with_method(model, plan$method), rows, problem$control, terms, no_knots, problem$whole)
}

# The inputs that several terms have a length scale in, and in nothing else.
shared_inputs <- function(layout) {
  own <- lapply(seq_along(layout$terms), function(term) {
    parts <- term_parts(layout, term)
    if (length(parts$inputs) == 1L && any(vapply(parts$leaves, is_radial, NA))) c(parts$inputs, parts$factor[1L], parts$multiplier[1L])
  })
  own <- Filter(length, own)
  unique(vapply(own[duplicated(own)], `[[`, 0, 1L))
}

# Gives the forms for the `model`'s kernel, and for any other that is tried on the stage. Other forms may find that the
# stage has pooled their points; `cell_x()` gives its cells' inputs.
forms_by_kernel <- function(problem, plan, model, cell_x) {
  known <- list(list(shape = layout_shape(model$layout), forms = model$forms))
  if (is_additive(plan$method)) plan$method <- problem$method
  force(problem)
  function(model) {
    shape <- layout_shape(model$layout)
    entry <- Find(function(entry) identical(entry$shape, shape), known)
    if (is.null(entry)) {
      forms <- stage_forms(problem, replace(plan, "starts", FALSE), model, problem$rows)
      forms <- Filter(function(form) form$type != "points" || form_covers(form, cell_x()), forms)
      entry <- list(shape = shape, forms = if (length(forms)) forms)
      known[[length(known) + 1L]] <<- entry
    }
    entry$forms
  }
}

# The plan for a search on all rows at once, or NULL if some term has no form.
additive_plan <- function(problem, model) {
  plan <- list(method = problem$method, size = problem$n, final = TRUE, starts = TRUE, climbs = TRUE)
  made_for <- rounded_model(problem, model)
  plan$forms <- stage_forms(problem, plan, made_for, pseudo_rows(problem$observation, problem$rows, made_for))
  if (length(plan$forms) == length(model$layout$terms)) plan
}

# That search; or the `rough_inputs` that stand against it, if any, without a stage. A problem with a `start`, which is
# the best candidate on a sample, needs only one run.
search_additive <- function(problem, model) {
  if (!is.null(problem$start)) {
    return(run_stage(problem, list(method = problem$method, size = problem$n, final = TRUE), list(problem$start)))
  }
  is_open <- has_search(problem) && anyNA(problem$parameters$value) && is.null(problem$open_all)
  plan <- if (is_open) additive_plan(problem, model)
  if (is.null(plan)) return(NULL)
  search <- run_stage(problem, plan, list(list(model = model)))
  rough <- rough_inputs(problem, search$stage, search$candidates[[1L]])
  if (!length(rough)) return(if (problem$extends) extend_kernel(search) else search)
  search$stage$likelihood$close()
  list(rough_inputs = rough)
}

# The inputs of the curves along which neighbouring rows have like residuals. A random sample shows that over long
# distances, and a window of adjacent rows over the shortest.
rough_inputs <- function(problem, stage, candidate) {
  model <- candidate$model
  curves <- Filter(function(form) form$type == "knots", model$forms)
  evaluation <- if (length(curves) && is_additive(model$method)) candidate$evaluation %||% stage$likelihood$evaluate(model)
  if (is.null(evaluation)) return(NULL)
  rows <- problem$inference$rows(model)[c("x", "r", "weights")]
  residuals_of <- function(which) {
    engine <- new_engine(subset_of(rows, which), NULL, problem$control, cache = 0)
    on.exit(engine$close())
    left_out <- engine$left_out(model, evaluation$sums)
    list(x = rows$x[which, , drop = FALSE], z = left_out$residual / sqrt(left_out$variance + left_out$noise))
  }
  count <- min(additive_settings$rows, problem$n)
  sample <- residuals_of(seq_len(count))
  unlist(lapply(curves, function(form) {
    ends <- stats::quantile(sample$x[, form$inputs], 0.5 + c(-0.5, 0.5) * count / problem$n, names = FALSE)
    window <- if (count < problem$n / 2) {
      at <- rows$x[, form$inputs]
      residuals_of(utils::head(which(at >= ends[1L] & at <= ends[2L]), 2L * count))
    }
    if (max(run_excess(sample, form), run_excess(window %||% sample, form)) > additive_settings$significant) form$inputs
  }))
}

# The largest sum of the products of residuals within runs along the curve, in its standard errors.
run_excess <- function(residuals, form) {
  x <- residuals$x
  at <- if (form$period > 0) x[, form$inputs] %% form$period else x[, form$inputs]
  z <- residuals$z * if (length(form$multiplier)) x[, form$multiplier] else 1
  z <- z[order(if (length(form$factor)) x[, form$factor] else 0 * at, at)]
  z <- z[is.finite(z)]
  max(0, na.rm = TRUE, vapply(additive_settings$runs, function(size) {
    runs <- matrix(z[seq_len(length(z) %/% size * size)], size)
    squares <- colSums(runs^2)
    sum(colSums(runs)^2 - squares) / sqrt(2 * sum(squares^2 - colSums(runs^4)))
  }, 0))
}
