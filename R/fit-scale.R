# Whether a fit gets a local scale (R/posterior-scale.R), and the left-out rows that it is learnt from.

# The `rows` of each look, of which the first is at the most probable parameters and must promise half the gain; the
# mean `gain` in log score that is worth having; and the `z_score` that it needs. A few outliers in a quiet place can
# undo a small gain, and a sample may miss them, so only a scale that was asked for settles for one, on many rows.
scale_trials <- list(
  default = list(rows = c(600L, 2500L), gain = 0.04, z_score = 2),
  asked = list(rows = 10000L, gain = 0.02, z_score = -Inf)
)

least_scale_rows <- 10L

# A group's effect is not of the size of the errors within it, so a formula with groups must ask.
tries_scale <- function(fit) {
  spec <- fit$spec
  is_default <- is.null(spec$kernel) && is.null(spec$sigma) && spec$prior == "weak" && !has_sites(fit$observation)
  is_varying(spec$sigma) ||
    is_default && any(fit$design$columns$is_input) && !length(fit$design$groups) && !identical(fit$control$max_iter, 0L)
}

# The component with the `scale` that its left-out rows support, if any. Its shuffled `rows` are NULL if the workers of
# a pool have them, and may be cells; a `sample` of single rows then stands in. `h` is the design's basis.
with_local_scale <- function(fit, h, rows, sample = NULL) {
  if (!tries_scale(fit) || fit$nobs < least_scale_rows) return(fit)
  trial <- scale_trials[[if (is_varying(fit$spec$sigma)) "asked" else "default"]]
  fit$control <- with_threads(fit$control)
  # Sums alone can leave out any Gaussian row.
  if (is.null(rows) && !has_sites(fit$observation)) {
    rows <- sample
    sample <- NULL
  }
  if (!is.null(rows)) rows <- pseudo_rows(fit$observation, rows, fit$model)
  scale <- promising_scale(fit, rows, sample, trial)
  if (!isTRUE(scale$gain >= trial$gain && scale$z_score >= trial$z_score)) return(fit)
  covariates <- covariate_columns(fit$design)
  fit$scale <- c(scale, list(covariates = covariates, covariate_means = colMeans(h[, covariates, drop = FALSE])))
  fit
}

# The scale of a trial's last look, or NULL if its first finds too little.
promising_scale <- function(fit, rows, sample, trial) {
  posterior <- jittered_posterior(fit, fit$model, rows, fit$arrangement, fit$sums)
  on.exit(posterior$close())
  look <- function(count) look_for_scale(fit, posterior, rows, sample, count)
  if (length(trial$rows) > 1L && !isTRUE(look(trial$rows[1L])$gain >= trial$gain / 2)) return(NULL)
  # Under a family, each draw would have sites of its own to find.
  if ((is_averaged(fit) || has_exact_mean(fit)) && !has_sites(fit$observation)) {
    posterior$close()
    posterior <- own_posterior(fit, fit$method, rows)
  }
  look(max(trial$rows))
}

# The scale of the first `count` rows, or of the `sample` if there is one.
look_for_scale <- function(fit, posterior, rows, sample, count) {
  rows <- sample %||% rows
  count <- min(count, nrow(rows$x))
  rows <- subset_of(rows, seq_len(count))
  left_out <- if (is.null(sample)) posterior$leave_one_out(count = count) else as_if_left_out(fit, posterior, rows)
  scale_from(fit, rows, subset_of(left_out, seq_len(count)))
}

# For rows that a posterior has seen but does not hold. A row's hat value is its latent variance over its noise. Among
# the many rows of a pool, a site's is negligible.
as_if_left_out <- function(fit, posterior, rows) {
  moments <- posterior$predict(new_request(rows$x, basis_of(rows), variance = TRUE))
  noise <- fit$model$sigma^2 / (rows$weights %||% 1)
  hat <- if (has_sites(fit$observation)) 0 * moments$mean else pmin(moments$variance / noise, 0.5)
  residual <- response_of(rows) - moments$mean
  list(residual = residual / (1 - hat), variance = noise + moments$variance / (1 - hat), hat = hat)
}

# NULL if too few of the `rows` could be `left_out`.
scale_from <- function(fit, rows, left_out) {
  residual <- left_out$residual
  variance <- left_out$variance
  # Among replicates, the mean of the others gives away a row's own residual, by its hat value. Noise as large as that
  # mean's own error hides this, and is needed the less the more a row stands alone.
  hat <- pmin(pmax(left_out$hat, 0), 1)
  blur <- (1 - hat) * sqrt(hat * variance) * drop(seeded_normals(length(hat), 1L, fit$control$seed))
  mean <- response_of(rows) + drop(basis_of(rows) %*% fit$basis$fit) - residual + blur
  if (has_sites(fit$observation)) {
    residual <- residual + rows$y - rows$site
    variance <- pmax(variance - fit$model$sigma^2 / rows$weights, 0) + fit$model$sigma^2 / rows$given_weights
  }
  z <- residual / sqrt(variance)
  known <- which(is.finite(z))
  columns <- which(is_seen_column(fit$design))
  x <- rows$x[known, , drop = FALSE]
  varies <- any(vapply(columns, function(j) any(x[, j] != x[1L, j]), NA))
  if (length(known) < least_scale_rows || !varies || all(z[known] == 0)) return(NULL)
  inputs <- list(
    columns = columns, categorical = fit$design$columns$categorical[columns], spread = fit$spread[columns],
    lengthscales = input_lengthscales(fit$model, fit$spread)[columns]
  )
  df <- unname(c(fit$model$observed, df = Inf)["df"])
  c(learn_scale(x, mean[known], z[known], inputs, df), list(rows = known))
}
