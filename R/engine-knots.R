# A smooth or periodic term in one number as a cubic spline. Its knots are as close as the rows need: in each interval,
# what the spline misses of the term must be a small share of what the rows there could tell. So their number follows
# the length scale, the smoothness, any warp, the noise and the density of the rows.
#
# Beside a form's usual fields, it has the `knots` with three more beyond each end, the `period` or 0, the summed
# `weights` of one level's rows in each interval, and the share that it is `allowed` to miss.

knot_settings <- list(
  # The least number of intervals, and the most.
  least = 32L, most = 1000L,
  # The share that new knots miss at most, the share at which they are made again, and that for a last resort.
  aim = 0.005, allowed = 0.04, tolerable = 1,
  # Intervals are split at most this often, and their weights come from this many rows.
  rounds = 8L, rows = 20000L
)

# NULL if the term is no such curve, or needs too many knots. As a `last_resort` they may be more, and miss more.
knots_form <- function(parts, model, data, last_resort = FALSE) {
  period <- curve_period(parts, model)
  if (is.null(period) || parts$inputs %in% data$no_knots) return(NULL)
  settings <- knot_settings
  rows <- curve_rows(parts, data, period)
  # The levels of a factor must have more rows than knots.
  most <- min(settings$most, if (!last_resort) cheap_columns(data$n), data$n / (2 * level_count(parts, data)))
  breaks <- if (most >= settings$least) first_breaks(rows$at, rows$ends, settings$least)
  if (length(unique(breaks)) <= settings$least) return(NULL)
  for (round in seq_len(settings$rounds)) {
    form <- spline_form(breaks, period, parts, data, rows)
    missed <- missed_shares(form, model, data$control)
    pieces <- pieces_within(missed, most)
    if (all(pieces == 1)) break
    steps <- (sequence(pieces) - 1L) * rep(diff(breaks) / pieces, pieces)
    breaks <- c(rep(utils::head(breaks, -1L), pieces) + steps, rows$ends[2L])
  }
  if (max(missed) > settings$allowed && last_resort) form$allowed <- settings$tolerable
  if (max(missed) <= form$allowed) form
}

# 0 for a curve that is not periodic, and NULL for a term that knots cannot carry, such as one whose period moves.
curve_period <- function(parts, model) {
  is_periodic <- vapply(parts$leaves, function(leaf) leaf$type == "periodic", NA)
  is_smooth <- vapply(parts$leaves, function(leaf) {
    is_radial(leaf) || leaf$type == "linear" || isTRUE(leaf$fixed_period)
  }, NA)
  if (length(parts$inputs) != 1L || model$layout$categorical[parts$inputs] || !all(is_smooth)) return(NULL)
  periods <- unique(model$theta[unlist(lapply(parts$leaves, function(leaf) leaf$parameters$period))])
  if (all(is_periodic) && length(periods) == 1L && parts$is_plain) periods else 0
}

# Some rows in order: where they are `at`, and the `weights` that they stand for in one level. `least` is what an
# interval without any of them is taken to hold, and `ends` those of all rows.
curve_rows <- function(parts, data, period) {
  some <- seq_len(min(nrow(data$x), knot_settings$rows))
  at <- data$x[some, parts$inputs]
  if (period > 0) at <- at %% period
  weights <- rep_len(data$weights[some] %||% 1, length(some))
  if (length(parts$multiplier)) weights <- weights * data$x[some, parts$multiplier]^2
  if (length(parts$factor)) weights <- weights * sum((tabulate(data$x[some, parts$factor]) / length(some))^2)
  order <- order(at)
  list(
    at = at[order], weights = weights[order] * data$n / length(some), least = (data$n > length(some)) * mean(weights),
    ends = if (period > 0) c(0, period) else data$ends(parts$inputs)
  )
}

# Halfway between even spacing and equal numbers of rows.
first_breaks <- function(sorted, ends, count) {
  at <- unique(c(ends[1L], sorted[round(seq(1, length(sorted), length.out = 8L * count))], ends[2L]))
  if (length(at) < 2L) return(at)
  place <- seq(0, 1, length.out = length(at)) + (at - ends[1L]) / diff(ends)
  replace(stats::approx(place, at, n = count + 1L)$y, c(1L, count + 1L), ends)
}

# The spline interpolates at the means of three knots in a row, or round a circle at the knots.
spline_form <- function(breaks, period, parts, data, rows) {
  count <- length(breaks) - 1L
  if (period > 0) {
    knots <- c(breaks[count - 2:0] - period, breaks, breaks[2:4] + period)
    at <- knots[2L + seq_len(count)]
  } else {
    knots <- breaks[c(1L, 1L, 1L, seq_along(breaks), rep(count + 1L, 3L))]
    first <- knots[1L + seq_len(count + 3L)]
    at <- first + (knots[2L + seq_len(count + 3L)] - first + (knots[3L + seq_len(count + 3L)] - first)) / 3
  }
  below <- c(0L, findInterval(breaks[2:count], rows$at), length(rows$at))
  form <- new_form("knots", parts, data, cbind(at), 1e-3,
    knots = knots, period = period, weights = pmax(diff(c(0, cumsum(rows$weights))[below + 1L]), rows$least),
    allowed = knot_settings$allowed
  )
  # A sparse term's covariance is inverted, which takes the whole jitter.
  if (form$sparse) replace(form, "jitter", 1) else form
}

form_breaks <- function(form) form$knots[4:(length(form$knots) - 3L)]

# For each interval, the variance that the spline misses over that of the mean of its rows.
missed_shares <- function(form, model, control) {
  breaks <- form_breaks(form)
  # Two places, lest a short period hide at one.
  at <- utils::head(breaks, -1L) + outer(diff(breaks), c(0.5, 0.31))
  x <- form$points[rep(1L, length(at)), , drop = FALSE]
  x[, form$inputs] <- at
  model[c("forms", "jitter")] <- list(list(form), max(model$jitter, 1e-10))
  missed <- matrix(core_interpolation_error(model, x, control) %||% Inf, nrow(at), 2L)
  replace(pmax(missed[, 1L], missed[, 2L]) * form$weights / model$sigma^2, form$weights == 0, 0)
}

# Into how many pieces to split each interval, with at most `most` in all. Halving an interval of a smooth curve cuts
# its share by 2^6 or more.
pieces_within <- function(missed, most) {
  wanted <- pmin((missed / knot_settings$aim)^(1 / 6), most)
  for (scale in 0.9^(0:100)) {
    pieces <- pmax(ceiling(scale * wanted), 1)
    if (sum(pieces) <= most) break
  }
  pieces
}

is_coarse <- function(form, model, control) max(missed_shares(form, model, control)) > form$allowed

knots_cover <- function(form, x) {
  form$period > 0 || all(x[, form$inputs] >= min(form$knots) & x[, form$inputs] <= max(form$knots))
}
