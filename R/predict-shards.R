# Predicting over shards. Each part is read, predicted and handed to the user's function in one process.

# `arguments` are those of predict() that are values, and `weights` is an expression for `env`.
predict_shards <- function(fit, shards, each, arguments, weights, env) {
  if (!is.null(each) && !is.function(each)) {
    sgp_abort("`each` must be a function(prediction, data, part), or NULL, not ", describe(each), ".")
  }
  pool <- new_pool(shards)
  on.exit(close_pool(pool))
  by_own_sums <- function(own) is_low_rank(own$method) && (arguments$method %||% own$method) == own$method
  if (all(vapply(fit_components(fit), by_own_sums, NA))) fit <- without_rows(fit)
  open_pool(pool, shards, fit$control, list(
    fit = fit, each = portable_function(each, shards$cluster), arguments = c(arguments, list(weights = weights)),
    scope = portable_scope(weights, env, shards$cluster), predict_part = predict_part
  ))

  # One part for each worker at a time, so that a death repeats one call of `each` at most.
  results <- stats::setNames(vector("list", length(shards$parts)), names(shards$parts))
  pending <- seq_along(results)
  while (length(pending)) {
    shares <- deal_parts(pool, utils::head(pending, length(pool$workers)))
    replies <- broadcast(pool, "predict", shares = shares)
    for (worker in names(replies)) results[shares[[worker]]] <- replies[[worker]]$value
    pending <- setdiff(pending, unlist(shares[names(replies)]))
  }
  results
}

predict_part <- function(job, id) {
  within_part(job$parts, id, {
    data <- read_part(job, id)
    fit <- job$fit
    fit$control <- job$control
    arguments <- job$arguments
    # An empty part need not have the columns.
    if (!nrow(data)) arguments$weights <- 1
    newdata <- if (nrow(data)) data else fit$design$prototype
    prediction <- do.call(stats::predict, c(list(fit, newdata), arguments), envir = job$scope)
    if (is.null(job$each)) prediction else job$each(prediction, data, job$parts[[id]])
  })
}

check_no_each <- function(each) {
  if (!is.null(each)) sgp_abort("`each` is for `newdata` from sgp_shards(). Drop it, and use the result of predict().")
}
