# The cdf and the quantiles of a predictive distribution (see R/family-predictive.R).

# What multiplies y to give the count that a discrete family's cdf takes.
count_scale <- function(record, weights) if (record$weights_are == "trials") weights else 1

# P(Y < y) and P(Y <= y), as `below` and `up_to`.
predictive_position <- function(predictive, y) {
  if (!is.null(predictive$joined)) return(predictive$joined$position(y))
  predictive <- with_few_parts(predictive)
  q <- predictive$record$cdf_limits(y, predictive$weights)
  up_to <- predictive_cdf(predictive, q[, 2L])
  apart <- which(q[, 1L] != q[, 2L])
  list(below = replace(up_to, apart, predictive_cdf(subset_predictive(predictive, apart), q[apart, 1L])), up_to = up_to)
}

# A cdf costs an integral for each part. So parts are put in order of their noise and then of their link's variance,
# and runs of them are merged.
with_few_parts <- function(predictive, most = 6L) {
  parts <- predictive$parts
  if (length(parts) <= most) return(predictive)
  typical <- function(x) stats::median(x[is.finite(x)])
  link <- typical(predictive$link$mean)
  noise <- vapply(parts, function(part) predictive$record$variance(link, part$values) / typical(part$weights), 0)
  spread <- vapply(parts, function(part) typical(part$link$variance), 0)
  runs <- split(parts[order(noise, spread)], ceiling(seq_along(parts) * most / length(parts)))
  predictive$parts <- lapply(unname(runs), function(run) {
    geometric_mean <- function(f) exp(Reduce(`+`, lapply(run, function(part) log(f(part)))) / length(run))
    is_weighted_alike <- all(vapply(run, function(part) identical(part$weights, run[[1L]]$weights), NA))
    list(
      link = merged_normal(run, function(part) part$link),
      values = geometric_mean(function(part) c(numeric(), part$values[predictive$record$parameter_names])),
      weights = if (is_weighted_alike) run[[1L]]$weights else geometric_mean(function(part) part$weights),
      share = Reduce(`+`, lapply(run, `[[`, "share"))
    )
  })
  predictive
}

# Nodes and weights that average over each row's link, as matrices. They crowd within `width` of `center`, so that one
# trapezoid rule, in asinh((link - center) / width), resolves both the normal and a much sharper step there.
link_grid <- function(link, center, width, most_z = 5.5) {
  mean <- link$mean
  sd <- pmax(sqrt(link$variance), 1e-8 * abs(mean), 1e-100)
  center <- (center - mean) / sd
  width <- pmin(pmax(width / sd, 1e-3, abs(center) - most_z), 1e3)
  from <- asinh((-most_z - center) / width)
  span <- asinh((most_z - center) / width) - from
  count <- ceiling(max(span * (2 + 1.2 * sqrt(width^2 + pmin(center^2, most_z^2))), 2 * most_z / 0.7))
  u <- from + outer(span, (seq_len(count) - 0.5) / count)
  z <- center + width * sinh(u)
  weights <- exp(-z^2 / 2) * cosh(u)
  list(nodes = mean + sd * z, weights = weights / rowSums(weights))
}

# Where P(Y <= q) falls from 1 to 0 as the link grows, and over what `width`.
link_step <- function(record, part, q) {
  mean <- if (record$is_discrete) (q + 0.5) / count_scale(record, part$weights) else q
  least <- record$support[1L]
  center <- ifelse(mean > least, record$link_at(pmax(mean, least), part$values), part$link$mean)
  width <- 2 * sqrt(record$variance(center, part$values) / part$weights) / record$slope(center, part$values)
  list(center = center, width = if (record$in_units) width else pmin(width, 2))
}

# P(Y <= q), where a binomial's q counts successes.
predictive_cdf <- function(predictive, q) {
  record <- predictive$record
  q <- rep_len(q, length(predictive$weights))
  in_range <- q >= record$support[1L] & q > -Inf
  is_past <- q >= record$support[2L] * count_scale(record, predictive$weights) | in_range & predictive$link$mean == -Inf
  result <- as.double(is_past)
  result[is.na(predictive$link$mean + predictive$link$variance + predictive$weights)] <- NA
  open <- which(in_range & !is_past & !is.na(result))
  for (rows in split(open, seq_along(open) %/% 4096L)) {
    result[rows] <- mean_over_parts(subset_predictive(predictive, rows)$parts, function(part) {
      step <- link_step(record, part, q[rows])
      grid <- link_grid(part$link, step$center, step$width)
      rowSums(grid$weights * record$cdf(q[rows], finite_link(record, grid$nodes), part$weights, part$values))
    })
  }
  pmin(result, 1)
}

# The least y with P(Y <= y) >= p, for one p or one for each row.
predictive_quantile <- function(predictive, p) {
  if (!is.null(predictive$joined)) return(predictive$joined$quantile(p))
  predictive <- with_few_parts(predictive)
  record <- predictive$record
  support <- record$support
  p <- rep_len(p, length(predictive$weights))
  scale <- quantile_scale(record, predictive$link, predictive$parts[[ceiling(length(predictive$parts) / 2)]])
  result <- rep(NA_real_, length(p))
  result[which(predictive_cdf(predictive, support[1L]) >= p)] <- support[1L]
  if (!record$is_discrete && is.finite(support[2L])) {
    result[which(predictive_position(predictive, rep(support[2L], length(p)))$below < p)] <- support[2L]
  }
  open <- which(is.na(result) & is.finite(scale$start + scale$spread + p))
  z <- stats::qnorm(p[open])
  excess <- function(x, rows) {
    cdf <- predictive_cdf(subset_predictive(predictive, open[rows]), scale$to_y(x))
    pmin(pmax(stats::qnorm(cdf), -8), 8) - z[rows]
  }
  is_settled <- function(lower, upper, last) {
    if (!record$is_discrete) return(abs(last) < 1e-5)
    is.finite(upper - lower) & scale$to_y(upper) - scale$to_y(lower) <= pmax(1, 1e-7 * scale$to_y(lower))
  }
  root <- find_crossings(excess, scale$start[open] + z * scale$spread[open], scale$spread[open], is_settled)
  result[open] <- scale$to_y(if (record$is_discrete) root$upper else root$last)
  result / count_scale(record, predictive$weights)
}

# A scale x on which the cdf is nearly a normal one, of mean `start` and sd `spread`, and the way from it `to_y`.
quantile_scale <- function(record, link, part) {
  slope <- record$slope(link$mean, part$values)
  noise <- record$variance(link$mean, part$values) / part$weights
  if (!record$is_discrete) {
    noise <- if (record$in_units) noise else log1p(noise / slope^2)
    return(list(to_y = record$mean, start = link$mean, spread = sqrt(link$variance + noise)))
  }
  trials <- count_scale(record, part$weights)
  size <- record$mean(link$mean, part$values) + 1 / trials
  list(
    to_y = function(x) floor(exp(x)) - 1, start = log(size * trials + 0.5),
    spread = pmax(sqrt(link$variance * (slope / size)^2 + log1p(noise / size^2)), 0.1 / (size * trials))
  )
}

# For each row, where the increasing `f(x, rows)` reaches zero, given that it rises by about 1 over `spread`. Steps grow
# until they bracket it; then secants close in, kept off the ends so that a staircase is closed in on too.
find_crossings <- function(f, x, spread, is_settled) {
  lower <- f_lower <- rep(-Inf, length(x))
  upper <- f_upper <- rep(Inf, length(x))
  open <- seq_along(x)
  for (round in seq_len(100L)) {
    if (!length(open)) break
    value <- f(x[open], open)
    above <- value >= 0
    upper[open[above]] <- x[open[above]]
    f_upper[open[above]] <- value[above]
    lower[open[!above]] <- x[open[!above]]
    f_lower[open[!above]] <- value[!above]
    going <- !is_settled(lower[open], upper[open], value)
    open <- open[going]
    value <- value[going]
    margin <- if (round %% 3L == 0L) 0.25 else 0.01
    share <- pmin(pmax(f_lower[open] / (f_lower[open] - f_upper[open]), margin), 1 - margin)
    outward <- x[open] - (value + ifelse(value < 0, -0.02, 0.02)) * spread[open] * 1.5^round
    x[open] <- ifelse(is.finite(upper[open] - lower[open]), lower[open] + share * (upper[open] - lower[open]), outward)
  }
  list(upper = upper, last = x)
}
