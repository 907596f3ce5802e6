# In many dimensions no few hundred neighbours stand in for all rows, yet the exact model's mean costs only a dozen or
# two passes over the kernel: conjugate gradients on C a = [H y], with kernel blocks made on the fly, and a finer
# "vecchia" approximation as the preconditioner.
#
# On a few thousand cells the exact factor is cheaper still, and gives exact variances too. Beyond, those would take a
# solve for each point. So they come from a few neighbours, and are then sharpened: if
# those leave a share t of the residual's variance, all rows leave t^(1 + sharpness). The sharpness is fitted to the
# exact precisions P_ii at some rows. For a probe z with random signs there, z' C^-1 z is about sum(z^2 P_ii), and its
# solve shares the passes.

most_factored_cells <- 4000L
probed_cells <- 256L

# What predicts from a model: its "low rank" part alone, "neighbors", the "dense" factor of the exact model, or that
# model's mean by "iterative" solves.
choose_predictor <- function(model, rows, arrangement, sums, k, control) {
  if (!uses_neighbors(model$method)) return(if (is_exact(model$method)) "dense" else "low rank")
  n <- arranged_count(arrangement, rows)
  factors <- n <= most_factored_cells && 16 * n^2 <= control$max_memory
  # The share of a prediction's variance that more neighbours must remove, for the solve to be worth its time. Few
  # neighbours make a cheap fit, beside which it costs more.
  price <- (if (factors) 0.02 else 0.08 + n * (20 + ncol(rows$r)) / 4e6) * max(default_neighbors / k, 1)^2
  if (inducing_count(model) == 0L || n <= prediction_neighbors(k) || price > 0.6) return("neighbors")
  state <- posterior_state(model, rows, arrangement, sums, k, control)
  on.exit(close_state(state))
  variance <- function(k) cells_left_out(state, seq_len(min(n, probed_cells / 4L)), k)$variance
  gain <- 1 - mean(variance(prediction_neighbors(k)) / variance(sharpened_neighbors))
  if (gain < price) "neighbors" else if (factors) "dense" else "iterative"
}

# Under "vecchia", what the `predictor` needs beyond the neighbours. For "iterative" that is the `weights` a on the
# cells, `beta`, `beta_root`, the `quadratic`, the `probe` and the `sharpness`; for "dense", the coefficients and that
# it `is_factored`. NULL if it needs nothing, or if the solve fails.
solve_exact_mean <- function(predictor, model, rows, arrangement, sums, k, control) {
  if (!uses_neighbors(model$method) || predictor == "neighbors") return(NULL)
  if (predictor == "dense") return(factored_mean(model, rows, arrangement, control))
  state <- posterior_state(model, rows, arrangement, sums, k, control)
  on.exit(close_state(state))
  iterated_mean(state)
}

factored_mean <- function(model, rows, arrangement, control) {
  engine <- new_engine(rows, arrangement[c("cell", "blur")], control)
  on.exit(engine$close())
  exact <- evaluate_model(engine, with_method(model, "exact"), FALSE, control)
  if (!is.null(exact)) c(exact[c("beta", "beta_root", "quadratic")], is_factored = TRUE)
}

iterated_mean <- function(state) {
  # The first cells left out, by the neighbours that are to be sharpened.
  few <- cells_left_out(state, seq_len(min(nrow(state$cells$x), probed_cells)), sharpened_neighbors)
  probed <- seq_along(few$variance)
  z <- sqrt(few$variance + few$spread) * seeded_signs(length(probed), state$control$seed)
  probes <- matrix(0, nrow(state$cells$x), 2L)
  probes[cbind(probed, probed %% 2L + 1L)] <- z
  solved <- solve_cells(state$model, state$cells, few$beta, probes, state$control, function(b, error) {
    # What the solve leaves must be small beside the typical error of a prediction.
    most_residual <- replace(rep(Inf, ncol(b)), ncol(state$rows$r), 0.07 * error)
    list(tolerance = 0.03, most_residual = most_residual, iterations = 100L)
  })
  if (is.null(solved)) return(NULL)
  probe <- list(squares = z^2, total = sum(solved$forms))
  sharpness <- fit_sharpness(state, few, without_carried(state$model), probe)
  c(solved[c("weights", "beta", "beta_root", "quadratic")], list(probe = probe, sharpness = sharpness))
}

solve_to_rounding <- function(model, cells, control) {
  goals <- function(b, error) list(tolerance = 1e-6, most_residual = 1e-6 * sqrt(colMeans(b^2)), iterations = 1000L)
  solved <- solve_cells(model, cells, numeric(ncol(cells$r) - 1L), NULL, control, goals) %||% sgp_abort(
    "Conjugate gradients did not reach the exact mean in 1,000 iterations, as happens with very little noise. ",
    "Predict by the fit's own method, or raise `max_memory` in sgp_control()."
  )
  solved[c("weights", "beta", "beta_root")]
}

# From a first guess at beta: the `weights`, `beta` and `beta_root`, and the quadratic `forms` in C^-1 of the
# columns of `probes`. `goals(b, typical error)` says when to stop.
solve_cells <- function(model, cells, guess, probes, control, goals) {
  n <- nrow(cells$x)
  own <- seq_len(ncol(cells$r))
  model$forms <- NULL
  arrangement <- list(blocks = find_blocks(model, cells, 2L * default_neighbors, control))
  engine <- new_engine(cells[c("x", "r", "weights")], arrangement, control, cache = 0)
  on.exit(engine$close())
  # So many inducing points cost about as much as the passes that they save.
  m <- min(ceiling(sqrt(60 * n)), n %/% 4L, max(min(control$max_memory, 4e9) %/% (32 * n) - 100, 0))
  finer <- with_method(replace(model, "jitter", 1e-6), "vecchia", if (m > 0) cells$x[seq_len(m), , drop = FALSE])
  finer <- evaluate_with_jitter(engine, finer, FALSE, control)

  shift <- diag(length(own))
  shift[seq_along(guess), length(own)] <- -guess
  b <- cbind(cells$r %*% shift, probes)
  noise <- model$sigma^2 / (cells$weights %||% 1)
  goal <- goals(b, typical_error(finer$evaluation$value, n))
  solve <- function(b, tolerance, most_residual) {
    conjugate_gradients(b,
      multiply = function(v) core_kernel_times(model, cells$x, v, NULL, control) + noise * v,
      precondition = function(v) engine$solve(finer$model, finer$evaluation$sums, v),
      control, tolerance, most_residual, goal$iterations
    )
  }
  solved <- solve(b, goal$tolerance, goal$most_residual)
  if (is.null(solved)) return(NULL)
  # x'(b + residual) is nearer to b' C^-1 b than x'b is: its error is the product of two columns' errors.
  g <- crossprod(b, solved$x) + crossprod(solved$x, solved$residual)
  s <- g[own, own, drop = FALSE]
  if (isTRUE(cells$contrasts$count > 0)) s <- s + crossprod(shift, cells$contrasts$scatter %*% shift) / model$sigma^2
  sums <- list(s = (s + t(s)) / 2, log_det = 0, penalty = 0, n = n)
  exact <- core_likelihood(sums, with_method(model, "exact"), FALSE, control) %||% abort_singular()
  at_beta <- function(columns) columns[, own, drop = FALSE] %*% c(-exact$beta, 1)
  # A large change in beta magnifies what the solve left of the basis's columns.
  rest <- list(x = 0)
  most_residual <- goal$most_residual[length(own)]
  residual <- at_beta(solved$residual)
  if (root_mean_square(residual) > most_residual) rest <- solve(residual, 1, most_residual)
  if (is.null(rest)) return(NULL)
  list(
    weights = at_beta(solved$x) + rest$x, beta = guess + exact$beta, beta_root = exact$beta_root,
    quadratic = exact$quadratic, forms = diag(g)[-own]
  )
}

# The same for a covariance `factor` times as large, which has the same mean.
scaled_exact_mean <- function(exact_mean, factor) {
  exact_mean$beta_root <- exact_mean$beta_root * sqrt(factor)
  exact_mean$quadratic <- exact_mean$quadratic / factor
  if (isTRUE(exact_mean$is_factored)) return(exact_mean)
  exact_mean$weights <- exact_mean$weights / factor
  exact_mean$probe$squares <- exact_mean$probe$squares * factor
  exact_mean
}

# The `variance` of the leading cells of `left_out`, which was found under `model`, as a function of the sharpness.
left_out_sharpener <- function(state, left_out, model, count) {
  cells <- seq_len(count)
  noise <- model$sigma^2 / (state$cells$weights[cells] %||% 1)
  unconditioned <- core_unexplained(model, state$cells$x[cells, , drop = FALSE], state$control)[, 2L]
  omega <- pmax(left_out$variance[cells] - noise, 0)
  function(sharpness) noise + sharpened(omega, unconditioned, sharpness)
}

fit_sharpness <- function(state, left_out, model, probe) {
  count <- length(probe$squares)
  variance_at <- left_out_sharpener(state, left_out, model, count)
  # The exact precisions allow for the uncertainty of u.
  squares <- probe$squares * utils::head(pmax(1 - left_out$spread / left_out$variance, 0), count)
  mismatch <- function(sharpness) (sum(squares / variance_at(sharpness)) / probe$total - 1)^2
  stats::optimize(mismatch, c(0, 3), tol = 1e-6)$minimum
}

# A cell's exact residual is its weight times its variance. That variance comes from plain neighbours, which stay steady
# where a cell is close to an inducing point. Format 1 has no probe to sharpen them by.
left_out_of_exact_mean <- function(state, k, count) {
  exact_mean <- state$exact_mean
  n <- max(count, length(exact_mean$probe$squares))
  coefficients <- utils::modifyList(core_posterior_likelihood(state$pointer), exact_mean)
  left_out <- plain_left_out(state$model, state$cells, seq_len(n), k, coefficients, state$control)
  plain <- with_method(state$model, state$model$method)
  sharpness <- if (is.null(exact_mean$probe)) 0 else fit_sharpness(state, left_out, plain, exact_mean$probe)
  variance <- left_out_sharpener(state, left_out, plain, n)(sharpness)
  from_beta <- left_out$projection[, -1L, drop = FALSE] * sqrt(variance / left_out$variance)
  projection <- cbind(exact_mean$weights[seq_len(n)] * variance, from_beta)
  replace(left_out, c("variance", "projection"), list(variance, projection))
}

# All columns share each pass over the kernel. r' M^-1 r is the squared error in the norm of C, if M is near C, and must
# fall by `tolerance`^2. That norm all but ignores an error along the kernel's largest directions, which is the one that
# shows most in predictions, so the residual's own root mean square must be within `most_residual` too. Gives `x` and
# the `residual`, or NULL if they are not met.
conjugate_gradients <- function(b, multiply, precondition, control, tolerance, most_residual, iterations) {
  shows_progress <- control$progress %||% interactive()
  by_column <- function(v, factors) v * rep(factors, each = nrow(v))
  fits <- function(residual, slack = 1) colMeans(residual^2) <= (slack * most_residual)^2
  if (shows_progress) bar <- cli::cli_progress_bar("Solving by conjugate gradients")
  x <- 0 * b
  residual <- b
  direction <- precondition(residual)
  size <- colSums(residual * direction)
  goal <- tolerance^2 * size
  for (iteration in seq_len(iterations)) {
    open <- size > goal | !fits(residual)
    if (anyNA(open)) break
    # Rounding error can part the recurrence from the true residual.
    if (!any(open)) {
      residual <- b - multiply(x)
      return(if (all(fits(residual, 2))) list(x = x, residual = residual))
    }
    along <- direction[, open, drop = FALSE]
    moved <- multiply(along)
    step <- size[open] / colSums(along * moved)
    x[, open] <- x[, open] + by_column(along, step)
    residual[, open] <- residual[, open] - by_column(moved, step)
    preconditioned <- precondition(residual[, open, drop = FALSE])
    previous <- size[open]
    size[open] <- colSums(residual[, open] * preconditioned)
    direction[, open] <- preconditioned + by_column(along, size[open] / previous)
    if (shows_progress) cli::cli_progress_update(id = bar)
  }
  NULL
}
