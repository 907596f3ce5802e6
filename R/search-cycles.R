# A cheap look for a cycle along time: lines in the periodogram that stand out from the power around them.

cycle_settings <- list(
  # It takes this many rows. An input needs this many values, and is regular if this share of its gaps are this close.
  rows = 50000L, least_values = 16L, regular_share = 0.75, regular = 0.15,
  # Among at most so many inputs, the others' effects are taken out by polynomials of this degree.
  most_columns = 8L, degree = 3L,
  # A cycle repeats at least this often, and at most this often for each value and in all.
  least_repeats = 1.8, repeats_per_value = 2, most_repeats = 5e4,
  # The power around a line is the median of so many frequencies on each side. A line has this many times as much.
  around = 12L, strength = 10,
  # So many peaks are each taken as one of the first so many harmonics. The k-th shows with this chance over k.
  peaks = 8L, harmonics = 6L, chance = 0.9,
  # The log odds at which a cycle is clear. One that is not gets a trial from the first, if it is in a short series.
  least_odds = -2, clear_odds = 5,
  # Its period is fitted with so many harmonics, to this share of a cycle in the whole span. It is taken as a whole
  # number of steps if that slips by less than this share.
  fitted_harmonics = 3L, precision = 1e-4, slip = 0.05
)

# The clearest cycle along any input that may be time, apart from the `known` periods: its `input`, its `period`, its
# `sd`, whether it `is_clear`, and the input's regular `step`, if any. NULL if there is none.
find_cycle <- function(problem, model, inputs, known) {
  rows <- problem$inference$rows(model)
  used <- seq_len(min(nrow(rows$x), cycle_settings$rows))
  weights <- rows$weights[used] %||% rep(1, length(used))
  y <- response_of(rows)[used]
  cycles <- lapply(inputs, function(input) {
    times <- sort.int(unique(rows$x[used, input]))
    if (length(times) < cycle_settings$least_values) return(NULL)
    step <- regular_step(times)
    is_time <- problem$is_time[input] || identical(numeric_inputs(problem), input)
    if (is.null(step) && !is_time) return(NULL)
    at <- match(rows$x[used, input], times)
    # The effects of other inputs can drown a cycle, but taking them out can also take it along. So both get a look.
    is_adjusted <- ncol(rows$x) %in% 2:cycle_settings$most_columns && (is_time || length(times) == length(used))
    adjusted <- if (is_adjusted) {
      without_effects(y, weights, rows$x[used, -input, drop = FALSE], problem$categorical[-input])
    }
    sums <- rowsum(weights * cbind(1, y, adjusted), at)
    looks <- lapply(2:ncol(sums), function(j) clearest_cycle(times, sums[, j] / sums[, 1L], known))
    c(looks[[which.max(vapply(looks, function(look) look$odds %||% -Inf, 0))]], list(input = input, step = step))
  })
  odds <- vapply(cycles, function(cycle) cycle$odds %||% -Inf, 0) - log(max(sum(lengths(cycles) > 0L), 1))
  is_short_series <- is_exact(problem$method) && length(inputs) == 1L
  if (!any(odds > if (is_short_series) cycle_settings$least_odds else cycle_settings$clear_odds)) return(NULL)
  cycle <- cycles[[which.max(odds)]]
  is_clear <- max(odds) > cycle_settings$clear_odds
  c(measure_cycle(cycle), list(input = cycle$input, step = cycle$step, is_clear = is_clear))
}

# y less a low polynomial or the levels' means for each column of x in turn, where the rows are enough to tell those.
without_effects <- function(y, weights, x, categorical) {
  roots <- sqrt(weights)
  for (j in seq_len(ncol(x))) {
    if (!categorical[j]) {
      y <- qr.resid(qr(roots * cbind(1, curve_features(x[, j], cycle_settings$degree, 0L))), roots * y) / roots
    } else if (length(unique(x[, j])) * curve_settings$rows_per_function <= length(y)) {
      level <- match(x[, j], unique(x[, j]))
      y <- y - (rowsum(weights * y, level) / rowsum(weights, level))[level]
    }
  }
  y
}

# Whether an input is time, or has one row at each of its regular steps.
is_series <- function(problem, input) {
  times <- problem$rows$x[, input]
  problem$is_time[input] || !anyDuplicated(times) && !is.null(regular_step(sort.int(times)))
}

# The step between sorted `times`, if most are one step apart, as the first days of months are; otherwise NULL.
regular_step <- function(times) {
  gaps <- diff(times)
  is_step <- abs(gaps / stats::median(gaps) - 1) < cycle_settings$regular
  if (isTRUE(mean(is_step) > cycle_settings$regular_share)) mean(gaps[is_step])
}

# The same for a series at sorted `times`.
clearest_cycle <- function(times, series, known) {
  settings <- cycle_settings
  span <- diff(range(times))
  position <- (times - times[1L]) / span
  harmonics <- seq_len(settings$harmonics)
  series <- detrended(position, series, c(outer(harmonics, span / known)))
  # Taking out what each value shares with the last flattens the spectrum, so that slow swings do not pass for lines.
  memory <- sum(series[-1L] * series[-length(series)]) / sum(series^2)
  if (!is.finite(memory)) return(NULL)
  whitened <- series - memory * c(series[1L], series[-length(series)])
  gap <- stats::quantile(diff(times), 0.25, names = FALSE)
  most <- min(span / (2 * gap), settings$repeats_per_value * length(times), settings$most_repeats) + 1
  power <- periodogram(position, whitened, most)
  width <- min(settings$around * oversampling, (length(power) - 1L) %/% 2L)
  ratio <- power * log(2) / pmax(stats::runmed(power, 2L * width + 1L, "constant"), .Machine$double.xmin)
  # A known cycle whose shape drifts leaves power beside its lines.
  for (line in outer(harmonics, span / known)) ratio[abs(seq_along(ratio) / oversampling - line) < 2] <- 0

  peaks <- local_peaks(power)
  peaks <- utils::head(peaks[order(-ratio[peaks])], settings$peaks)
  # The top of a parabola through each peak.
  shift <- (power[peaks + 1L] - power[peaks - 1L]) / (4 * power[peaks] - 2 * (power[peaks + 1L] + power[peaks - 1L]))
  fundamentals <- outer((peaks + shift) / oversampling, harmonics, `/`)
  odds <- vapply(fundamentals, function(frequency) {
    if (frequency < settings$least_repeats) -Inf else harmonic_odds(ratio[round(frequency * harmonics * oversampling)])
  }, 0)
  if (!any(is.finite(odds))) return(NULL)
  list(
    odds = max(odds) - log(most), position = position, span = span, series = series, whitened = whitened,
    frequency = fundamentals[which.max(odds)], harmonic = col(fundamentals)[which.max(odds)], most = most
  )
}

# The `period` of a cycle by least squares, and its `sd`. With few repeats, leakage shifts the periodogram's peak.
measure_cycle <- function(cycle) {
  settings <- cycle_settings
  lines <- function(frequency, count) frequency * seq_len(min(count, cycle$most %/% frequency))
  left_by <- function(lines, series = cycle$whitened) mean(detrended(cycle$position, series, lines)^2)
  # A strong peak's skirts can pass for the lower lines of a longer cycle, so those must pay BIC's charge.
  own <- lines(cycle$frequency * cycle$harmonic, settings$harmonics)
  lower <- cycle$frequency * setdiff(seq_len(settings$harmonics), cycle$harmonic * seq_len(settings$harmonics))
  lower <- lower[lower < cycle$most]
  n <- length(cycle$series)
  is_longer <- length(lower) && n * log(left_by(own) / left_by(c(own, lower))) > 2 * length(lower) * log(n)
  near <- if (isTRUE(is_longer)) cycle$frequency else cycle$frequency * cycle$harmonic
  count <- length(lines(near, settings$fitted_harmonics))
  frequency <- stats::optimize(
    function(frequency) left_by(frequency * seq_len(count)), near + c(-0.5, 0.5) / oversampling,
    tol = settings$precision
  )$minimum
  whole <- whole_period(cycle$span / frequency, cycle$step)
  list(
    period = if (abs(cycle$span / whole - frequency) < cycle_settings$slip) whole else cycle$span / frequency,
    sd = sqrt(max(mean(cycle$series^2) - left_by(frequency * seq_len(count), cycle$series), 0))
  )
}

whole_period <- function(period, step) if (is.null(step)) period else max(round(period / step), 1) * step

# The log Bayes factor for lines at the harmonics of one frequency, from their power over that around them. That power
# is itself estimated, so the ratios have a heavy tail.
harmonic_odds <- function(ratios) {
  settings <- cycle_settings
  log_density <- function(mean) -(settings$around + 1) * log1p(ratios / (mean * settings$around)) - log(mean)
  chance <- settings$chance / seq_along(ratios)
  strong <- pmax(settings$strength, ratios)
  sum(log(1 - chance + chance * exp(pmin(log_density(strong) - log_density(1), 700))), na.rm = TRUE)
}
