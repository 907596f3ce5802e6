# The rows and the likelihood of a component, made again from what its fit holds.

# As training_rows(), for every row that the fit holds.
training_design <- function(fit, purpose) {
  check_has_rows(fit, purpose)
  built <- design_rows(fit$design, fit$data, what = "data")
  train <- c(built[c("x", "h", "z", "offset")], list(y = fit$y, weights = fit$weights, counts = pair_counts(fit)))
  observation_rows(fit$observation, train, fit$control, fit$sites)
}

# The weights that were given beside successes and failures, if any. The fit's own are those times the trials.
pair_counts <- function(fit) {
  if (!fit$weighted || fit$design$parts[[1L]]$width == 1L || is.matrix(fit$y)) return(NULL)
  fit$weights / pmax(rowSums(design_rows(fit$design, fit$data, response = TRUE, what = "data")$y), 1)
}

# The `weights` of the call, for the fit's rows; or NULL.
given_weights <- function(fit) if (fit$weighted) unname(pair_counts(fit) %||% fit$weights)

training_counts <- function(fit) row_counts(fit$observation, list(counts = pair_counts(fit), weights = fit$weights))

# The rows of the likelihood as the core takes them, in the fit's order.
likelihood_rows <- function(fit, purpose) {
  fit$cells %||% training_subset(fit$basis, training_design(fit, purpose), fit$order)
}

# The likelihood of the fit's rows (see R/inference-likelihood.R).
fit_likelihood <- function(fit, purpose, reml = fit$reml, cache = NULL, tol = site_tolerance(fit$nobs, fit$control)) {
  rows <- likelihood_rows(fit, purpose)
  needed <- check_fit_memory(
    fit$method, rows$x, inducing_count(fit$model), fit$neighbors, ncol(rows$r) - 1L, is.null(cache), fit$control
  )
  cache <- cache %||% spare_cache(fit$control, needed)
  new_inference(fit$observation, rows, reml, fit$control)$likelihood(fit$arrangement, cache, tol)
}

# The same with its sites so near their fixed point, at each evaluation, that differences of it are accurate.
smooth_likelihood <- function(fit, purpose, reml) {
  likelihood <- fit_likelihood(fit, purpose, reml, tol = 1e-5 * site_tolerance(fit$nobs, fit$control))
  replace(likelihood, "evaluate", list(likelihood$settle))
}

# What the functions of R/search-objective.R need to evaluate the fit's own objective, prior included.
fit_problem <- function(fit) {
  reml <- fit$reml || integrates_beta(fit$observation, fit$spec$prior)
  with_parameters(new_problem(fit$observation, fit$control, reml), fit$parameters, fit$model$layout, fit$spec$prior)
}

# The Gaussian rows for one of the draws' models. The saved sites are those of the most probable parameters.
drawn_rows <- function(fit, rows, model) {
  is_settled <- identical(model, fit$model) || !sweeps_each_time(rows, fit$arrangement, fit$observation)
  if (is_settled) return(pseudo_rows(fit$observation, rows, model))
  settled_rows(fit$observation, rows, fit$arrangement, model, fit$reml, fit$control, site_settings$draw_error)
}

# A low-rank fit that predicts the same from its sums alone.
without_rows <- function(fit) {
  if (is.null(fit$data)) return(fit)
  components <- lapply(fit_components(fit), function(component) {
    delayedAssign("rows", likelihood_rows(component, "Removing the rows"))
    draws <- Map(function(draw, model) {
      if (identical(model, component$model) || has_scaling_sums(component)) return(draw)
      engine <- new_engine(drawn_rows(component, rows, model), NULL, component$control, cache = 0)
      on.exit(engine$close())
      replace(draw, "sums", list(least_jitter(model, engine$sums)$value))
    }, component$draws, drawn_models(component))
    replace(replace(component, row_fields, list(NULL)), "draws", list(draws))
  })
  new_fit(components, replace(fit, row_fields, list(NULL)))
}
