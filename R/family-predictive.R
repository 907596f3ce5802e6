# The distribution of a response whose link is normal. Each function takes a `predictive` from new_predictive().

# `link` is a list of mean and variance, and `weights` those of the new rows.
new_predictive <- function(family, values, link, weights, control) {
  record <- family_record(family)
  weights <- rep_len(if (record$weights_are == "copies") 1 else weights %||% 1, length(link$mean))
  list(family = family, record = record, values = values, link = link, weights = weights, control = control)
}

subset_predictive <- function(predictive, which) {
  predictive$link <- lapply(predictive$link, `[`, which)
  predictive$weights <- predictive$weights[which]
  predictive
}

# Keeps probabilities inside (0, 1) as glm() does, but not its floor on a mean, which would depend on the units.
inverse_link <- function(family, link) {
  switch(family$link, identity = link, log = exp(link), {
    link[] <- if (length(link)) stats::make.link(family$link)$linkinv(as.double(link))
    link
  })
}

# d mu / d link at the mean mu.
link_slope <- function(family, mu) {
  link <- stats::make.link(family$link)
  if (family$link == "log") mu else link$mu.eta(link$linkfun(mu))
}

# The `mean` of y, and with `sd` the standard deviation of the inverse link.
mean_response <- function(family, link, control, sd = FALSE) {
  if (family$link == "identity") return(list(mean = link$mean, sd = if (sd) sqrt(link$variance)))
  if (family$link == "log") {
    mean <- exp(link$mean + link$variance / 2)
    return(list(mean = mean, sd = if (sd) mean * sqrt(expm1(link$variance))))
  }
  if (!length(link$mean)) return(list(mean = numeric(), sd = numeric()))
  # E[p^k] is the chance of k successes in k trials. The rarer outcome keeps more digits.
  rarer <- as.double(link$mean < 0)
  log_moment <- function(k) tilted_moments(family, numeric(), rarer, k, link, control)$log_mass
  first <- log_moment(1)
  chance <- pmax(exp(first), .Machine$double.eps)
  result <- list(mean = ifelse(rarer == 1, chance, 1 - chance))
  if (sd) {
    result$sd <- chance * sqrt(pmax(expm1(log_moment(2) - 2 * first), 0))
    # That difference loses its digits where the link is so narrow that a slope will do.
    by_slope <- stats::make.link(family$link)$mu.eta(link$mean) * sqrt(link$variance)
    result$sd <- ifelse(link$variance < 1e-5, by_slope, result$sd)
  }
  result
}

# The `mean` and `sd` of a new observation. Student's t has no sd with two degrees of freedom or fewer.
predictive_moments <- function(predictive) {
  family <- predictive$family
  response <- mean_response(family, predictive$link, predictive$control, sd = TRUE)
  # The mean of the variance function over the link.
  noise <- if (family$name == "student") {
    predictive$values[["sigma"]]^2 * predictive$values[["df"]] / max(predictive$values[["df"]] - 2, 0)
  } else if (family$name == "binomial") {
    pmax(response$mean * (1 - response$mean) - response$sd^2, 0)
  } else {
    grid <- link_grid(predictive, predictive$link$mean, Inf, reach = 9)
    rowSums(grid$weights * predictive$record$variance(exp(grid$nodes), predictive$values))
  }
  list(mean = response$mean, sd = sqrt(response$sd^2 + noise / predictive$weights))
}

predictive_log_density <- function(predictive, y) {
  weights <- predictive$weights
  tilted_moments(predictive$family, predictive$values, y, weights, predictive$link, predictive$control)$log_mass
}

# What multiplies y to give the count that a discrete family's cdf takes.
count_scale <- function(predictive) if (predictive$record$weights_are == "trials") predictive$weights else 1

# P(Y < y) and P(Y <= y), as `below` and `up_to`.
predictive_position <- function(predictive, y) {
  if (predictive$record$is_discrete) {
    count <- round(y * count_scale(predictive))
    return(list(below = predictive_cdf(predictive, count - 1), up_to = predictive_cdf(predictive, count)))
  }
  up_to <- predictive_cdf(predictive, y)
  list(below = up_to * (y > predictive$record$support[1L]), up_to = up_to)
}

# Nodes and weights that average over each row's link, as matrices. They crowd within `width` of `center`, so that one
# trapezoid rule, in asinh((link - center) / width), resolves both the normal and a much sharper step there.
link_grid <- function(predictive, center, width, reach = 5.5) {
  mean <- predictive$link$mean
  sd <- pmax(sqrt(predictive$link$variance), 1e-8 * abs(mean), 1e-100)
  center <- (center - mean) / sd
  width <- pmin(pmax(width / sd, 1e-3, abs(center) - reach), 1e3)
  from <- asinh((-reach - center) / width)
  span <- asinh((reach - center) / width) - from
  count <- ceiling(max(span * (2 + 1.2 * sqrt(width^2 + pmin(center^2, reach^2))), 2 * reach / 0.7))
  u <- from + outer(span, (seq_len(count) - 0.5) / count)
  z <- center + width * sinh(u)
  weights <- exp(-z^2 / 2) * cosh(u)
  list(nodes = mean + sd * z, weights = weights / rowSums(weights))
}

# Where P(Y <= q) falls from 1 to 0 as the link grows, and over what `width`.
link_step <- function(predictive, q) {
  record <- predictive$record
  mu <- q
  if (record$is_discrete) mu <- (q + 1) / (count_scale(predictive) + (record$weights_are == "trials"))
  if (predictive$family$link == "log") mu <- ifelse(mu > 0, mu, exp(predictive$link$mean))
  link <- stats::make.link(predictive$family$link)
  center <- link$linkfun(mu)
  width <- 2 * sqrt(record$variance(mu, predictive$values) / predictive$weights) / link_slope(predictive$family, mu)
  list(center = center, width = if (link$name == "identity") width else pmin(width, 2))
}

# P(Y <= q), where a binomial's q counts successes.
predictive_cdf <- function(predictive, q) {
  record <- predictive$record
  q <- rep_len(q, length(predictive$weights))
  is_past <- q >= record$support[2L] * count_scale(predictive)
  result <- as.double(is_past)
  result[is.na(predictive$link$mean + predictive$link$variance + predictive$weights)] <- NA
  open <- which(q >= record$support[1L] & !is_past & !is.na(result))
  for (rows in split(open, seq_along(open) %/% 4096L)) {
    part <- subset_predictive(predictive, rows)
    step <- link_step(part, q[rows])
    grid <- link_grid(part, step$center, step$width)
    mu <- inverse_link(part$family, if (part$family$link == "log") pmin(pmax(grid$nodes, -300), 300) else grid$nodes)
    result[rows] <- rowSums(grid$weights * record$cdf(q[rows], mu, part$weights, part$values))
  }
  pmin(result, 1)
}

# The least y with P(Y <= y) >= p.
predictive_quantile <- function(predictive, p) {
  record <- predictive$record
  # The search is over x, on which the cdf is nearly a normal one.
  to_y <- if (record$is_discrete) function(x) floor(exp(x)) - 1 else if (record$support[1L] == 0) exp else identity
  typical <- inverse_link(predictive$family, predictive$link$mean)
  noise <- record$variance(typical, predictive$values) / predictive$weights
  if (record$support[1L] == 0) {
    size <- typical + record$is_discrete / count_scale(predictive)
    start <- log(size * count_scale(predictive)) + record$is_discrete * log1p(0.5 / (size * count_scale(predictive)))
    spread <- sqrt(predictive$link$variance * (typical / size)^2 + log1p(noise / size^2))
  } else {
    start <- typical
    spread <- sqrt(predictive$link$variance + noise)
  }
  at_zero <- if (record$support[1L] == 0) predictive_cdf(predictive, 0) >= p else FALSE
  open <- which(!at_zero & is.finite(start + spread))
  result <- ifelse(rep_len(at_zero, length(start)), 0, NA_real_)
  excess <- function(x, rows) {
    cdf <- predictive_cdf(subset_predictive(predictive, open[rows]), to_y(x))
    pmin(pmax(stats::qnorm(cdf), -8), 8) - stats::qnorm(p)
  }
  is_settled <- function(lower, upper, last) {
    if (!record$is_discrete) return(abs(last) < 1e-5)
    is.finite(upper - lower) & to_y(upper) - to_y(lower) <= pmax(1, 1e-7 * to_y(lower))
  }
  root <- find_crossings(excess, start[open] + stats::qnorm(p) * spread[open], spread[open], is_settled)
  result[open] <- to_y(if (record$is_discrete) root$upper else root$last)
  result / count_scale(predictive)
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

# A response for each value in the matrix `links`, which has a row for each of the predictive's.
draw_responses <- function(predictive, links) {
  mu <- inverse_link(predictive$family, links)
  weights <- rep_len(predictive$weights, length(mu))
  known <- which(weights > 0 & is.finite(mu))
  replace(links * NA_real_, known, predictive$record$draw(mu[known], weights[known], predictive$values))
}
