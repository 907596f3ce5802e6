# The fit: plain R data, with one copy of the rows. Whatever is large or not plain is rebuilt from it when needed.
#
#   spec         what was asked for, where that is not settled below; and `method`, `reml` and `control` as used
#   design, data, y, weights, rows, n_data, na.action, na_policy   from design_train()
#   order        the rows of `data` that the likelihood uses, in the order that it takes them
#   observation  the family and noise (see R/inference-observation.R); under a family, `sites` are those of the `model`
#   kernel       as given, or the default with the `extensions` that it kept
#   parameters   the table of R/base-parameters.R; `model` holds the most probable values (see R/base-model.R)
#   members      the plausible parameters that results average over, if any: their `values` and `smoothness`
#   basis        how H and y are conditioned (see R/engine-basis.R), and `sums` what the conditioned rows add up to
#   inducing     the plan that the points came from, with the `points` and the `rows` of `data` that they are, if any
#   neighbors    for "vecchia", their number; `arrangement` has the pooled cells and the blocks over `order`
#   exact_mean   for some "vecchia" fits, what gives the exact model's mean
#   coefficients, vcov, sigma   averaged over the members; and `loglik` and `nobs`
#   shards       for a fit from shards, which holds no rows: counts of parts, rows and workers
#   updates      the number of rows that sgp_update() has added, if any

# Raise this with any change to the fields that prediction reads, and add a step to R/fit-migrate.R.
format_version <- 2L

# `estimate` is from estimate_parameters().
new_fit <- function(train, spec, estimate, call, shards = NULL) {
  problem <- estimate$problem
  check_custom_estimates(estimate$model, problem$rows$x)
  # The design's formula holds only what it needs of its environment.
  if (is_noise_formula(spec$sigma)) spec$sigma <- train$design$noise$formula
  fit <- structure(class = "sgp_fit", list(
    format_version = format_version, call = call, spec = spec[setdiff(names(spec), c("inducing", "reml", "control"))],
    method = problem$method, reml = spec$reml, control = spec$control, design = train$design, data = train$data,
    y = train$y, weights = train$weights, weighted = train$weighted, rows = train$rows, n_data = train$n_data,
    na.action = train$na.action, na_policy = train$na_policy, order = estimate$order, observation = train$observation,
    kernel = problem$kernel, extensions = problem$extensions, parameters = problem$parameters, model = estimate$model,
    members = lapply(estimate$members, function(member) {
      list(values = model_values(member$model), smoothness = smoothness_of(member$model))
    }),
    spread = problem$spread, basis = problem$basis, inducing = inducing_record(estimate), neighbors = problem$neighbors,
    arrangement = estimate$arrangement, convergence = estimate$convergence, shards = shards
  ))
  fit <- with_evaluations(fit, estimate$evaluation, lapply(estimate$members, `[[`, "value"), estimate$rows)
  rescales <- spec$prior == "weak" && has_constant_noise(fit$observation) && can_rescale(problem, fit$model)
  if (rescales) fit <- at_exact_scale(fit)
  warn_if_unfinished(fit, estimate)
  fit
}

# Sets all that follows from the evaluations of the model and of its `members` on all `rows`. A member keeps its sums
# only when there are no rows to make them from.
with_evaluations <- function(fit, evaluation, members, rows = NULL) {
  fit$sums <- evaluation$sums
  if (has_sites(fit$observation) && !is.null(fit$data)) fit$sites <- c(rows[site_fields], list(rows = fit$order))
  fit$loglik <- -(evaluation$value + reml_shift(fit$basis, fit$reml))
  fit$nobs <- evaluation$sums$n
  models <- member_models(fit)
  if (is.null(fit$data)) for (i in seq_along(members)) fit$members[[i]]$sums <- members[[i]]$sums
  if (uses_neighbors(fit$method)) {
    solve <- function(model, found) {
      rows <- pseudo_rows(fit$observation, rows, model)
      solve_exact_mean(model, rows, fit$arrangement, found$sums, fit$neighbors, fit$control)
    }
    fit["exact_mean"] <- list(if (!length(models)) solve(fit$model, evaluation))
    for (i in seq_along(members)) fit$members[[i]]["exact_mean"] <- list(solve(models[[i]], members[[i]]))
  }

  if (!length(models)) {
    models <- list(fit$model)
    members <- list(evaluation)
  }
  # The exact mean comes with the exact coefficients.
  solved <- lapply(if (length(fit$members)) fit$members else list(fit), `[[`, "exact_mean")
  members <- Map(function(exact, found) if (is.null(exact$beta_root)) found else exact, solved, members)
  betas <- matrix(unlist(lapply(members, `[[`, "beta")), ncol = length(members))
  root <- do.call(cbind, c(lapply(members, `[[`, "beta_root"), if (length(members) > 1L) list(betas - rowMeans(betas))))
  averaged <- list(beta = rowMeans(betas), beta_root = root / sqrt(length(members)))
  fit[c("coefficients", "vcov")] <- basis_coefficients(fit$basis, averaged, fit$design$basis_names)
  fit$sigma <- root_mean_square(vapply(models, `[[`, 0, "sigma"))
  if ("dispersion" %in% names(fit$model$observed)) fit$sigma <- sqrt(fit$model$observed[["dispersion"]])
  fit
}

# Neighbours overstate each row's variance given the others, so the scale that suits their likelihood is too small for
# the exact model. Where that model predicts, the covariance takes its most probable scale: quadratic / n times its own.
at_exact_scale <- function(fit) {
  members <- fit$members
  if (!length(members)) {
    members <- list(list(
      values = model_values(fit$model), smoothness = smoothness_of(fit$model), exact_mean = fit$exact_mean
    ))
  }
  factors <- vapply(members, function(member) (member$exact_mean$quadratic %||% NA) / fit$nobs, 0)
  if (anyNA(factors) || fit$model$sigma == 0 || any(fit$parameters$bounded & fit$parameters$power != 0)) return(fit)
  factor <- mean(factors)
  fit$members <- lapply(members, function(member) {
    member$values <- member$values * sqrt(factor)^fit$parameters$power
    replace(member, "exact_mean", list(scaled_exact_mean(member$exact_mean, factor)))
  })
  replace(fit, c("exact_mean", "sigma", "vcov"), list(NULL, fit$sigma * sqrt(factor), fit$vcov * factor))
}

member_models <- function(fit) {
  lapply(fit$members, function(member) with_smoothness(with_values(fit$model, member$values), member$smoothness))
}

# The Gaussian rows for one of the members. The saved sites are those of the most probable parameters.
member_rows <- function(fit, rows, model) {
  if (!sweeps_each_time(rows, fit$arrangement)) return(pseudo_rows(fit$observation, rows, model))
  settled_rows(fit$observation, rows, fit$arrangement, model, fit$reml, fit$control, site_settings$member_error)
}

fit_sites_at <- function(fit, rows, arrangement, model) {
  settled_rows(fit$observation, rows, arrangement, model, fit$reml, fit$control)
}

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

# A low-rank fit that predicts the same from its sums alone.
without_rows <- function(fit) {
  if (is.null(fit$data)) return(fit)
  rows <- if (length(fit$members)) likelihood_rows(fit, "Removing the rows")
  fit$members <- Map(function(member, model) {
    own <- pseudo_rows(fit$observation, member_rows(fit, rows, model), model)
    source <- new_engine(own, NULL, fit$control, cache = 0)
    on.exit(source$close())
    replace(member, "sums", list(least_jitter(model, source$sums)$value))
  }, fit$members, member_models(fit))
  replace(fit, c("data", "y", "weights", "rows", "order", "na.action", "sites"), list(NULL))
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

# As training_rows(), for every row that the fit holds.
training_design <- function(fit, purpose) {
  check_has_rows(fit, purpose)
  built <- design_rows(fit$design, fit$data, what = "data")
  train <- c(built[c("x", "h", "z", "offset")], list(y = fit$y, weights = fit$weights))
  observation_rows(fit$observation, train, fit$control, fit$sites)
}

# The rows of the likelihood as the core takes them, in the fit's order.
likelihood_rows <- function(fit, purpose) training_subset(fit$basis, training_design(fit, purpose), fit$order)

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
  list(
    parameters = fit$parameters, layout = fit$model$layout, control = fit$control, scalable = FALSE,
    observation = fit$observation, prior = new_prior(fit$parameters, fit$model$layout, fit$spec$prior),
    reml = fit$reml || integrates_beta(fit$observation, fit$spec$prior),
    report = function(problem, stage, candidate) NULL
  )
}

abort_needs_weights <- function(fit) {
  if (fit$observation$family$name == "binomial") {
    sgp_abort("`weights` is missing, but a new proportion depends on its number of trials. Give those as `weights`.")
  }
  sgp_abort(
    "`weights` is missing, but the fit is weighted, so a new row's noise depends on its weight. ",
    "Give `weights` for the rows of `newdata`; weights = 1 is a row with noise `sigma`."
  )
}
