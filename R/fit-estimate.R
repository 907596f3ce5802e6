# Setting up the search of R/search.R, and finishing what it finds.

# `order` lists the rows of `train` to fit, shuffled.
training_problem <- function(train, spec, method, plan, order, center = NULL) {
  design <- train$design
  x <- train$x[order, , drop = FALSE]
  m <- if (is_exact(method)) 0L else plan$m %||% 0L
  neighbors <- if (uses_neighbors(method)) spec$neighbors %||% default_neighbors
  check_fit_memory(method, x, m, neighbors, ncol(train$h), FALSE, spec$control)

  basis <- condition_basis(train$h[order, , drop = FALSE], train$response[order], design$intercept)
  rows <- training_subset(basis, train, order, x)
  scales <- observation_scales(train$observation, rows, train$response[order])
  data <- kernel_data(design, x, method)
  spread <- data$spread
  problem <- new_problem(train$observation, with_threads(spec$control), spec$reml,
    rows = rows, order = order, n = length(order), basis = basis, method = method, inducing = plan,
    neighbors = neighbors, spread = spread, columns = design$columns, categorical = design$columns$categorical,
    is_time = column_units(design) %in% c("days", "seconds"),
    extends = is.null(spec$kernel) && any(design$columns$is_input),
    has_few_levels = rests_on_few_levels(design, train$x, train$h),
    bind = kernel_binder(
      data, center %||% input_center(x, spread), scales[["signal"]],
      observation_parameters(train$observation, rows, scales, method), spec$prior
    )
  )
  problem <- problem$bind(problem, spec$kernel %||% default_kernel(rows, design$columns, spread))
  if (problem$extends && "pooled" %in% leaf_parts(problem)) problem$extensions <- "inputs"
  problem$reml <- spec$reml || integrates_beta(train$observation, spec$prior) && has_search(problem)
  if (!all(problem$parameters$fixed)) {
    check_fit_memory(method, x, m, neighbors, ncol(train$h), TRUE, spec$control)
    check_enough_rows(problem$n, length(basis$kept))
  }
  problem
}

# A function that gives a problem another kernel.
kernel_binder <- function(data, center, scale, observed, prior) {
  force(list(data, center, scale, observed, prior))
  function(problem, kernel) {
    bound <- bind_kernel(kernel, data, center, scale)
    parameters <- bind_parameters(with_signal_prior(bound, problem$observation), observed)
    if (is.null(problem$parameters)) check_parameter_memory(parameters, problem$control)
    with_parameters(replace(problem, "kernel", list(kernel)), parameters, bound$layout, prior, bound$scalable)
  }
}

# The prior, the curvature and the chain hold about this many matrices with a row and a column for each parameter.
parameter_matrices <- 16

check_parameter_memory <- function(parameters, control) {
  kinds <- parameters$kind[!parameters$fixed]
  check_memory(
    8 * parameter_matrices * length(kinds)^2, control, paste("Estimating", format_count(length(kinds)), "parameters"),
    paste0("Most are from `", names(which.max(table(kinds))), "`: drop that or use fewer inputs")
  )
}

# The means, unless a wild value has dragged one so far that centring would lose the other values' digits.
input_center <- function(x, spread) {
  center <- colMeans(x)
  typical <- apply(x[seq_len(min(nrow(x), 5L)), , drop = FALSE], 2L, stats::quantile, 0.5, type = 1L, names = FALSE)
  ifelse(abs(center - typical) > 1e4 * spread, typical, center)
}

check_enough_rows <- function(n, p) {
  if (n <= p) {
    sgp_abort(
      "`data` has ", n, if (n == 1L) " row" else " rows", " to fit, but estimating parameters needs more than the ", p,
      " that `basis` takes. Use more rows or a smaller `basis`, or fix every parameter."
    )
  }
}

# The estimate: the `problem` as the search left it; the most probable `model` with its `evaluation` on all `rows`; the
# `draws` to average over, each a model and its evaluation; and the `arrangement`, `inducing_rows` and `convergence`.
estimate_parameters <- function(problem, spec, design) {
  with_monitor(problem, replace(spec, "method", problem$method), design, function(problem) {
    search <- search_parameters(problem)
    problem <- search$problem
    stage <- search$stage
    on.exit(stage$likelihood$close())
    on.exit(forget_factored(), add = TRUE)
    best <- search$candidates[[1L]]
    if (!isTRUE(best$status != "abandoned")) best <- optimize_candidate(problem, stage, best)
    moves <- problem$inducing$optimize && !is.null(stage$inducing) && iteration_limit(problem) > 0L
    if (moves && is.finite(best$value)) best <- optimize_inducing(problem, stage, best)
    if (moves) search$candidates <- list(best)

    is_final <- !is.null(best$evaluation) && !has_sites(problem$observation)
    final <- if (is_final) list(model = best$model, value = best$evaluation)
    final <- final %||% least_jitter(best$model, stage$likelihood$settle)
    rows <- if (is.null(problem$open_all)) problem$inference$rows(final$model)
    models <- if (spec$prior == "weak") plausible_models(problem, stage, c(list(best), search$candidates[-1L]))
    likelihood <- stage$likelihood
    reml <- problem$reml
    # Sites differ a little under the restricted likelihood, and the fit keeps those of the one that it reports.
    if (reml != spec$reml && has_sites(problem$observation) && !is.null(rows)) {
      reml <- spec$reml
      inference <- new_inference(problem$observation, rows, reml, problem$control)
      likelihood <- inference$likelihood(stage$arrangement, 0, stage$tolerance)
      on.exit(likelihood$close(), add = TRUE)
      final <- least_jitter(final$model, likelihood$settle)
      rows <- inference$rows(final$model)
    }
    draws <- lapply(lapply(models, replace, "nugget", final$model$nugget), least_jitter, likelihood$evaluate)
    list(
      problem = problem, model = final$model,
      evaluation = convert_reml(final$value, final$model, reml, spec$reml, problem$control),
      draws = draws, rows = rows, order = problem$order,
      arrangement = stage$arrangement, inducing_rows = if (!moves) stage$inducing_rows,
      convergence = convergence_record(problem, best), pilot = search$pilot
    )
  })
}

# With less noise than this share of the response's spread, rounding error can hide the last of the climb.
negligible_noise <- 2e-3

convergence_record <- function(problem, best) {
  table <- problem$parameters
  noise <- which(table$role == "sigma")
  sigma <- model_values(best$model)[noise]
  list(
    status = best$status, converged = best$status %in% c("converged", "fixed"), iterations = best$steps %||% 0L,
    expected_gain = best$expected, is_noise_free = isTRUE(sigma <= negligible_noise * table$unit[noise]),
    sigma_at_floor = isTRUE(!table$fixed[noise] & !table$bounded[noise] & sigma <= table$lower[noise] * 1.01)
  )
}
