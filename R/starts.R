# Starting values. Each is a full vector of parameter values; the search screens them by likelihood.

# Length scales that put two typical rows `1.4 / multiplier` apart, and a `noise` share of the standard deviation.
# With `local`, typical rows are those of one cluster.
start_values <- function(problem, multiplier = 1, noise = 0.3, amplitudes = NULL, periods = NULL, local = FALSE) {
  table <- problem$table
  leaves <- problem$layout$leaves
  multiplier <- rep_len(multiplier, length(leaves))
  amplitudes <- amplitudes %||% rep(sqrt((1 - noise^2) / length(problem$layout$terms)), length(leaves))
  values <- table$unit * if (local) table$local else 1
  for (i in seq_along(leaves)) {
    leaf <- leaves[[i]]
    scales <- unique(leaf$lengthscales)
    amplitude <- if (leaf$carries) amplitudes[i] else 1
    if (leaf$type == "periodic") {
      values[leaf$shape] <- periods[[i]] %||% values[leaf$shape]
    } else {
      stretch <- sqrt(varying_inputs(leaf, table)) * if (is_radial(leaf)) multiplier[i] else 1 / amplitude
      values[scales] <- ifelse(table$inert[scales], table$upper[scales], values[scales] * stretch)
    }
    values[leaf$sd] <- values[leaf$sd] * amplitude
  }
  values[length(values)] <- values[length(values)] * noise
  admissible(ifelse(is.na(table$value), values, table$value), table)
}

varying_inputs <- function(leaf, table) max(sum(!table$inert[leaf$lengthscales]), 1)

# The multiplier at which a length scale is about the distance between neighbouring rows.
finest_multiplier <- function(leaf, table, n) min(3 * n^(-1 / varying_inputs(leaf, table)), 0.3)

multiplier_ladder <- function(problem, n) {
  finest <- min(vapply(problem$layout$leaves, finest_multiplier, 0, problem$table, n))
  exp(seq(log(1), log(finest), length.out = ceiling(log(1 / finest, 3)) + 1L))
}

candidate_starts <- function(problem, n) {
  starts <- if (length(problem$layout$leaves) == 1L) ladder_starts else mixed_starts
  unique(starts(problem, n, candidate_periods(problem)))
}

ladder_starts <- function(problem, n, periods) {
  grid <- expand.grid(
    multiplier = multiplier_ladder(problem, n), noise = c(0.1, 0.6), period = seq_len(max(lengths(periods), 1L)),
    local = c(FALSE, if (any(problem$table$local < 1)) TRUE)
  )
  Map(function(multiplier, noise, period, local) {
    start_values(problem, multiplier, noise, periods = lapply(periods, `[`, period), local = local)
  }, grid$multiplier, grid$noise, grid$period, grid$local)
}

# With few rows for each length scale the likelihood has many peaks, which differ in the inputs that they favour.
uneven_starts <- function(problem, n) {
  table <- problem$table
  scales <- which(table$role == "lengthscale" & is.na(table$value) & !table$inert)
  if (length(scales) < 3L || length(scales) > n / 2 || n > min(25 * length(scales), 200)) return(NULL)
  lapply(1:4, function(draw) {
    values <- start_values(problem, noise = 0.1)
    values[scales] <- values[scales] * 10^(uniform_draws(problem, length(scales), draw) - 0.5)
    admissible(values, table)
  })
}

uniform_draws <- function(problem, size, draw) {
  cpp_sample(1000L, size, (problem$control$seed %% 10000L) * 1000L + draw) / 1000
}

# Summands that start alike stay alike. So each start deals the leaves distinct length scales, from long to short, and
# gives the shorter ones less of the variance. A leaf that multiplies a periodic one is its slow envelope.
mixed_starts <- function(problem, n, periods) {
  leaves <- problem$layout$leaves
  count <- length(leaves)
  seasonal <- vapply(seq_len(count), function(i) {
    partners <- unlist(Filter(function(term) i %in% term, problem$layout$terms))
    "periodic" %in% vapply(leaves[partners], `[[`, "", "type")
  }, NA)
  ranked <- vapply(leaves, is_radial, NA) & !seasonal
  finest <- vapply(leaves, finest_multiplier, 0, problem$table, n)

  lapply(seq_len(min(12L * count, 60L)), function(draw) {
    u <- uniform_draws(problem, 2L * count + 2L, draw)
    depth <- numeric(count)
    depth[ranked] <- (rank(u[which(ranked)]) - u[count + which(ranked)]) / sum(ranked)
    fall <- 0.01^u[2L * count + 1L]
    start_values(problem,
      multiplier = 4 * (finest / 4)^ifelse(seasonal, u[seq_len(count)] / 3, depth),
      noise = fall * (0.05 + 0.5 * u[2L * count + 2L]),
      amplitudes = fall^ifelse(seasonal, 0.5, depth), local = draw %% 5L < 2L,
      periods = Map(function(found, i) found[(draw %/% i) %% max(length(found), 1L) + 1L], periods, seq_len(count))
    )
  })
}

# For each leaf with a period to find, the peaks of the periodogram, and twice the first in case it is a harmonic.
candidate_periods <- function(problem) {
  lapply(problem$layout$leaves, function(leaf) {
    if (leaf$type != "periodic" || !is.na(problem$table$value[leaf$shape])) return(NULL)
    rows <- subset_of(problem$rows, seq_len(min(nrow(problem$rows$x), 20000L)))
    bounds <- c(problem$table$lower[leaf$shape], problem$table$upper[leaf$shape])
    peaks <- unlist(lapply(leaf$inputs, function(j) spectral_peaks(rows$x[, j], response_of(rows), bounds)))
    if (length(peaks)) unique(c(peaks, 2 * peaks[1L]))
  })
}

spectral_peaks <- function(t, y, bounds) {
  distinct <- sort(unique(t))
  if (length(distinct) < 5L) return(NULL)
  span <- diff(range(t))
  position <- (t - distinct[1L]) / span
  cycles <- min(span / (2 * stats::median(diff(distinct))), 8000)
  # Rows are binned far more finely than the shortest period, and padding makes the frequencies as fine.
  bins <- 2^ceiling(log2(16 * cycles))
  padding <- 8
  residual <- stats::lm.fit(outer(position - 0.5, 0:2, `^`), y)$residuals
  bin <- round(position * bins) + 1
  series <- numeric(padding * bins)
  series[sort(unique(bin))] <- rowsum(residual, bin)
  frequency <- seq_len(floor(padding * cycles))
  power <- Mod(stats::fft(series)[frequency + 1L])^2
  period <- span * padding / frequency
  peaks <- which(diff(sign(diff(power))) < 0) + 1L
  peaks <- peaks[period[peaks] >= bounds[1L] & period[peaks] <= bounds[2L]]
  # A trend's power falls with frequency, so peaks are ranked with that made up for as well as plainly.
  strongest <- function(score) utils::head(peaks[order(score[peaks], decreasing = TRUE)], 2L)
  period[unique(c(strongest(power), strongest(power * frequency)))]
}
