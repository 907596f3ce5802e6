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

# The component with the `scale` that its left-out rows support, if any. Its shuffled `rows` are NULL if the workers of
# a pool have them, and may be cells; a `sample` of single rows then stands in. `h` is the design's basis.
with_local_scale <- function(fit, h, rows, sample = NULL) {
  if (!tries_scale(fit) || fit$nobs < scale_trial$least_rows) return(fit)
  threaded <- replace(fit, "control", list(with_threads(fit$control)))
  at_mode <- function() {
    own <- if (!is.null(rows)) pseudo_rows(fit$observation, rows, fit$model)
    jittered_posterior(threaded, fit$model, own, fit$arrangement, fit$sums)
  }
  # Under a family, each draw would have sites of its own to find.
  is_mode_enough <- has_sites(fit$observation) || !is_averaged(fit) && !has_exact_mean(fit)
  learn <- function(count, posterior) {
    on.exit(posterior$close())
    own <- sample %||% posterior$rows %||% rows
    count <- min(count, nrow(own$x))
    own <- subset_of(own, seq_len(count))
    left_out <- if (is.null(sample)) posterior$leave_one_out(count = count) else as_if_left_out(fit, posterior, own)
    scale_from(fit, own, subset_of(left_out, seq_len(count)))
  }
  # Sums alone can leave out any Gaussian row.
  if (is.null(rows) && !has_sites(fit$observation)) {
    rows <- sample
    sample <- NULL
  }
  scale <- learn(scale_trial$look_rows, at_mode())
  if (!isTRUE(scale$gain >= scale_trial$gain / 2)) return(fit)
  if (!is_mode_enough || fit$nobs > scale_trial$look_rows) {
    scale <- learn(scale_trial$rows, if (is_mode_enough) at_mode() else own_posterior(threaded, fit$method, rows))
  }
  is_clear <- is_varying(fit$spec$sigma) || isTRUE(scale$z_score >= scale_trial$z_score)
  if (!isTRUE(scale$gain >= scale_trial$gain) || !is_clear) return(fit)
  covariates <- covariate_columns(fit$design)
  fit$scale <- c(scale, list(covariates = covariates, covariate_means = colMeans(h[, covariates, drop = FALSE])))
  fit
}

# For rows that a posterior has seen but does not hold. A row's hat value is its latent variance over its noise. Among
# the many rows of a pool, a site's is negligible.
as_if_left_out <- function(fit, posterior, rows) {
  moments <- posterior$predict(new_request(rows$x, basis_of(rows), variance = TRUE))
  noise <- fit$model$sigma^2 / (rows$weights %||% 1)
  hat <- if (has_sites(fit$observation)) 0 * moments$mean else pmin(moments$variance / noise, 0.5)
  list(
    residual = (response_of(rows) - moments$mean) / (1 - hat), variance = noise + moments$variance / (1 - hat), hat = hat
  )
}

# NULL if too few of the `rows` could be `left_out`.
scale_from <- function(fit, rows, left_out) {
  residual <- left_out$residual
  variance <- left_out$variance
  # Among replicates, the mean of the others gives away a row's own residual, by its hat value. That is taken out and
  # covered with noise, the less so the more the row stands alone.
  blur <- residual + sqrt(variance) * drop(seeded_normals(length(residual), 1L, fit$control$seed))
  hat <- pmin(pmax(left_out$hat, 0), 1)
  mean <- response_of(rows) + drop(basis_of(rows) %*% fit$basis$fit) - residual + hat * (1 - hat) * blur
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
