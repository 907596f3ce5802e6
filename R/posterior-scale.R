# The local scale s multiplies both the process and the noise. So it leaves the mean as it is, multiplies a covariance
# by s(x) s(x'), and can be learnt after the search from the standardised leave-one-out residuals z. Its shape is a
# ridge regression on the features of R/posterior-scale-features.R. A scale is plain data:
#   recipe                     of the features
#   coefficients, shift        the regression is features %*% coefficients - shift, softly held within a limit
#   weights                    s^2 is the first of these times the exponential of that, plus the second
#   left_out                   log s^2 for each of the likelihood's `rows` that it was learnt from, as if without it
#   covariates, covariate_means   the columns of the basis whose errors it leaves alone (see before_scaling())
#   gain, z_score              the mean gain in those rows' log score, and the evidence that there is one

scale_settings <- list(
  # The regression takes z to have these heavy tails, so that it does not follow a few outliers.
  df = 8,
  # s^2 stays within this factor of its middle. The z^2 of an outlier is this many times what is usual in its place.
  limit = 100, outlier = 100,
  # The prior variance that each block starts from, the rounds that estimate it, and the steps in each.
  first_variance = 0.3, rounds = 6L, steps = 3L,
  # Rows of features at a time.
  chunk = 4096L
)

# From shuffled rows `x` with the `mean` and `z` that the other rows give them. `df` is that of the family's noise.
learn_scale <- function(x, mean, z, inputs, df = Inf) {
  recipe <- scale_recipe(x, mean, inputs)
  blocks <- scale_features(recipe, x[, recipe$columns, drop = FALSE], mean)
  features <- do.call(cbind, blocks)
  center <- colMeans(features)
  squares <- z^2
  block <- rep(seq_along(blocks), vapply(blocks, ncol, 0L))
  regression <- regress_scale(centered_basis(features, center), block, squares)

  # Normal intervals must also allow for outliers, which the regression ignores and a sample finds in few of the places
  # where they can fall. So at least their share of the variance is constant, and more if that scores better.
  is_outlier <- is.infinite(df) & squares > scale_settings$outlier * exp(regression$intercept + regression$left_out)
  varying <- exp(regression$left_out)
  parts <- function(share) {
    weights <- c(share / mean(varying), 1 - share)
    weights * exp(best_level(squares / (weights[1L] * varying + weights[2L]), df))
  }
  log_variances <- function(weights) log(weights[1L] * varying + weights[2L])
  score <- function(share) mean(log_scale_density(squares, log_variances(parts(share)), df))
  most <- max(sum(squares[!is_outlier]) / sum(squares), 1e-3)
  best <- stats::optimize(score, c(0, most), maximum = TRUE, tol = 1e-3)
  weights <- parts(best$maximum)
  list(
    recipe = recipe, coefficients = regression$coefficients, shift = sum(center * regression$coefficients),
    weights = weights, left_out = log_variances(weights), gain = best$objective - score(0), z_score = regression$z_score
  )
}

# The log density of z under Student's t with this log squared scale, less a constant.
log_scale_density <- function(squares, log_variance, df) {
  ratio <- squares / exp(log_variance)
  -(log_variance + if (is.finite(df)) (df + 1) * log1p(ratio / df) else ratio) / 2
}

# The constant log squared scale that suits z best.
best_level <- function(squares, df) {
  normal <- log(mean(squares))
  if (is.infinite(df)) return(normal)
  density <- function(level) sum(log_scale_density(squares, level, df))
  stats::optimize(density, normal + c(-2 * log(scale_settings$limit), 0.1), maximum = TRUE, tol = 1e-3)$maximum
}

within_limit <- function(log_variance) log(scale_settings$limit) * tanh(log_variance / log(scale_settings$limit))

# Fisher scoring, in which every row has the same information, so that one inverse serves many steps. Each block's prior
# variance is updated as in MacKay (1992), and a row is left out by one Newton step.
regress_scale <- function(features, block, squares) {
  settings <- scale_settings
  df <- settings$df
  information <- df / (2 * (df + 3))
  gram <- information * core_inner(features)
  by_block <- function(values) as.vector(rowsum(values, block))
  sizes <- by_block(diag(gram)) / (information * nrow(features)) + 1e-9
  intercept <- constant <- best_level(squares, df)
  scores <- function(linear) ((df + 1) * squares / (df * exp(intercept + within_limit(linear)) + squares) - 1) / 2
  slopes <- function(linear) 1 - (within_limit(linear) / log(settings$limit))^2

  coefficients <- numeric(ncol(features))
  linear <- numeric(nrow(features))
  variances <- rep(settings$first_variance, length(sizes))
  for (round in seq_len(settings$rounds)) {
    penalty <- (sizes / variances)[block]
    inverse <- core_inverse(gram + diag(penalty, length(penalty)))
    for (step in seq_len(settings$steps)) {
      score <- scores(linear)
      intercept <- intercept + mean(score) / information
      gradient <- core_inner(features, (score - mean(score)) * slopes(linear)) - penalty * coefficients
      coefficients <- coefficients + drop(core_product(inverse, gradient))
      linear <- drop(core_product(features, coefficients))
    }
    variances <- sizes * by_block(coefficients^2) / pmax(by_block(1 - diag(inverse) * penalty), 1e-9)
    variances <- pmin(pmax(variances, 1e-4), 10)
  }
  leverage <- pmin.int(information * rowSums(core_product(features, inverse) * features), 0.9)
  left_out <- within_limit(linear - leverage / (1 - leverage) * scores(linear) * slopes(linear) / information)
  gains <- log_scale_density(squares, intercept + left_out, df) - log_scale_density(squares, constant, df)
  list(
    coefficients = coefficients, intercept = intercept, left_out = left_out,
    z_score = sum(gains) / max(sqrt(length(gains)) * stats::sd(gains), 1e-9)
  )
}

# s at the rows `x` whose predicted value is `mean`. It fades to 1 far from the data. Below 1 it does so as soon as the
# data ends, since a calm last few rows do not promise a calm forecast.
scale_at <- function(scale, x, mean) {
  recipe <- scale$recipe
  result <- numeric(nrow(x))
  for (rows in chunk_ranges(nrow(x), scale_settings$chunk)) {
    own <- x[rows, recipe$columns, drop = FALSE]
    linear <- drop(core_product(do.call(cbind, scale_features(recipe, own, mean[rows])), scale$coefficients))
    varying <- exp(within_limit(linear - scale$shift))
    log_variance <- log(scale$weights[1L] * varying + scale$weights[2L]) * nearness(recipe, own)
    result[rows] <- pmax.int(log_variance, log_variance * insideness(recipe, own))
  }
  exp(result / 2)
}
