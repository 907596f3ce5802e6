# An engine is the compiled core on some rows with Gaussian noise. It is a list of functions:
#   sums(model)                           the rows' sums, or NULL if a covariance does not factorise
#   gradient(model, sums, reml, by_row)   the rows' share of the gradient; `by_row` adds `rows`, that in each log noise
#   cavities(model, sums)                 the `mean` and `variance` of each row's latent value given all other rows
#   left_out(model, sums)                 the same in more detail; see profile_left_out()
#   solve(model, sums, x)                 under "vecchia", Cov(y)^-1 x for the cells
#   set_rows(rows)                        new [H y] and weights, at the same inputs
#   close()                               gives back its memory, which it takes again if it is used after that
# Sums and gradients are lists of numbers that add over any split of the rows.

new_engine <- function(rows, arrangement, control, cache = spare_cache(control)) {
  force(list(control, cache))
  held <- hold_cells(pool_rows(rows, arrangement, threads = thread_count(control)), arrangement, control, cache)
  gradient <- function(model, sums, reml, by_row = FALSE) {
    share <- core_row_gradient(fitting_engine(held, model), model, sums, reml, by_row, control)
    if (is.null(share) || !by_row) return(share)
    share$rows <- row_noise_gradient(share$rows, rows, held$cells, arrangement, reml, model$sigma)
    share
  }
  left_out <- function(model, sums) {
    of_cells <- core_left_out(left_out_engine(held, model), model, sums, control) %||% abort_singular()
    fitted_by <- list(blocks = arrangement$blocks %||% held[["blocks"]])
    if (uses_neighbors(model$method)) of_cells <- steady_left_out(of_cells, model, held$cells, fitted_by, sums, control)
    profile_left_out(of_cells, rows, held$cells, arrangement, model)
  }
  list(
    sums = function(model) core_sums(fitting_engine(held, model), model, control),
    gradient = gradient, left_out = left_out, close = function() release_engines(held),
    set_rows = function(new_rows) {
      release_engines(held)
      rows <<- new_rows
      held$cells <- pool_rows(rows, arrangement, held$cells$x, thread_count(control))
    },
    cavities = function(model, sums) {
      of_rows <- left_out(model, sums)
      as_cavity <- function(own) list(mean = response_of(rows) - own$residual, variance = own$variance)
      c(as_cavity(of_rows), list(given_beta = as_cavity(of_rows$given_beta)))
    },
    solve = function(model, sums, x) core_approximate_solve(fitting_engine(held, model), model, sums, x, control)
  )
}

# What an engine holds: its `cells`, and the core's `engines` on them, which are made when they are needed.
hold_cells <- function(cells, arrangement, control, cache) {
  list2env(list(cells = cells, arrangement = arrangement, control = control, cache = cache, engines = list()))
}

release_engines <- function(held) {
  for (engine in held$engines) core_release_engine(engine)
  held$engines <- list()
}

# `blocks` is evaluated only for a new engine.
held_engine <- function(held, name, model, blocks) {
  name <- paste(name, model$method)
  if (is.null(held$engines[[name]])) {
    held$engines[[name]] <- core_engine(held$cells, if (uses_neighbors(model$method)) blocks, model, held$cache)
  }
  held$engines[[name]]
}

# The search may try a kernel that needs neighbours on rows that were arranged for one that did not.
held_blocks <- function(held, model, name, ...) {
  k <- held$arrangement$k %||% default_neighbors
  held[[name]] <- held[[name]] %||% find_blocks(without_carried(model), held$cells, k, held$control, ...)
  held[[name]]
}

fitting_engine <- function(held, model) {
  held_engine(held, "fitting", model, held$arrangement$blocks %||% held_blocks(held, model, "blocks"))
}

# A block's neighbours in the likelihood are earlier rows only. To leave rows out, it gets the nearest of all.
left_out_engine <- function(held, model) {
  if (!uses_neighbors(model$method)) return(fitting_engine(held, model))
  held_engine(held, "surrounding", model, held_blocks(held, model, "surrounding", surrounds = TRUE))
}

# The negative log likelihood as `value`, with the `sums`, `quadratic`, `beta` and `beta_root`; or NULL.
evaluate_sums <- function(sums, model, reml, control) {
  likelihood <- if (!is.null(sums)) core_likelihood(sums, model, reml, control)
  if (!is.null(likelihood) && is.finite(likelihood$value)) c(likelihood, list(sums = sums))
}

evaluate_model <- function(engine, model, reml, control) evaluate_sums(engine$sums(model), model, reml, control)

# From the share of all rows, the gradient in the `kernel`'s parameters, in log `sigma`, in the `inducing` inputs and by
# `rows`; or NULL.
complete_gradient <- function(from_rows, model, sums, reml, control) {
  whole <- if (!is.null(from_rows)) core_complete_gradient(model, sums, from_rows, reml, control)
  if (!is.null(whole)) c(whole, list(rows = from_rows$rows))
}

jitter_ladder <- 10^c(-14, -12, -10, -8, -6)

# The `model` with the least added jitter at which `attempt(model)` gives a `value` other than NULL.
least_jitter <- function(model, attempt) {
  for (added in c(0, jitter_ladder)) {
    model$jitter <- max(model$jitter, added)
    if (!is_low_rank(model$method)) model$nugget <- max(model$nugget, added)
    value <- attempt(model)
    if (!is.null(value)) return(list(model = model, value = value))
  }
  abort_singular()
}

evaluate_with_jitter <- function(engine, model, reml, control) {
  jittered <- least_jitter(model, function(model) evaluate_model(engine, model, reml, control))
  list(model = jittered$model, evaluation = jittered$value)
}

# The mean `prior` variance at some of the rows x, and the mean of what the inducing points leave `unexplained`.
unexplained_variance <- function(model, x, control) {
  variances <- core_unexplained(model, x[seq_len(min(nrow(x), 5000L)), , drop = FALSE], control) %||% abort_singular()
  c(prior = mean(variances[, 1L]), unexplained = mean(variances[, 2L]))
}
