# The weighted sum of the function over each group of points. Its mean is that of all points. Its variance is that of
# ever more representative points, until more would not change it.

posterior_sums <- function(state, request, weights, group) {
  group <- as.integer(as.factor(group))
  result <- matrix(0, max(group), 2L)
  for (batch in split(seq_along(group), group_batches(state, tabulate(group))[group])) {
    sums <- list(request = request_at(request, batch), weights = weights[batch], group = group[batch])
    result[sort(unique(sums$group)), ] <- settled_moments(state, sums)
  }
  list(mean = result[, 1L], variance = result[, 2L])
}

# Without neighbours, a sum is conditioned on the data as one point would be. Its prior variance takes every pair.
is_summed_first <- function(state, sizes) {
  is_additive(state$model$method) || !uses_neighbors(state$model$method) && max(sizes) <= most_summed_points
}

most_summed_points <- 32000L

# Small groups share a small joint covariance. Large ones share the work of arranging the training rows beside them.
group_batches <- function(state, sizes) {
  if (is_summed_first(state, sizes)) return(0L * sizes)
  small <- sizes <= 256L & is_joint_cheap(state, min(sum(sizes), 512L), 512L)
  ifelse(small, cumsum(small * sizes) %/% 256L, -1 - cumsum((!small) * pmax(pmin(sizes, 1000), 250)) %/% 32000)
}

# Columns: each group's mean and variance. `sums` is a list of a `request` for some points, their `weights` and `group`.
settled_moments <- function(state, sums) {
  largest <- max(tabulate(sums$group))
  is_cheap <- largest <= 4000 || is_additive(state$model$method) && !any(vapply(state$model$forms, has_residual, NA))
  most <- if (is_cheap && is_summed_first(state, largest)) largest else 1000
  moments_by <- representative_moments(state, sums, most < largest)
  moments <- moments_by(most)
  while (most < largest) {
    most <- if (8 * most > largest) largest else 4 * most
    if (!is_summed_first(state, 2 * most) && !has_residual_memory(state, 2 * sum(pmin(tabulate(sums$group), most)))) {
      most <- 0
      break
    }
    previous <- moments[, 2L]
    moments <- moments_by(most)
    if (all(abs(moments[, 2L] - previous) <= 0.03 * moments[, 2L])) break
  }
  if (most >= largest && is.null(sums$request$direction)) return(moments)
  means <- posterior_moments(state, replace(sums$request, c("variance", "joint"), FALSE))$mean
  cbind(rowsum(sums$weights * means, sums$group), moments[, 2L])
}

# The moments by about so many points for each group. An additive model's columns take in all points at little cost, and
# no few could stand for a group's many levels, so representatives serve only for what the columns miss.
representative_moments <- function(state, sums, are_fewer) {
  if (!are_fewer || !is_additive(state$model$method)) {
    return(function(most) sums_moments(state, representatives(state, sums, most)))
  }
  of_columns <- sums_moments(state, replace(sums, "request", list(c(sums$request, without_omega = TRUE))))
  function(most) of_columns + cbind(0, sums_moments(state, representatives(state, sums, most), "omega")[, 2L])
}

# About `most` points for each group. Each stands for a block of nearby ones, with their total weight and mean basis.
representatives <- function(state, sums, most) {
  request <- sums$request
  parts <- split(seq_along(sums$group), 2L * sums$group + (sums$weights < 0))
  if (max(lengths(parts)) <= most) return(sums)
  stands_for <- seq_along(sums$group)
  for (part in parts[lengths(parts) > most]) {
    plan <- replace(block_plan(0, length(part), state$control), "rows", ceiling(length(part) / most))
    blocks <- core_blocks(state$model, request$x[part, , drop = FALSE], NULL, plan, state$control)
    # A block keeps the points' order, so a fixed place in it would lean to one side.
    place <- ceiling(blocks$own * seeded_sample(length(blocks$own), length(blocks$own), 1L) / length(blocks$own))
    stands_for[part[blocks$members]] <- rep(part[blocks$members[cumsum(blocks$own) - blocks$own + place]], blocks$own)
  }
  kept <- which(stands_for == seq_along(stands_for))
  weights <- as.vector(rowsum(sums$weights, stands_for))
  averaged <- function(values) unname(rowsum(sums$weights * values, stands_for) / replace(weights, weights == 0, 1))
  fewer <- request_at(request, kept)
  fewer$h <- averaged(request$h)
  if (!is.null(request$direction)) fewer$direction <- averaged(request$direction)
  list(request = fewer, weights = weights, group = sums$group[kept])
}

# Where the points are summed first, the second column can be another `part` of the variance.
sums_moments <- function(state, sums, part = "variance") {
  if (!is.null(sums$request$direction)) sums <- slopes_as_differences(state, sums)
  request <- replace(sums$request, "variance", TRUE)
  if (is_summed_first(state, tabulate(sums$group))) {
    moments <- summed_moments(state, request, sums$weights, sums$group)
    return(cbind(moments$mean, moments[[part]]))
  }
  columns <- sums$weights * outer(sums$group, sort(unique(sums$group)), "==")
  if (is_joint_cheap(state, nrow(columns), 2000L)) {
    moments <- posterior_moments(state, replace(request, "joint", TRUE))
    return(cbind(crossprod(columns, moments$mean), pmax(colSums(columns * (moments$covariance %*% columns)), 0)))
  }
  request$normals <- diag(1, loading_count(state, request))
  moments <- posterior_moments(state, request)
  from_loadings <- rowSums(rowsum(moments$shrink * sums$weights * moments$draws, sums$group)^2)
  residuals <- open_residuals(state, request, moments$omega)
  on.exit(residuals$close())
  cbind(crossprod(columns, moments$mean), from_loadings + residuals$variance(moments$shrink * columns))
}

summed_moments <- function(state, request, weights, group) {
  order <- order(group)
  first <- which(!duplicated(group[order]))
  x <- request$x[order, , drop = FALSE]
  request[c("x", "h", "anchors", "sum_weights", "sum_starts")] <- list(
    x, rowsum(weights * request$h, group), x[first, , drop = FALSE], as.double(weights[order]), c(first, nrow(x) + 1L)
  )
  posterior_moments(state, request)
}

# The core has no covariance between slopes, so each becomes a difference over a small part of a length scale.
slopes_as_differences <- function(state, sums) {
  request <- sums$request
  spread <- pmax(apply(abs(request$direction), 2L, max), 1e-300)
  speed <- sqrt(drop(request$direction^2 %*% input_lengthscales(state$model, spread)^-2))
  step <- rep(c(-1, 1), each = length(speed)) * ifelse(speed > 0, 1e-3 / speed, 1)
  twice <- request_at(replace(request, "anchors", list(request$anchors %||% request$x)), rep(seq_along(speed), 2L))
  twice[c("x", "h", "direction")] <- list(twice$x + step * twice$direction, step * twice$h, NULL)
  list(request = twice, weights = sums$weights / (2 * step), group = rep(sums$group, 2L))
}
