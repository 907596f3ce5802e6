# The weak prior, on link(value / unit), so that it has no units. Most parameters have the normal prior that their row
# of the table gives. The log length scales of one term of the kernel share a level, and scatter about it: inputs are
# alike until the data says otherwise.

prior_settings <- list(
  # The shared level, above the log of the default start.
  level_mean = 0.7, level_sd = 1.2,
  # The scatter's sd is one of these with equal chance. The mode is taken at `usual_scatter`.
  scatters = c(0.3, 0.6, 1.2, 2.4), usual_scatter = 1.2,
  # The density of log sigma rises with this slope, and falls fast once sigma passes the response's spread.
  sigma_slope = 0.7,
  # Length scales under this share of their input's spacing all give the same fit, and lose as a normal of this sd.
  least_spacing = 0.3, spacing_sd = 0.5
)

# The negative log prior of the estimated parameters, as a function of their point on the link scale. `penalty(point)`
# gives its `value` and `gradient`; `precision` is its curvature near the mode; and `deviations(point)` says how far
# each length scale is from its term's level, in `deviation_count` dimensions.
new_prior <- function(table, layout, kind, scatter = prior_settings$usual_scatter) {
  table <- subset_parameters(table, !table$fixed)
  settings <- prior_settings
  weak <- kind == "weak"
  is_scale <- weak & table$role == "lengthscale" & !table$inert
  is_sigma <- weak & table$role == "sigma"
  is_normal <- (weak | table$penalized) & !is_scale & !is_sigma & !table$inert

  # An input whose values are far apart beside its spread, such as a rare 0/1, is measured by their gap, as a factor is.
  center <- table$prior_mean
  center[is_scale] <- settings$level_mean +
    (log(table$start / table$unit) + log(pmax(table$spacing * sqrt(0.5) / table$unit, 1)))[is_scale]
  shortest <- ifelse(is_scale, log(settings$least_spacing * table$spacing / table$unit), -Inf)
  term <- ifelse(is_scale, leaf_terms(layout)[table$leaf], 0L)
  averaging <- outer(term, term, `==`) * is_scale
  counts <- pmax(rowSums(averaging), 1)
  averaging <- averaging / counts
  centering <- diag(as.double(is_scale), length(term)) - averaging
  normal <- diag(is_normal / table$prior_sd^2, length(term)) + centering / scatter^2 +
    averaging / (counts * settings$level_sd^2)
  # What normalises it, but for the powers of 2 pi that Laplace's approximation cancels.
  constant <- sum(diag(centering)) * log(scatter) + sum(log(table$prior_sd[is_normal])) +
    sum((log(counts * settings$level_sd^2) / (2 * counts))[is_scale])

  list(
    penalty = function(point) {
      gradient <- drop(core_product(normal, point - center))
      short <- pmin.int(point - shortest, 0) / settings$spacing_sd
      noise <- point[is_sigma]
      value <- constant + (sum(gradient * (point - center)) + sum(short^2)) / 2 +
        settings$sigma_slope * sum(exp(2 * noise) / 2 - noise)
      gradient[is_sigma] <- settings$sigma_slope * expm1(2 * noise)
      list(value = value, gradient = gradient + short / settings$spacing_sd)
    },
    precision = normal + diag(is_sigma * settings$sigma_slope^2, length(term)),
    deviations = function(point) drop(centering %*% (point - center)), deviation_count = sum(diag(centering))
  )
}

# For each leaf, the first term of the kernel that it is part of.
leaf_terms <- function(layout) {
  rep(seq_along(layout$terms), lengths(layout$terms))[match(seq_along(layout$leaves), unlist(layout$terms))]
}
