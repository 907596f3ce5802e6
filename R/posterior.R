# A posterior is what predicts, at any parameters. It is a list of its `model`, its `likelihood`, the `bytes` that it
# holds, and the functions
#   predict(request)                  the `mean`, and as asked the `variance` and `covariance`
#   draw(request, nsim)               latent values, with a column for each draw
#   average(request, weights, group)  the `mean` and `variance` of each group's weighted sum
#   leave_one_out(groups, count)      each row's `residual`, its `variance` and its `hat` value; with a `count`, those
#                                     of at least so many leading rows
#   close()                           gives its memory back

# With `sums` NULL it makes them. A low-rank method that has its sums needs `rows` only to leave them out.
new_posterior <- function(model, rows, arrangement, sums, k, control, exact_mean = NULL) {
  if (isTRUE(exact_mean$is_factored)) return(factored_posterior(model, rows, arrangement, sums, k, control))
  state <- posterior_state(model, rows, arrangement, sums, k, control, exact_mean)
  n <- NROW(state$cells$x)
  width <- inducing_count(model) + 3 * NCOL(rows$x) + 2 * NCOL(rows$r) + if (is_exact(model$method)) n else 0
  from_sums <- 2 * length(state$sums$s) + 3 * length(state$sums$cross) + 8 * length(state$sums$sparse$value)
  list(
    model = model, likelihood = core_posterior_likelihood(state$pointer), bytes = 8 * (from_sums + n * width),
    predict = function(request) posterior_moments(state, request),
    draw = function(request, nsim) posterior_draws(state, request, nsim),
    average = function(request, weights, group) posterior_sums(state, request, weights, group),
    leave_one_out = function(groups = NULL, count = Inf) {
      if (is.null(groups)) leave_rows_out(state, count) else leave_groups_out(state, groups)
    },
    close = function() close_state(state)
  )
}

# The exact posterior on the cells of a "vecchia" fit. Neighbours predict only when a request names their number.
factored_posterior <- function(model, rows, arrangement, sums, k, control) {
  exact <- new_posterior(with_method(model, "exact"), rows, arrangement[c("cell", "blur")], NULL, k, control)
  predict <- function(request) {
    if (is.null(request$k)) return(exact$predict(request))
    by_neighbors <- new_posterior(model, rows, arrangement, sums, k, control)
    on.exit(by_neighbors$close())
    by_neighbors$predict(request)
  }
  replace(exact, c("model", "predict"), list(model, predict))
}
