# A component is one latent function of a fit, with its estimates. What it is estimated with:
#
#   method       as used; for "vecchia", `neighbors` is their number, and `arrangement` has the cells and blocks
#   order        the rows of `data` that the likelihood uses, in the order that it takes them
#   observation  the family and noise (see R/inference-observation.R)
#   kernel       as given, or the default with the `extensions` that it kept; `spread` is that of its inputs
#   parameters   the table of R/base-parameters.R, and the search's `convergence`
#   basis        how H and y are conditioned (see R/engine-basis.R)
#   held         under "auto" from shards, what held_rows() says of the `cells` that stand in for `data`
#   inducing     the plan that the points came from, with the `points` and the `rows` of `data` that they are, if any
#
# and what new_component() adds:
#
#   model        the most probable parameters (see R/base-model.R), with their `sums`, `sites`, `loglik` and `nobs`
#   draws        the parameters that results average over, or the most probable alone: their `values` and `smoothness`,
#                any `exact_mean`, and their `sums` if there are no rows to make those from
#   predictor    from choose_predictor()
#   coefficients, vcov, sigma   averaged over the draws

# `estimate` is from estimate_parameters().
estimated_component <- function(train, spec, estimate, call, shards = NULL) {
  problem <- estimate$problem
  check_custom_estimates(estimate$model, problem$rows$x)
  # The design's formula holds only what it needs of its environment.
  if (is_noise_formula(spec$sigma)) spec$sigma <- train$design$noise$formula
  setup <- list(
    format_version = format_version, call = call, spec = spec[setdiff(names(spec), c("inducing", "reml", "control"))],
    method = if (uses_subset(problem$method)) problem$method else estimate$model$method,
    reml = spec$reml, control = spec$control, design = train$design, data = train$data,
    y = train$y, weights = train$weights, weighted = train$weighted, rows = train$rows, n_data = train$n_data,
    na.action = train$na.action, na_policy = train$na_policy, shards = shards, updates = NULL, order = estimate$order,
    observation = train$observation, kernel = problem$kernel, extensions = problem$extensions,
    parameters = problem$parameters, spread = problem$spread, basis = problem$basis,
    inducing = inducing_record(estimate), neighbors = if (uses_neighbors(estimate$model$method)) problem$neighbors,
    arrangement = estimate$arrangement, held = estimate$held, convergence = estimate$convergence
  )
  mode <- list(model = estimate$model, value = estimate$evaluation)
  is_free <- !any(problem$parameters$bounded & problem$parameters$power != 0) && mode$model$sigma > 0
  rescales <- spec$prior == "weak" && has_constant_noise(train$observation) && can_rescale(problem, mode$model)
  component <- new_component(setup, mode, estimate$draws, estimate$rows, rescales && is_free)
  warn_if_unfinished(component, estimate)
  if (is_left_out_roughly(estimate$arrangement)) warn_if_unreached(estimate$model, problem$rows$x)
  component
}

# `setup` has the shared fields and the first group above. The `mode` and each of the `draws` is a `model` with its
# evaluation as `value`, on all the `rows` if those are at hand. No draws means the mode alone.
new_component <- function(setup, mode, draws, rows = NULL, rescales = FALSE) {
  if (!length(draws)) draws <- list(mode)
  solved <- solve_predictor(setup, mode, draws, rows)
  if (rescales && !is.null(solved$draws[[1L]]$exact_mean)) solved <- at_exact_scale(setup, solved, rows)
  mode <- solved$mode
  estimates <- list(
    model = mode$model, sums = mode$value$sums, nobs = mode$value$sums$n + sum(setup$held$merged),
    cells = if (!is.null(setup$held)) rows %||% setup$cells,
    sites = if (!is.null(setup$data)) saved_sites(setup$observation, rows, setup$order),
    loglik = -(mode$value$value + reml_shift(setup$basis, setup$reml)), predictor = solved$predictor,
    draws = lapply(solved$draws, function(draw) {
      keeps_sums <- is.null(setup$data) && !has_scaling_sums(setup) && !identical(draw$model, mode$model)
      list(
        values = model_values(draw$model), smoothness = smoothness_of(draw$model), exact_mean = draw$exact_mean,
        sums = if (keeps_sums) draw$value$sums
      )
    }),
    sigma = averaged_sigma(setup$observation$family, lapply(solved$draws, `[[`, "model"))
  )
  estimates <- c(estimates, averaged_coefficients(setup, solved$draws))
  joined_component(replace(unclass(setup), names(estimates), estimates))
}

# The `predictor` that suits the `mode`, and the `draws` with any `exact_mean` that it needs. It serves all or none.
solve_predictor <- function(setup, mode, draws, rows) {
  at <- function(step, draw, ...) {
    delayedAssign("own", pseudo_rows(setup$observation, rows, draw$model))
    step(..., draw$model, own, setup$arrangement, draw$value$sums, setup$neighbors, setup$control)
  }
  predictor <- at(choose_predictor, mode)
  solved <- lapply(draws, function(draw) c(draw, list(exact_mean = at(solve_exact_mean, draw, predictor))))
  fails <- uses_neighbors(setup$method) && any(vapply(solved, function(draw) is.null(draw$exact_mean), NA))
  list(predictor = if (fails) "neighbors" else predictor, mode = mode, draws = if (fails) draws else solved)
}

# Neighbours overstate each row's variance given the others, so the scale that suits their likelihood is too small for
# the exact model. Where that model predicts, the covariance takes its most probable scale: quadratic / n times its own.
at_exact_scale <- function(setup, solved, rows) {
  factor <- mean(vapply(solved$draws, function(draw) draw$exact_mean$quadratic, 0)) / solved$mode$value$sums$n
  scaled <- function(model) with_values(model, model_values(model) * sqrt(factor)^setup$parameters$power)
  engine <- new_engine(rows, setup$arrangement, setup$control, cache = 0)
  on.exit(engine$close())
  model <- scaled(solved$mode$model)
  list(
    predictor = solved$predictor,
    mode = list(model = model, value = evaluate_model(engine, model, setup$reml, setup$control) %||% abort_singular()),
    draws = lapply(solved$draws, function(draw) {
      list(model = scaled(draw$model), exact_mean = scaled_exact_mean(draw$exact_mean, factor))
    })
  )
}

averaged_coefficients <- function(setup, draws) {
  # The exact mean comes with the exact coefficients.
  each <- lapply(draws, function(draw) draw$exact_mean %||% draw$value)
  betas <- matrix(unlist(lapply(each, `[[`, "beta")), ncol = length(each))
  root <- do.call(cbind, c(lapply(each, `[[`, "beta_root"), if (length(each) > 1L) list(betas - rowMeans(betas))))
  averaged <- list(beta = rowMeans(betas), beta_root = root / sqrt(length(each)))
  basis_coefficients(setup$basis, averaged, setup$design$basis_names)
}

averaged_sigma <- function(family, models) {
  root_mean_square(vapply(models, function(model) family_record(family)$sigma(model$observed), 0))
}

drawn_models <- function(fit) {
  lapply(fit$draws, function(draw) with_smoothness(with_values(fit$model, draw$values), draw$smoothness))
}

is_averaged <- function(fit) !identical(drawn_models(fit), list(fit$model))

# Whether the parameters only scale the sums.
has_scaling_sums <- function(fit) is_additive(fit$method) && has_constant_noise(fit$observation)

# For each draw, the sums that the component holds for it, or NULL.
drawn_sums <- function(fit) {
  Map(function(draw, model) {
    if (identical(model, fit$model)) return(fit$sums)
    if (has_scaling_sums(fit)) scaled_sums(fit$sums, model$sigma / fit$model$sigma) else draw$sums
  }, fit$draws, drawn_models(fit))
}

# Whether the mean is the exact model's, though the likelihood is by neighbours.
has_exact_mean <- function(fit) uses_neighbors(fit$method) && fit$predictor != "neighbors"

inducing_record <- function(estimate) {
  model <- estimate$model
  problem <- estimate$problem
  record <- problem$inducing
  if (uses_subset(problem$method)) {
    record[c("points", "rows")] <- list(problem$rows$x, estimate$order)
  } else if (!is_exact(model$method)) {
    chosen <- if (length(estimate$inducing_rows)) estimate$order[estimate$inducing_rows]
    rows <- if (!record$optimize) record$rows %||% chosen
    record[c("points", "rows", "m")] <- list(model$inducing, rows, inducing_count(model))
  }
  if (inducing_count(model) > 0L) record$unexplained <- unexplained_share(model, problem$rows$x, problem$control)
  record
}

unexplained_share <- function(model, x, control) {
  variance <- unexplained_variance(model, x, control)
  variance[["unexplained"]] / variance[["prior"]]
}
