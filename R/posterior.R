# A posterior is what predicts, at any parameters. It is a list of its `model`, its `likelihood`, the `bytes` that it
# holds, and the functions
#   predict(request)                  the `mean`, and as asked the `variance` and `covariance`
#   draw(request, nsim)               latent values, with a column for each draw
#   average(request, weights, group)  the `mean` and `variance` of each group's weighted sum
#   leave_one_out(groups)             each row's `residual`, its `variance` and its `hat` value
#   close()                           gives its memory back

# What to predict at rows x with conditioned basis h. `terms` picks terms of the kernel, and `direction` asks for the
# slope along it. Under "vecchia", `neighbors` sets their number, and each point takes those of its row of `anchors`.
# `normals` are for draws; see src/model/posterior.h.
new_request <- function(x, h, variance = FALSE, joint = FALSE, with_trend = TRUE, terms = NULL, direction = NULL,
                        neighbors = NULL, anchors = NULL, normals = NULL) {
  list(
    x = x, h = h, variance = variance || joint, joint = joint, with_trend = with_trend, terms = terms,
    direction = direction, k = neighbors, anchors = anchors, normals = normals
  )
}

request_at <- function(request, which) {
  by_point <- c("x", "h", "direction", "anchors")
  replace(request, by_point, subset_of(request[by_point], which))
}

# A new point has no later rows to make up for what its neighbours miss, so it takes more of them than the fit's k.
prediction_neighbors <- function(k) max(k, min(5L * k, 150L))

# With `sums` NULL it makes them. A low-rank method that has its sums needs `rows` only to leave them out.
new_posterior <- function(model, rows, arrangement, sums, k, control, exact_mean = NULL) {
  if (isTRUE(exact_mean$is_factored)) return(factored_posterior(model, rows, arrangement, sums, k, control))
  state <- c(posterior_state(model, rows, arrangement, sums, k, control), list(exact_mean = exact_mean))
  n <- NROW(state$cells$x)
  width <- inducing_count(model) + 3 * NCOL(rows$x) + 2 * NCOL(rows$r) + if (is_exact(model$method)) n else 0
  list(
    model = model, likelihood = core_posterior_likelihood(state$pointer),
    bytes = 8 * (2 * length(state$sums$s) + n * width),
    predict = function(request) posterior_moments(state, request),
    draw = function(request, nsim) posterior_draws(state, request, nsim),
    average = function(request, weights, group) posterior_sums(state, request, weights, group),
    leave_one_out = function(groups = NULL) {
      if (is.null(groups)) leave_rows_out(state) else leave_groups_out(state, groups)
    },
    close = function() core_release_posterior(state$pointer)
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

# What a posterior's functions work on: its arguments, the pooled `cells`, the `carried` terms and the core's `pointer`.
posterior_state <- function(model, rows, arrangement, sums, k, control) {
  sums <- sums %||% if (!is_exact(model$method)) rows_sums(model, rows, arrangement, control)
  cells <- if (!is_low_rank(model$method)) pool_rows(rows, arrangement)
  carried <- if (uses_neighbors(model$method)) arranged_carried(model, cells$x, arrangement)
  for_core <- if (uses_neighbors(model$method)) with_carried(with_factors(model, cells$x), carried) else model
  list(
    model = model, rows = rows, arrangement = arrangement, sums = sums, k = k %||% default_neighbors, control = control,
    cells = cells, carried = carried,
    pointer = core_posterior(for_core, sums, with_carried_points(cells, carried), control) %||% abort_singular()
  )
}

rows_sums <- function(model, rows, arrangement, control) {
  engine <- new_engine(rows, arrangement, control, cache = 0)
  on.exit(engine$close())
  engine$sums(model) %||% abort_singular()
}

# Asking for a number of neighbours asks for just what they give.
exact_mean_for <- function(state, request) if (is.null(request$k)) state$exact_mean

neighbors_for <- function(state, request = NULL) {
  # The trend alone has nothing to learn from them.
  if (!is.null(request$terms) && !length(request$terms)) return(0L)
  request$k %||% if (is.null(state$exact_mean$sharpness)) prediction_neighbors(state$k) else sharpened_neighbors
}

# Besides the moments, the core's `omega` and `draws`, and the `shrink` by which the core's deviations are multiplied.
posterior_moments <- function(state, request) {
  exact_mean <- exact_mean_for(state, request)
  moments <- if (is.null(exact_mean) || request$variance) {
    k <- neighbors_for(state, request)
    core_predict(state$pointer, request, k, state$model, state$control) %||% abort_singular()
  }
  moments$shrink <- 1
  if (is.null(exact_mean)) return(moments)
  from_kernel <- core_kernel_times(state$model, state$cells$x, exact_mean$weights, request, state$control)
  moments$mean <- drop(from_kernel + request$h %*% exact_mean$beta)
  if (request$variance && !is.null(exact_mean$sharpness)) sharpen_moments(moments, exact_mean$sharpness) else moments
}
