# Whether a fit gets a local scale (R/posterior-scale.R), and the left-out rows that it is learnt from.

scale_trial <- list(
  # A first look at so many rows, at the most probable parameters, must promise half the gain.
  look_rows = 600L, rows = 2500L, least_rows = 10L,
  # The mean gain in log score that is worth having. Unless it was asked for, it must have this z score too.
  gain = 0.02, z_score = 2
)

# A group's effect is not of the size of the errors within it, so a formula with groups must ask.
tries_scale <- function(fit) {
  spec <- fit$spec
  is_default <- is.null(spec$kernel) && is.null(spec$sigma) && spec$prior == "weak" && !has_sites(fit$observation)
  is_varying(spec$sigma) ||
    is_default && any(fit$design$columns$is_input) && !length(fit$design$groups) && !identical(fit$control$max_iter, 0L)
}

# The component with the `scale` that its shuffled `rows` support, if any. From shards they are a sample.
with_local_scale <- function(fit, rows) {
  if (!tries_scale(fit) || nrow(rows$x) < scale_trial$least_rows) return(fit)
  threaded <- replace(fit, "control", list(with_threads(fit$control)))
  at_mode <- function() {
    own <- pseudo_rows(fit$observation, rows, fit$model)
    # The workers have the sites. Among their many rows, one row's own hardly counts.
    if (has_sites(fit$observation) && is.null(fit$data)) own$weights <- own$weights / 1e4
    jittered_posterior(threaded, fit$model, own, fit$arrangement, fit$sums)
  }
  learn <- function(count, posterior) scale_from(fit, posterior, posterior$rows %||% rows, count)
  # Under a family, each draw would have sites of its own to find.
  is_whole <- has_sites(fit$observation) || !is_averaged(fit) && !has_exact_mean(fit)
  scale <- learn(scale_trial$look_rows, at_mode())
  if (!isTRUE(scale$gain >= scale_trial$gain / 2)) return(fit)
  if (!is_whole || nrow(rows$x) > scale_trial$look_rows) {
    scale <- learn(scale_trial$rows, if (is_whole) at_mode() else own_posterior(threaded, fit$method, rows))
  }
  is_clear <- is_varying(fit$spec$sigma) || isTRUE(scale$z_score >= scale_trial$z_score)
  if (isTRUE(scale$gain >= scale_trial$gain) && is_clear) fit$scale <- scale
  fit
}

# From the first `count` of the `rows`, each left out of the `posterior`, which is then closed. NULL if too few can be.
scale_from <- function(fit, posterior, rows, count) {
  on.exit(posterior$close())
  leading <- seq_len(min(count, nrow(rows$x)))
  rows <- subset_of(rows, leading)
  left_out <- posterior$leave_one_out(count = length(leading))
  residual <- left_out$residual[leading]
  variance <- left_out$variance[leading]
  mean <- response_of(rows) + drop(basis_of(rows) %*% fit$basis$fit) - residual
  if (has_sites(fit$observation)) {
    residual <- residual + rows$y - rows$site
    variance <- pmax(variance - fit$model$sigma^2 / rows$weights, 0) + fit$model$sigma^2 / rows$given_weights
  }
  z <- residual / sqrt(variance)
  known <- which(is.finite(z))
  columns <- which(is_seen_column(fit$design))
  x <- rows$x[known, , drop = FALSE]
  varies <- any(vapply(columns, function(j) any(x[, j] != x[1L, j]), NA))
  if (length(known) < scale_trial$least_rows || !varies || all(z[known] == 0)) return(NULL)
  inputs <- list(
    columns = columns, categorical = fit$design$columns$categorical[columns], spread = fit$spread[columns],
    lengthscales = input_lengthscales(fit$model, fit$spread)[columns]
  )
  df <- unname(c(fit$model$observed, df = Inf)["df"])
  c(learn_scale(x, mean[known], z[known], inputs, df), list(rows = known))
}
