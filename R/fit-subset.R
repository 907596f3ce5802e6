# "sd" is "exact" on the active rows. Under a greedy rule, choosing and fitting alternate; likelihoods of different rows
# do not compare, so the round that is kept is the one that predicts a sample of all rows best.
fit_subset <- function(train, request, plan, order) {
  fit_on <- function(active) {
    spanning <- spanning_rows(train, active, order)
    if (length(spanning) && !is.null(plan$rows)) {
      sgp_abort(
        "Under \"sd\" the active rows must set every coefficient of `basis`, but `rows` misses a level or column. ",
        "Add row(s) ", enumerate(train$rows[spanning], ""), ", or use a smaller `basis`."
      )
    }
    active <- c(active, spanning)
    fitted <- fit_ordered(train, request, plan, order[order %in% active], "exact")
    fitted$state$model <- with_method(fitted$state$model, "sd")
    fitted
  }
  best <- fit_on(plan$rows %||% utils::head(order, plan$m))
  if (!isTRUE(plan$select %in% greedy_rules)) return(best)

  pool <- utils::head(order, selection_size(plan$m))
  latest <- best
  best <- list(error = Inf)
  for (round in seq_len(if (all(latest$problem$table$fixed)) 1L else 2L)) {
    rows <- training_subset(latest$problem$basis, train, pool)
    chosen <- pool[select_inducing(plan$select, plan$m, latest$state$model, rows, request$control)$rows]
    # A rule stops when the kernel is explained, but further rows still average the noise.
    latest <- fit_on(utils::head(union(chosen, order), plan$m))
    latest$error <- subset_error(latest, training_subset(latest$problem$basis, train, pool), request$control)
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

subset_error <- function(fitted, rows, control) {
  posterior <- new_posterior(fitted$state$model, NULL, fitted$problem$rows, NULL, control)
  on.exit(posterior$close())
  predicted <- posterior$predict(new_request(rows$x, rows$r[, -ncol(rows$r), drop = FALSE]))$mean
  mean((response_of(rows) - predicted)^2)
}
