# Knots are made for the length scale that the search has found, and hide any much shorter one from it. Such a scale
# shows as like residuals in neighbouring rows, and the search then starts again from there.

# The residuals of this many rows are summed in runs of these sizes, and this many standard errors is too much.
hidden_settings <- list(rows = 10000L, runs = c(2L, 8L, 32L, 128L), significant = 5)

# The search from the `hidden` scales, if there are any and it does better.
search_hidden_scales <- function(search, hidden = hidden_scales(search)) {
  if (!length(hidden)) return(search)
  problem <- search$problem
  best <- search$candidates[[1L]]
  search$stage$likelihood$close()
  start <- list(model = with_scales(problem, best$model, hidden))
  shorter <- run_stage(problem, replace(search$stage$plan, "starts", FALSE), list(start))
  if (shorter$candidates[[1L]]$value < enter_stage(best, problem, shorter$stage)$value) return(shorter)
  shorter$stage$likelihood$close()
  search
}

# The model with each of the `hidden` curves at its scale, and with half of the noise's variance given to them.
with_scales <- function(problem, model, hidden) {
  table <- problem$parameters
  values <- model_values(model)
  for (curve in hidden) {
    leaves <- model$layout$terms[[curve$form$term]]
    own <- table$leaf %in% leaves & !table$fixed
    shrink <- curve$scale / input_lengthscales(model, problem$spread, leaves)[curve$form$inputs]
    values <- values * ifelse(own & table$kind == "lengthscale" & table$power == 0, min(shrink, 1), 1)
    values[own & table$power != 0] <- (table$unit * sqrt(0.5)^table$power)[own & table$power != 0]
  }
  with_values(model, admissible(values * ifelse(table$role == "sigma" & !table$fixed, sqrt(0.5), 1), table))
}

# For each curve whose residuals run together, its `form` and the `scale` over which they do.
hidden_scales <- function(search) {
  model <- search$candidates[[1L]]$model
  curves <- Filter(function(form) form$type == "knots", model$forms)
  if (!length(curves) || !is.finite(search$candidates[[1L]]$value)) return(NULL)
  residuals_along <- if (is_additive(model$method)) additive_residuals(search) else stage_residuals(search)
  Filter(length, lapply(curves, function(form) {
    runs <- do.call(rbind, lapply(residuals_along(form$inputs), residual_runs, form))
    worst <- which.max(runs[, "excess"])
    if (isTRUE(runs[worst, "excess"] > hidden_settings$significant)) list(form = form, scale = runs[worst, "span"])
  }))
}

# The rows' inputs `x`, and their leave-one-out residuals `z` in standard errors. With `sums` NULL it makes them.
standard_residuals <- function(model, rows, arrangement, sums, control) {
  engine <- new_engine(rows, arrangement, control, cache = 0)
  on.exit(engine$close())
  left_out <- engine$left_out(model, sums %||% engine$sums(model) %||% abort_singular())
  z <- left_out$residual / sqrt(left_out$variance + left_out$noise)
  list(x = rows$x, z = replace(z, !is_counted_row(arrangement), NA))
}

# Both of these give a function of an input, which gives a list of standard_residuals() to look along it.
stage_residuals <- function(search) {
  stage <- search$stage
  model <- search$candidates[[1L]]$model
  residuals <- standard_residuals(model, stage$rows, stage$arrangement, NULL, search$problem$control)
  function(input) list(residuals)
}

# Of many rows, a random sample shows the longer scales, and a window of adjacent rows the shortest.
additive_residuals <- function(search) {
  problem <- search$problem
  model <- search$candidates[[1L]]$model
  if (!isTRUE(search$stage$plan$final)) return(stage_residuals(search))
  sums <- search$stage$likelihood$evaluate(model)$sums
  rows <- problem$inference$rows(model)[c("x", "r", "weights")]
  residuals_of <- function(which) standard_residuals(model, subset_of(rows, which), NULL, sums, problem$control)
  count <- min(hidden_settings$rows, problem$n)
  sample <- residuals_of(seq_len(count))
  function(input) {
    if (count > problem$n / 2) return(list(sample))
    ends <- stats::quantile(sample$x[, input], 0.5 + c(-0.5, 0.5) * count / problem$n, names = FALSE)
    at <- rows$x[, input]
    list(sample, residuals_of(utils::head(which(at >= ends[1L] & at <= ends[2L]), 2L * count)))
  }
}

# For each size of runs along the curve, their mean `span`, and the `excess` of the products of residuals within them
# in its standard errors.
residual_runs <- function(residuals, form) {
  x <- residuals$x
  at <- if (form$period > 0) x[, form$inputs] %% form$period else x[, form$inputs]
  z <- residuals$z * if (length(form$multiplier)) x[, form$multiplier] else 1
  order <- order(if (length(form$factor)) x[, form$factor] else 0 * at, at)
  order <- order[is.finite(z[order])]
  t(vapply(hidden_settings$runs, function(size) {
    rows <- matrix(order[seq_len(length(order) %/% size * size)], size)
    runs <- matrix(z[rows], size)
    squares <- colSums(runs^2)
    excess <- sum(colSums(runs)^2 - squares) / sqrt(2 * sum(squares^2 - colSums(runs^4)))
    c(span = mean(pmax(at[rows[size, ]] - at[rows[1L, ]], 0)), excess = excess)
  }, c(span = 0, excess = 0)))
}
