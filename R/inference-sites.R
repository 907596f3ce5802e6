# Expectation propagation. Each row's likelihood is stood in for by a normal site, so that the engine sees a weighted
# Gaussian fit. Beside x and r, such rows hold
#   y, given_weights               the response and weights, as family_response() gives them
#   site, precision                the site's mean and precision on the link's scale; r ends in the mean less a constant
#   site_noise                     the log of the family's working variance when the site was made, or 0
#   cavity_mean, cavity_variance   the link given all other rows, as of the last sweep
#   separation_precision, separation_mean   NULL, or those of the prior of R/family-separation.R

site_fields <- c("site", "precision", "site_noise", "cavity_mean", "cavity_variance")

site_limits <- list(
  # A cavity that beta's uncertainty makes this many times as wide is flat.
  flat = 100,
  # The least precision, on the link's scale or in units of sigma.
  precision = 1e-6,
  # The most that the log of a site's variance follows the parameters, and the precision at which it does so by half.
  follow = 1.4, half_followed = 4,
  # Sites follow only if they have, on average, this share in the precision of their own links.
  followed_leverage = 0.1
)

working_variance <- function(observation, rows, values) {
  working <- family_record(observation$family)$working_variance
  if (is.null(working)) return(NULL)
  working <- working(rows$cavity_mean, values)
  working$log <- working$log + 2 * noise_log_ratio(observation$noise, values, rows$z)
  working
}

# Where each link is set mostly by other rows, a dispersion is seen apart from the kernel, and need not be followed.
sites_follow <- function(observation, rows) {
  record <- family_record(observation$family)
  if (is.null(record$working_variance) || record$in_units) return(!is.null(record$working_variance))
  n <- length(rows$precision)
  some <- seq.int(1L, by = n %/% 2000L + 1L, length.out = n %/% (n %/% 2000L + 1L))
  odds <- rows$precision[some] * rows$cavity_variance[some]
  !isTRUE(mean(odds / (1 + odds)) < site_limits$followed_leverage)
}

# Each site's `precision` at these values, and the `gradient` of the log of its variance in them. Following a dispersion
# lets the search trade it against the kernel between sweeps. That is safe only so far, and only for a precise site,
# whose likelihood is nearly normal.
followed_sites <- function(observation, rows, values, gradient = FALSE) {
  if (!sites_follow(observation, rows)) return(list(precision = rows$precision))
  working <- working_variance(observation, rows, values)
  rate <- if (family_record(observation$family)$in_units) {
    # The share of a known value's precision that the site has.
    pmin(rows$precision * exp(rows$site_noise) / rows$given_weights, 1)
  } else {
    rows$precision / (rows$precision + site_limits$half_followed)
  }
  share <- tanh(rate * (working$log - rows$site_noise) / site_limits$follow)
  list(
    precision = rows$precision * exp(-site_limits$follow * share),
    gradient = if (gradient) rate * (1 - share^2) * working$gradient
  )
}

# The site_fields for rows that have no sites yet, whose link is normal about `mean` with the observation's scale.
first_sites <- function(observation, rows, values, mean, control) {
  rows[c("cavity_mean", "cavity_variance")] <- list(mean, rep(observation$scale^2, length(mean)))
  rows$site_noise <- rep_len(working_variance(observation, rows, values)$log %||% 0, length(mean))
  matched <- matched_sites(observation, rows, values, list(site = 0, precision = 0), control)
  replace(rows, c("site", "precision"), matched[c("site", "precision")])[site_fields]
}

# tilted_moments() at the rows' cavities. Where a row is separated, its prior counts as part of its likelihood.
tilted_rows <- function(observation, rows, values, control) {
  link <- list(mean = rows$cavity_mean, variance = rows$cavity_variance)
  weights <- rows$given_weights
  if (!is.null(observation$noise)) weights <- weights * exp(-2 * noise_log_ratio(observation$noise, values, rows$z))
  tilt <- function(link) {
    tilted <- tilted_moments(observation$family, values, rows$y, weights, link, control, for_sites = TRUE)
    if (!is.null(rows$counts)) tilted$log_mass <- tilted$log_mass + log_orders(rows$y, weights, rows$counts)
    tilted
  }
  precision <- rows$separation_precision
  if (is.null(precision)) return(tilt(link))
  shrink <- 1 + precision * link$variance
  gap <- rows$separation_mean - link$mean
  tilted <- tilt(list(mean = rows$separation_mean - gap / shrink, variance = link$variance / shrink))
  tilted$log_mass <- tilted$log_mass - (log(shrink) + precision * gap^2 / shrink) / 2
  tilted$slope <- tilted$slope + precision * (rows$separation_mean - tilted$mean)
  tilted$precision <- tilted$precision + precision
  tilted
}

# The `site` and `precision` that give the `tilted` means and variances. Any larger precision still gives the tilted
# mean, so it is raised to stay positive, and to limit how far the link moves where the `old` site's score is wrong.
matched_sites <- function(observation, rows, values, old, control) {
  tilted <- tilted_rows(observation, rows, values, control)
  pull <- abs(tilted$slope)
  unit <- if (family_record(observation$family)$in_units) sqrt(squared_scale(observation, rows, values)) else 1
  stride <- 2 * sqrt(unit^2 + rows$cavity_variance)
  least <- site_limits$precision * pmax(pull, 1 / unit) / unit
  precision <- pmax(tilted$precision, least, pmin(abs(score_mismatch(old, tilted)), pull) / stride)
  list(site = tilted$mean + tilted$slope / precision, precision = precision, tilted = tilted)
}

# How much harder a row's likelihood pulls on the link than its site does, at the tilted mean.
score_mismatch <- function(rows, tilted) tilted$slope - rows$precision * (rows$site - tilted$mean)

# `cavity` is in the units of r. A row that alone determines a coefficient has a flat one, whose moments are rounding
# error. It gets one that is wide beside its cavity at known beta, so that a wide process is never taken for flat.
with_cavity <- function(observation, rows, cavity) {
  known <- cavity$given_beta %||% cavity
  widest <- site_limits$flat^2 * (known$variance + observation$scale^2)
  flat <- which(!is.finite(cavity$mean + cavity$variance) | cavity$variance > widest)
  rows$cavity_mean <- replace(cavity$mean, flat, known$mean[flat]) + (rows$site - response_of(rows))
  rows$cavity_variance <- replace(pmax(cavity$variance, 1e-14 * observation$scale^2), flat, widest[flat])
  rows
}

# Takes the `cavity` that the source found, with beta integrated out under `reml` and otherwise at its estimate. Gives
# the `rows` with it, the sites that are now `wanted`, the `tilted` moments, and two distances in units of log
# likelihood that add over rows: how far the wanted sites would move each row's `own` posterior, and how far the other
# rows have `moved` it since the last cavity. The first is the sum of the squared `errors`. With them come the sums of
# score_mismatch(), as `pull`, and of the `precision`.
compare_sites <- function(observation, rows, values, cavity, reml, control) {
  before <- rows
  rows$precision <- followed_sites(observation, rows, values)$precision
  rows <- with_cavity(observation, rows, if (reml) cavity else cavity$given_beta)
  working <- working_variance(observation, rows, values)
  if (!is.null(working)) rows$site_noise[] <- working$log
  wanted <- matched_sites(observation, rows, values, rows, control)

  mean <- rows$cavity_mean
  variance <- rows$cavity_variance
  total <- variance + 1 / rows$precision
  moved <- sum((mean - before$cavity_mean)^2 / total + ((variance - before$cavity_variance) / total)^2 / 2) / 2
  pull <- score_mismatch(rows, wanted$tilted)
  # Beta moves with the sites in either case.
  precision <- 1 / pmax(cavity$variance, variance, na.rm = TRUE) + rows$precision
  errors <- c(pull / sqrt(2 * precision), log1p((wanted$precision - rows$precision) / precision) / 2)
  distances <- c(own = sum(errors^2), moved = moved, pull = sum(pull), precision = sum(wanted$precision))
  list(
    rows = rows, wanted = wanted[c("site", "precision")], tilted = wanted$tilted, errors = errors, distances = distances
  )
}

# Moves the sites `step` of the way to the `wanted` ones, in their natural parameters.
move_sites <- function(rows, wanted, step) {
  precision <- step * wanted$precision + (1 - step) * rows$precision
  site <- rows$site + step * wanted$precision / precision * (wanted$site - rows$site)
  with_sites(rows, list(site = site, precision = precision))
}

# log N(site; cavity + site variance). Less its log mass, this is what a row adds to the Gaussian negative log
# likelihood of the sites.
site_log_density <- function(rows, followed) {
  total <- rows$cavity_variance + 1 / followed$precision
  -((rows$site - rows$cavity_mean)^2 / total + log(2 * pi * total)) / 2
}

# Each row's derivatives in the family's parameters by way of its followed site, given that of the Gaussian likelihood
# in the log of its variance. Only the `counted` rows have a correction.
site_gradient <- function(rows, followed, by_variance, counted) {
  total <- rows$cavity_variance + 1 / followed$precision
  corrected <- ((rows$site - rows$cavity_mean)^2 / total - 1) / (2 * total * followed$precision)
  (by_variance + counted * corrected) * followed$gradient
}

# `rows` with glm()'s working response and weights, at each row's posterior mean, in place of the sites. Pooling checks
# that rows scatter as their weights say. These do, whereas a site's precision depends on its own response.
working_rows <- function(observation, rows, values) {
  record <- family_record(observation$family)
  if (record$in_units) return(rows)
  link <- rows$site - (rows$site - rows$cavity_mean) / (1 + rows$precision * rows$cavity_variance)
  working <- working_response(observation$family, values, rows$y, rows$given_weights, finite_link(record, link))
  rows$weights <- pmax(working$precision, site_limits$precision)
  with_sites(rows, list(site = link + pmin(pmax(working$residual, -1e6), 1e6)))
}

# `rows` with some of their site_fields replaced.
with_sites <- function(rows, sites) {
  rows$r[, ncol(rows$r)] <- response_of(rows) + (sites$site - rows$site)
  replace(rows, names(sites), sites)
}
