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

# The forms for a stage. The inputs in `no_knots` get no knots.
stage_forms <- function(problem, plan, model, rows, no_knots = if (isTRUE(plan$starts)) unsettled_inputs(model$layout)) {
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
  rows <- pseudo_rows(problem$observation, problem$rows, made_for)
  plan$forms <- stage_forms(problem, plan, made_for, rows, shared_inputs(model$layout))
  if (length(plan$forms) == length(model$layout$terms)) plan
}

# That search, or NULL. A problem with a `start` needs only one run.
search_additive <- function(problem, model) {
  final <- list(method = problem$method, size = problem$n, final = TRUE)
  if (!is.null(problem$start)) return(run_stage(problem, final, list(problem$start)))
  is_open <- has_search(problem) && anyNA(problem$parameters$value) && is.null(problem$open_all)
  plan <- if (is_open) additive_plan(problem, model)
  if (is.null(plan)) return(NULL)
  search <- run_stage(problem, plan, list(list(model = model)))
  best <- search$candidates[[1L]]
  hidden <- hidden_scales(problem, search$stage, best)
  if (length(hidden)) {
    search$stage$likelihood$close()
    # Neighbours serve a lone curve at any length scale.
    if (!has_other_inputs(model$layout, hidden[[1L]]$form$inputs)) return(NULL)
    shorter <- run_stage(problem, c(final, climbs = TRUE), list(list(model = with_scales(problem, best$model, hidden))))
    if (shorter$candidates[[1L]]$value < best$value) search <- shorter else shorter$stage$likelihood$close()
  }
  if (problem$extends) extend_kernel(search) else search
}

# The model with each of the `hidden` curves at its scale, and with half of the noise's variance given to them.
with_scales <- function(problem, model, hidden) {
  table <- problem$parameters
  values <- model_values(model)
  for (curve in hidden) {
    leaves <- model$layout$terms[[curve$form$term]]
    own <- table$leaf %in% leaves & !table$fixed
    shrink <- curve$scale / input_lengthscales(model, problem$spread, leaves)[curve$form$inputs]
    values <- values * ifelse(own & table$kind == "lengthscale" & table$power == 0, min(shrink, 1), 1)
    values[own & table$power != 0] <- (table$unit * sqrt(0.5)^table$power)[own & table$power != 0]
  }
  with_values(model, admissible(values * ifelse(table$role == "sigma" & !table$fixed, sqrt(0.5), 1), table))
}

# For each curve along which neighbouring rows have like residuals, its `form` and the `scale` over which they do. A
# random sample shows that over long distances, and a window of adjacent rows over the shortest.
hidden_scales <- function(problem, stage, candidate) {
  model <- candidate$model
  curves <- Filter(function(form) form$type == "knots", model$forms)
  if (!length(curves) || !is_additive(model$method)) return(NULL)
  evaluation <- candidate$evaluation %||% stage$likelihood$evaluate(model)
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
  Filter(length, lapply(curves, function(form) {
    ends <- stats::quantile(sample$x[, form$inputs], 0.5 + c(-0.5, 0.5) * count / problem$n, names = FALSE)
    window <- if (count < problem$n / 2) {
      at <- rows$x[, form$inputs]
      residuals_of(utils::head(which(at >= ends[1L] & at <= ends[2L]), 2L * count))
    }
    runs <- rbind(residual_runs(sample, form), if (!is.null(window)) residual_runs(window, form))
    worst <- which.max(runs[, "excess"])
    if (isTRUE(runs[worst, "excess"] > additive_settings$significant)) list(form = form, scale = runs[worst, "span"])
  }))
}

# For each size of runs along the curve, their mean `span`, and the `excess` of the products of residuals within them
# in its standard errors.
residual_runs <- function(residuals, form) {
  x <- residuals$x
  at <- if (form$period > 0) x[, form$inputs] %% form$period else x[, form$inputs]
  z <- residuals$z * if (length(form$multiplier)) x[, form$multiplier] else 1
  order <- order(if (length(form$factor)) x[, form$factor] else 0 * at, at)
  order <- order[is.finite(z[order])]
  t(vapply(additive_settings$runs, function(size) {
    rows <- matrix(order[seq_len(length(order) %/% size * size)], size)
    runs <- matrix(z[rows], size)
    squares <- colSums(runs^2)
    excess <- sum(colSums(runs)^2 - squares) / sqrt(2 * sum(squares^2 - colSums(runs^4)))
    c(span = mean(pmax(at[rows[size, ]] - at[rows[1L, ]], 0)), excess = excess)
  }, c(span = 0, excess = 0)))
}
