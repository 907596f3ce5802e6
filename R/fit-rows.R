# From a spec and rows in memory to a fit.

# design_train() for a spec, with its `observation` model and the response and weights that this starts from.
training_rows <- function(recipe, data, spec) {
  train <- design_train(
    recipe$formula, recipe$basis, data, recipe$weights, recipe$subset, recipe$na_action, recipe$env,
    by = kernel_by_columns(any_kernel(spec)), noise = if (is_noise_formula(spec$sigma)) spec$sigma,
    reads = family_record(spec$family)$reads, control = spec$control, kernel = any_kernel(spec)
  )
  train$weighted <- !is.null(train$weights)
  with_observation(train, spec)
}

# A joint family has an observation model only in its components.
with_observation <- function(train, spec) {
  spec$family <- settled_family(spec$family, train)
  check_observation(spec$family, spec$sigma)
  train <- with_family_response(spec$family, train, train$design)
  if (!is.null(family_record(spec$family)$components)) {
    check_response_varies(spec$family, train$y, train$design$response)
    return(replace(train, "observation", list(spec["family"])))
  }
  train$observation <- new_observation(spec, train)
  observation_rows(train$observation, train, spec$control)
}

fit_rows <- function(train, spec, call) {
  method <- spec$method
  if (method == "auto") method <- choose_method(train$x, spec, has_only_levels(train$design, spec))
  spec$family <- train$observation$family
  check_spec(spec, method)
  order <- counted_rows(train, spec)
  plan <- plan_points(spec$inducing, method, train)
  estimate_on <- function(order) {
    estimate_parameters(training_problem(train, spec, method, plan, order), spec, train$design)
  }
  estimate <- if (uses_subset(method)) estimate_on_subset(train, plan, order, estimate_on) else estimate_on(order)
  with_local_scale(estimated_component(train, spec, estimate, call), train$h, estimate$rows)
}

# The rows that the likelihood may count, shuffled. Without its copies, data has the order that it would have had.
counted_rows <- function(train, spec, rows = seq_len(nrow(train$x))) {
  if (isTRUE(train$observation$has_copies)) rows <- without_copies(train$observation, train, rows)
  x <- if (length(rows) < nrow(train$x)) train$x[rows, , drop = FALSE] else train$x
  order <- rows[shuffled_order(x, train$response[rows], spec$control$seed)]
  if (interpolates(spec)) interpolated_rows(train, order) else order
}

most_exact_rows <- 2000L

# Groups and areas are carried exactly, and at less cost than the exact method's.
has_only_levels <- function(design, spec) {
  is_areas <- vapply(design$smooths, function(smooth) !is.null(smooth$areas), NA)
  !any(design$columns$is_input) && all(is_areas) && !interpolates(spec)
}

# "vecchia" becomes "additive" if it leaves no term to neighbours.
choose_method <- function(x, spec, only_levels = FALSE) {
  if (only_levels || is_specified(spec$inducing) || !is.null(spec$neighbors)) return("vecchia")
  # Some rows spread over the data usually settle it.
  some <- unique(round(seq(1, nrow(x), length.out = 2L * most_exact_rows)))
  n <- length(distinct_rows(x[some, , drop = FALSE]))
  if (n <= most_exact_rows && nrow(x) > length(some)) n <- length(distinct_rows(x))
  if (n <= most_exact_rows && 16 * n^2 <= spec$control$max_memory) "exact" else "vecchia"
}

interpolates <- function(spec) is.numeric(spec$sigma) && spec$sigma == 0

check_spec <- function(spec, method) {
  check_neighbors_method(spec$neighbors, method)
  check_family_method(spec$family, method)
  if (is.numeric(spec$sigma)) check_magnitudes(spec$sigma, "sigma")
  if (interpolates(spec)) check_can_interpolate(effective_method(method, spec$neighbors))
}

# Without noise a repeated row says nothing new, and counting it would shrink the intervals.
interpolated_rows <- function(train, order) {
  first <- row_groups(cbind(train$x, train$h))
  clash <- which(abs(train$response - train$response[first]) > 1e-10 * diff(range(train$response)))
  if (length(clash)) {
    rows <- train$rows[c(first[clash[1L]], clash[1L])]
    sgp_abort(
      "`", train$design$response, "` differs between rows ", rows[1L], " and ", rows[2L], ", whose inputs are equal, ",
      "so `sigma` cannot be 0. Let it be estimated, or average the repeats."
    )
  }
  order[!duplicated(first[order])]
}

# "sd" is "exact" on the active rows. Under a greedy rule, choosing and fitting alternate; likelihoods of different rows
# do not compare, so the round that is kept is the one that predicts a sample of all rows best.
estimate_on_subset <- function(train, plan, order, estimate_on) {
  estimate_active <- function(active) {
    spanning <- spanning_rows(train, active, order)
    if (length(spanning) && !is.null(plan$rows)) {
      sgp_abort(
        "`rows` misses a level or column of `basis`, and under \"sd\" the active rows must set every coefficient. ",
        "Add row(s) ", enumerate(train$rows[spanning], ""), ", or use a smaller `basis`."
      )
    }
    estimate_on(order[order %in% c(active, spanning)])
  }
  # A given row that is a copy stands for its original.
  if (length(plan$rows) && !all(plan$rows %in% order)) {
    equal <- row_groups(row_settings(train))
    plan$rows <- ifelse(plan$rows %in% order, plan$rows, order[match(equal[plan$rows], equal[order])])
  }
  latest <- estimate_active(plan$rows %||% utils::head(order, plan$m))
  if (!isTRUE(plan$select %in% greedy_rules)) return(latest)

  pool <- utils::head(order, selection_size(plan$m))
  control <- latest$problem$control
  best <- list(error = Inf)
  for (round in seq_len(if (has_search(latest$problem)) 2L else 1L)) {
    rows <- training_subset(latest$problem$basis, train, pool)
    chosen <- pool[select_inducing(plan$select, plan$m, latest$model, rows, control)$rows]
    # A rule stops when the kernel is explained, but further rows still average the noise.
    latest <- estimate_active(utils::head(union(chosen, order), plan$m))
    latest$error <- subset_error(latest, training_subset(latest$problem$basis, train, pool))
    if (latest$error < best$error) best <- latest
  }
  best
}

# The rows that `active` needs to set every coefficient that all rows set. Without them a rare level of the basis would
# be predicted as the baseline.
spanning_rows <- function(train, active, order) {
  if (all(train$h == 1)) return(integer())
  h <- conditioned_basis(condition_basis(train$h, train$response, train$design$intercept), train$h)
  if (!ncol(h)) return(integer())
  decomposition <- svd(h[active, , drop = FALSE], nu = 0L, nv = ncol(h))
  unset <- decomposition$v[, seq_len(ncol(h)) > sum(decomposition$d > 1e-8), drop = FALSE]
  if (!ncol(unset)) return(integer())
  order[qr(t(h[order, , drop = FALSE] %*% unset), LAPACK = TRUE)$pivot[seq_len(ncol(unset))]]
}

subset_error <- function(estimate, rows) {
  posterior <- new_posterior(estimate$model, estimate$rows, estimate$arrangement, NULL, NULL, estimate$problem$control)
  on.exit(posterior$close())
  observation <- estimate$problem$observation
  moments <- posterior$predict(new_request(rows$x, basis_of(rows), variance = has_sites(observation)))
  mean(left_out_losses(observation, rows, estimate$model$observed, moments, estimate$problem$control), na.rm = TRUE)
}
