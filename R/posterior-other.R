# Predicting by another method than the fit's, at its parameters and inducing points, with beta profiled afresh.

posterior_by_other_method <- function(fit, method) {
  control <- fit$control
  if (fit$model$sigma == 0 && method %in% low_rank_methods) abort_cannot_interpolate(method)
  train <- training_design(fit, paste0("Prediction by \"", method, "\""))
  order <- if (fit$method == "sd") shuffled_order(train$x, train$response, control$seed) else fit$order
  if (method == "sd") order <- active_rows(fit)
  basis <- condition_basis(train$h[order, , drop = FALSE], train$response[order], fit$design$intercept)
  rows <- training_subset(basis, train, order)
  n <- length(order)

  iterative <- method == "exact" && method_bytes("exact", n, 0, 0, 0, FALSE) > control$max_memory
  model <- with_method(fit$model, if (iterative) "vecchia" else method, other_inducing(fit, method, rows))
  k <- fit$neighbors$fit %||% fitting_neighbors
  if (iterative) model <- affordable_preconditioner(model, n, k, control)
  check_method_memory(model$method, n, inducing_count(model), k, ncol(train$h), FALSE, control)
  if (model$method == "vecchia") {
    rows$neighbors <- fit$neighbors$sets %||% earlier_neighbors(model, rows$x, min(k, n - 1L), control)
  }
  if (iterative) return(c(iterative_posterior(model, rows, control), list(basis = basis)))
  c(firm_posterior(model, rows, prediction_neighbors(k), control), list(basis = basis))
}

firm_posterior <- function(model, rows, k, control) {
  # An exact posterior makes its own sums, and they are most of its cost.
  if (is_exact(model)) {
    posterior <- tryCatch(new_posterior(model, NULL, rows, k, control), sgp_singular_error = function(e) NULL)
    if (!is.null(posterior)) return(posterior)
  }
  source <- local_source(rows, model, control, cache = 0)
  on.exit(source$close())
  firm <- evaluate_firmly(source, model, FALSE, thread_count(control))
  source$close()
  new_posterior(firm$model, firm$evaluation$sums, rows, k, control)
}

active_rows <- function(fit) {
  fit$inducing$rows %||% sgp_abort(
    "Prediction by \"sd\" needs inducing points that are rows of the data, and this fit's are not. ",
    "Fit with sgp_inducing(rows = ) or a rule such as select = \"random\"."
  )
}

# A fit that had no use for inducing points gets them now if the method does.
other_inducing <- function(fit, method, rows) {
  plan <- fit$inducing
  if (!is.null(plan$points)) return(plan$points[distinct_rows(plan$points), , drop = FALSE])
  if (!method %in% low_rank_methods) return(NULL)
  m <- min(if (isTRUE(plan$m > 0L)) plan$m else 256L, nrow(rows$x))
  select_inducing(plan$select, m, fit$model, rows, fit$control)$points
}
