# What the functions of a posterior share: a request, the state that answers it, and the moments that it gives.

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

# What a posterior's functions work on: its arguments, the pooled `cells` and the core's `pointer`.
posterior_state <- function(model, rows, arrangement, sums, k, control, exact_mean = NULL) {
  sums <- sums %||% if (!is_exact(model$method)) rows_sums(model, rows, arrangement, control)
  cells <- if (!is_low_rank(model$method)) pool_rows(rows, arrangement, threads = thread_count(control))
  for_core <- if (uses_neighbors(model$method)) with_factors(model, cells$x) else model
  list(
    model = model, rows = rows, arrangement = arrangement, sums = sums, k = k %||% default_neighbors, control = control,
    cells = cells, exact_mean = exact_mean,
    pointer = core_posterior(for_core, sums, cells, control) %||% abort_singular()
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

# Beside an exact mean, variances come from this many neighbours and are then sharpened; see R/posterior-exact-mean.R.
sharpened_neighbors <- 48L

sharpened <- function(omega, unconditioned, sharpness) omega * pmin(omega / pmax(unconditioned, 1e-300), 1)^sharpness

sharpen_moments <- function(moments, sharpness) {
  variance <- moments$variance - moments$omega + sharpened(moments$omega, moments$unconditioned, sharpness)
  # A rough process has slopes of infinite variance.
  moments$shrink <- ifelse(is.finite(variance) & variance > 0, sqrt(variance / moments$variance), 1)
  moments$variance <- moments$variance * moments$shrink^2
  if (length(moments$covariance)) moments$covariance <- moments$covariance * tcrossprod(moments$shrink)
  moments
}

cells_left_out <- function(state, cells, k) {
  core_posterior_left_out(state$pointer, cells, k, state$model, state$control) %||% abort_singular()
}

close_state <- function(state) core_release_posterior(state$pointer)
