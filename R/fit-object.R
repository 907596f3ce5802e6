# The fit: plain R data, with one copy of the rows. Whatever is large or not plain is rebuilt from it when needed.
#
#   design, data, weights, rows, n_data, na.action, na_policy   from design_train(); `y` is the response
#   order       the rows of `data` that the likelihood uses, in the order that it takes them
#   kernel      as given; `parameters` is its table, with sigma last, and `model` holds the values (see R/model.R)
#   basis       how H and y are conditioned (see R/basis.R), and `sums` what the conditioned rows add up to
#   inducing    the plan that the points came from, with the `points` and the `rows` of `data` that they are, if any
#   neighbors   for "vecchia": the counts to `fit` and to `predict` by, and the `sets` over `order`
#   exact_mean  for some "vecchia" fits, what gives the exact GP's mean (see R/exact-mean.R)
#   shards      for a fit from shards, which holds no rows: counts of parts, rows and workers
#   updates     the number of rows that sgp_update() has added, if any

# Raise this with any change to the fields that prediction reads, and migrate older fits in check_fit().
format_version <- 1L

new_fit <- function(train, request, problem, state, order) {
  model <- state$model
  table <- problem$table
  fit <- structure(class = "sgp_fit", list(
    format_version = format_version, call = NULL, design = train$design, data = train$data, y = train$y,
    weights = train$weights, rows = train$rows, na.action = train$na.action, order = order,
    n_data = train$n_data, na_policy = train$na_policy, sigma_given = request$sigma,
    method = model$method, automatic = request$automatic, reml = request$reml, control = request$control,
    weighted = !is.null(train$weights), kernel = request$kernel, model = model,
    parameters = table[c("name", "kind", "role", "input", "leaf", "fixed", "lower", "upper", "unit", "bounded")],
    spread = problem$spread, basis = problem$basis, inducing = inducing_record(problem, state, order),
    neighbors = if (model$method == "vecchia") {
      k <- request$neighbors
      list(fit = k, predict = prediction_neighbors(k), sets = state$neighbors, by_default = request$sized_by_default)
    },
    convergence = convergence_record(state, table)
  ))
  with_evaluation(fit, state$evaluation)
}

# Sets all that follows from the sums.
with_evaluation <- function(fit, evaluation) {
  fit[c("coefficients", "vcov")] <- basis_coefficients(fit$basis, evaluation, fit$design$basis_names)
  fit$sums <- evaluation$sums
  fit$loglik <- -(evaluation$value + reml_shift(fit$basis, fit$reml))
  fit$nobs <- evaluation$sums$n
  fit
}

inducing_record <- function(problem, state, order) {
  model <- state$model
  record <- problem$inducing
  if (model$method == "sd") {
    record[c("points", "rows")] <- list(problem$rows$x, order)
  } else if (model$method != "exact") {
    rows <- if (!record$optimize) record$rows %||% if (!is.null(state$inducing_rows)) order[state$inducing_rows]
    record[c("points", "rows")] <- list(model$inducing, rows)
    record$m <- inducing_count(model)
  }
  if (inducing_count(model) > 0L) {
    variance <- unexplained_variance(model, problem$rows$x, problem$control)
    record$unexplained <- variance[["unexplained"]] / variance[["prior"]]
  }
  record
}

# x, h, the response less its offset, and the weights, for every row that the fit holds.
training_design <- function(fit, purpose) {
  check_has_rows(fit, purpose)
  built <- design_rows(fit$design, fit$data, what = "data")
  list(x = built$x, h = built$h, response = fit$y - built$offset, weights = fit$weights)
}

check_has_rows <- function(fit, purpose) {
  if (is.null(fit$data)) {
    sgp_abort(
      purpose, " needs the training rows, which this fit does not hold: it was made from shards, or its rows were ",
      "removed to make it smaller.",
      if (!is.null(fit$shards)) " For results on those rows, use predict(fit, shards, each = ).",
      class = "sgp_no_rows_error"
    )
  }
}

# The rows of the likelihood as the core takes them, in the fit's order.
likelihood_rows <- function(fit, purpose) {
  rows <- training_subset(fit$basis, training_design(fit, purpose), fit$order)
  rows$neighbors <- fit$neighbors$sets
  rows
}
