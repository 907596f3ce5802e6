# From checked arguments and rows in memory to a fit.

fit_rows <- function(train, request) {
  request <- settle_request(request, nrow(train$x))
  plan <- plan_points(request, train)
  train$response <- train$y - train$offset
  order <- shuffled_order(train$x, train$response, request$control$seed)
  if (identical(unname(request$sigma), 0)) order <- interpolated_rows(train, order, request$method)
  fit_with <- if (request$method == "sd") fit_subset else fit_ordered
  fitted <- fit_with(train, request, plan, order)
  fit <- new_fit(train, request, fitted$problem, fitted$state, fitted$order)
  warn_if_unfinished(fit, fitted$state)
  with_exact_mean(fit)
}

settle_request <- function(request, n) {
  request$automatic <- request$method == "auto"
  if (request$automatic) request$method <- choose_method(n, request$inducing, request$neighbors, request$control)
  method <- request$method
  check_neighbors_method(request$neighbors, method)
  request$sized_by_default <- is.null(request$neighbors) && !is_specified(request$inducing)
  if (method == "vecchia") request$neighbors <- request$neighbors %||% fitting_neighbors
  if (identical(request$neighbors, 0L)) method <- "fic"
  if (identical(unname(request$sigma), 0) && method %in% low_rank_methods) abort_cannot_interpolate(method)
  request
}

abort_cannot_interpolate <- function(method) {
  sgp_abort(
    "Method \"", method, "\" cannot interpolate, so `sigma` must be above 0. ",
    "Use method = \"exact\" or \"vecchia\", or let `sigma` be estimated."
  )
}

# Without noise a repeated row says nothing new, and counting it would shrink the intervals.
interpolated_rows <- function(train, order, method) {
  first <- row_groups(cbind(train$x, train$h))
  clash <- which(abs(train$response - train$response[first]) > 1e-10 * diff(range(train$response)))
  if (length(clash)) {
    rows <- train$rows[c(first[clash[1L]], clash[1L])]
    sgp_abort(
      "With `sigma = 0` equal inputs must have equal responses, but rows ", rows[1L], " and ", rows[2L],
      " differ only in `", train$design$response, "`. Let `sigma` be estimated, or average the repeats."
    )
  }
  if (method == "sd") order else order[!duplicated(first[order])]
}

# `order` lists the rows to fit, shuffled.
fit_ordered <- function(train, request, plan, order, method = request$method) {
  problem <- new_problem(train, request, plan, order, method)
  list(problem = problem, state = search_restartably(problem, request, train$design), order = order)
}

new_problem <- function(train, request, plan, order, method, center = colMeans(train$x)) {
  columns <- train$design$columns
  kernel <- bind_kernel(request$kernel, columns, center)
  table <- append_rows(kernel$table, c(parameter_rows(request$sigma, "sigma"), name = "sigma", leaf = NA_integer_))
  m <- if (method == "exact") 0L else plan$m %||% 0L
  k <- request$neighbors %||% 0L
  check_method_memory(method, length(order), m, k, ncol(train$h), !all(table$fixed), request$control)

  h <- train$h[order, , drop = FALSE]
  y <- train$response[order]
  basis <- settle_basis(h, y, train$design$intercept)
  rows <- conditioned_rows(basis, train$x[order, , drop = FALSE], h, y, train$weights[order])
  if (length(order) <= length(basis$kept) && !all(table$fixed)) {
    sgp_abort(
      "Estimating parameters needs more rows than `basis` has columns, but there are ", length(order), " rows for ",
      length(basis$kept), " columns. Use more rows or a smaller `basis`, or fix every parameter."
    )
  }
  scale <- response_spread(response_of(rows), y)
  list(
    layout = kernel$layout, table = scale_parameters(table, kernel$layout, rows, columns$categorical, scale, method),
    scalable = kernel$scalable, rows = rows, n = length(order), basis = basis, method = method, inducing = plan,
    categorical = columns$categorical, spread = input_spread(rows$x, columns$categorical),
    neighbors = request$neighbors, reml = request$reml, control = request$control
  )
}

# condition_basis(), with the `aliases` that give each column that it left out from those that it kept.
settle_basis <- function(h, y, intercept) {
  basis <- condition_basis(h, y, intercept)
  aliased <- setdiff(seq_len(ncol(h)), basis$kept)
  if (length(aliased)) {
    basis$aliases <- qr.coef(qr(conditioned_basis(basis, h)), centered_basis(h, basis$shift)[, aliased, drop = FALSE])
  }
  basis
}

training_subset <- function(basis, train, which) {
  conditioned_rows(
    basis, train$x[which, , drop = FALSE], train$h[which, , drop = FALSE], train$response[which], train$weights[which]
  )
}
