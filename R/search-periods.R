# Starts for periods, from the periodogram.

# For each period's row of the table, its candidates: the peaks, and twice the first in case it is a harmonic.
candidate_periods <- function(problem) {
  table <- problem$parameters
  lapply(which(table$role == "period"), function(i) {
    if (!is.na(table$value[i])) return(table$value[i])
    bounds <- c(table$lower[i], table$upper[i])
    peaks <- unlist(lapply(problem$layout$leaves[[table$leaf[i]]]$inputs, function(j) {
      spectral_peaks(problem$rows$x[, j], response_of(problem$rows), bounds, table$bounded[i])
    }))
    if (length(peaks)) unique(c(peaks, 2 * peaks[1L])) else table$start[i]
  })
}

most_cycles <- 1.1e6

spectral_peaks <- function(t, y, bounds, bounded) {
  count <- length(unique(t))
  if (count < 5L) return(NULL)
  span <- diff(range(t))
  position <- (t - min(t)) / span
  # Irregular times can show a period far shorter than their typical gap.
  cycles <- min(span / bounds[1L], if (bounded) most_cycles else max(count, min(20 * count, 5e4)), most_cycles)
  residual <- detrended(position, y)
  power <- periodogram(position, residual, cycles)
  frequency <- seq_along(power) / oversampling

  # Times on a lattice cannot tell a frequency from its aliases, so the search stops halfway to the lattice's own.
  window <- periodogram(position, rep(1 / length(t), length(t)), cycles)
  lattice <- frequency[window > 0.7 & frequency > count / 4][1L]
  peaks <- local_peaks(power)
  peaks <- peaks[span / frequency[peaks] <= bounds[2L] & (bounded | !(frequency[peaks] > lattice / 2 + 1) %in% TRUE)]
  # A trend's power falls with frequency, so peaks are also ranked against the power around them.
  around <- stats::runmed(power, 2L * min(50L * oversampling, length(power) %/% 8L) + 1L)
  strongest <- function(score) utils::head(peaks[order(signif(score[peaks], 2L), decreasing = TRUE)], 3L)
  chosen <- unique(c(strongest(power), strongest(power / pmax(around, .Machine$double.xmin))))

  span / vapply(frequency[chosen], refine_frequency, 0, position, residual)
}

# What a parabola leaves of y, with any waves of so many `cycles` from position 0 to 1.
detrended <- function(position, y, cycles = numeric()) {
  angles <- outer(position, 2 * cycles)
  stats::.lm.fit(cbind(outer(position - 0.5, 0:2, `^`), cospi(angles), sinpi(angles)), y)$residuals
}

local_peaks <- function(power) which(diff(sign(diff(power))) < 0) + 1L

# The grid leaves a phase error of up to a tenth of a cycle.
refine_frequency <- function(near, position, values) {
  exact <- function(shift) Mod(sum(values * exp(2i * pi * (near + shift) * position)))
  near + stats::optimize(exact, c(-1, 1) / oversampling, maximum = TRUE, tol = 0.01)$maximum
}

oversampling <- 4L

# The power at 1, 2, ... times 1 / `oversampling` cycles, up to `cycles`, for positions from 0 to 1. Rows are binned
# far more finely than the shortest period.
periodogram <- function(position, values, cycles) {
  bins <- stats::nextn(ceiling(max(6 * cycles, 64)))
  bin <- round(position * bins) + 1
  series <- numeric(oversampling * bins)
  series[sort(unique(bin))] <- rowsum(values, bin)
  Mod(stats::fft(series)[seq_len(max(floor(oversampling * cycles), 8L)) + 1L])^2
}
