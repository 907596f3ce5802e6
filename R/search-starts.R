# Starting values. Each is a vector over the whole parameter table; the search screens them by their posterior.

# Amplitudes and the noise are shares of their units, and a stretch multiplies length scales.
start_settings <- list(
  # The usual noise, and the two on each rung of the ladder, whose stretches fall by at most this factor.
  noise = 0.3, ladder_noise = c(0.1, 0.6), rung = 3,
  # The shortest stretch spans this many gaps between neighbours, and is at most this.
  gaps = 3, finest = 0.3,
  # An additive model's curves start no shorter than this stretch, which their first knots can follow.
  finest_curve = 0.1,
  # A sum gets this many starts for each term, up to a limit. Their longest stretch, the least share of their shortest
  # term, and the range of the noise beside that term.
  mixed_per_term = 15L, most_mixed = 60L, longest = 4, least_share = 0.01, mixed_noise = c(0.05, 0.55),
  # From this many inputs some starts favour one, and up to this many a pair. Its length scale in spreads, the others'
  # stretch, and the noise.
  sparse_inputs = 4L, paired_inputs = 50L, favored = 0.6, faded = 5, sparse_noise = 0.5,
  # The stretches for a step in smoothness, and the least noise of the nearer one for a smoother kernel.
  smoothness_stretches = c(1.4, 3), smoother_noise = 0.05,
  low_rank_stretches = c(1, 2, 4)
)

# A share at which a term is as good as absent.
faint_amplitude <- 1e-3

# Length scales at `stretch` times the default start and amplitudes at `share` of their units, each one number or one
# for each term of the kernel; `noise` as a share of its unit; and the `periods`, one for each period's row.
start_values <- function(problem, stretch = 1, noise = start_settings$noise, share = NULL, periods = NULL) {
  table <- problem$parameters
  terms <- length(problem$layout$terms)
  term <- leaf_terms(problem$layout)[table$leaf]
  values <- table$start
  scales <- table$role == "lengthscale" & !table$inert
  values[scales] <- (values * rep_len(stretch, terms)[term])[scales]
  amplitudes <- table$block == "kernel" & table$power != 0
  values[amplitudes] <- (values * rep_len(share %||% sqrt((1 - noise^2) / terms), terms)[term]^table$power)[amplitudes]
  values[table$role == "sigma"] <- noise * table$unit[table$role == "sigma"]
  if (length(periods)) values[table$role == "period"] <- periods
  admissible(ifelse(is.na(table$value), values, table$value), table)
}

# For each term, the stretch at which its length scales are about the distance between neighbours among n rows.
finest_stretch <- function(problem, n) {
  table <- problem$parameters
  scales <- which(table$role == "lengthscale" & !table$inert)
  term <- leaf_terms(problem$layout)[table$leaf[scales]]
  vapply(seq_along(problem$layout$terms), function(i) {
    own <- scales[term == i]
    if (!length(own)) return(1)
    dimensions <- round(max(table$start[own] / table$unit[own])^2)
    # Values that come in bursts are closer together than their spread suggests.
    bursts <- if (dimensions == 1L) min(table$spacing[own] / table$unit[own]) * problem$n / n
    min(start_settings$gaps * c(n^(-1 / dimensions), bursts[bursts > 0]), start_settings$finest)
  }, 0)
}

# Starts for rows as dense as n. A later stage keeps the periods of the `best` model so far.
propose_starts <- function(problem, n, best = NULL) {
  is_period <- problem$parameters$role == "period"
  periods <- if (is.null(best)) candidate_periods(problem) else as.list(model_values(best)[is_period])
  finest <- finest_stretch(problem, n)
  starts <- if (length(finest) == 1L) ladder_starts else mixed_starts
  unique(starts(problem, finest, periods))
}

stretch_ladder <- function(from, to) {
  exp(seq(log(from), log(to), length.out = ceiling(log(from / to, start_settings$rung)) + 1L))
}

ladder_starts <- function(problem, finest, periods) {
  grid <- expand.grid(
    stretch = stretch_ladder(1, finest), noise = start_settings$ladder_noise,
    period = seq_len(max(lengths(periods), 1L))
  )
  Map(function(stretch, noise, choice) {
    start_values(problem, stretch, noise, periods = pick_periods(periods, choice))
  }, grid$stretch, grid$noise, grid$period)
}

# Counting through `choice` gives each period's row its candidates in turn, each at its own pace.
pick_periods <- function(periods, choice) {
  vapply(seq_along(periods), function(i) periods[[i]][(choice %/% i) %% length(periods[[i]]) + 1L], 0)
}

# Terms that start alike stay alike. So each start deals them distinct length scales, from long to short, and gives the
# shorter ones less of the variance. What multiplies a period is its slow envelope.
mixed_starts <- function(problem, finest, periods) {
  settings <- start_settings
  count <- length(finest)
  table <- problem$parameters
  periodic <- table$leaf[table$role == "period"]
  seasonal <- vapply(problem$layout$terms, function(term) any(term %in% periodic), NA)
  ranked <- which(!seasonal & finest < 1)
  lapply(seq_len(min(settings$mixed_per_term * count, settings$most_mixed)), function(draw) {
    u <- seeded_uniforms(2L * count + 2L, problem$control$seed, draw)
    depth <- numeric(count)
    depth[ranked] <- (rank(u[ranked]) - u[count + ranked]) / length(ranked)
    fall <- settings$least_share^u[2L * count + 1L]
    start_values(problem,
      stretch = settings$longest * (finest / settings$longest)^ifelse(seasonal, u[seq_len(count)] / 3, depth),
      noise = fall * (settings$mixed_noise[1L] + diff(settings$mixed_noise) * u[2L * count + 2L]),
      share = fall^ifelse(seasonal, 0.5, depth), periods = pick_periods(periods, draw)
    )
  })
}

# Uniform numbers from one of the seed's streams.
seeded_uniforms <- function(size, seed, stream) {
  grid <- max(size, 1000L)
  (seeded_sample(grid, size, (seed %% 10000L) * 1000L + stream) - 0.5) / grid
}

# Among many inputs, a signal in one or two is invisible from a start that weighs all alike. These favour each input,
# and each pair.
sparse_starts <- function(problem) {
  settings <- start_settings
  table <- problem$parameters
  in_first <- leaf_terms(problem$layout)[table$leaf] %in% 1L
  scales <- which(table$role == "lengthscale" & is.na(table$value) & !table$inert & in_first)
  if (length(scales) < settings$sparse_inputs) return(list())
  faded <- start_values(problem, settings$faded, settings$sparse_noise)
  groups <- c(as.list(scales), if (length(scales) <= settings$paired_inputs) utils::combn(scales, 2L, simplify = FALSE))
  lapply(groups, function(group) admissible(replace(faded, group, settings$favored * table$unit[group]), table))
}

# A rougher kernel needs longer length scales to describe the same data, the more so the smoother the data. A smoother
# one cannot pass off noise as signal.
smoothness_starts <- function(problem, model, leaf, direction) {
  table <- problem$parameters
  scales <- table$role == "lengthscale" & table$leaf %in% leaf
  noise <- table$role == "sigma"
  unique(lapply(start_settings$smoothness_stretches^-direction, function(stretch) {
    values <- model_values(model)
    values[scales] <- values[scales] * stretch
    least <- (direction > 0L && stretch > 0.5) * start_settings$smoother_noise
    values[noise] <- pmax(values[noise], least * table$unit[noise])
    admissible(values, table)
  }))
}

low_rank_starts <- function(problem, model, rows) {
  table <- problem$parameters
  noise <- table$role == "sigma"
  unique(lapply(start_settings$low_rank_stretches, function(stretch) {
    values <- admissible(model_values(model) * ifelse(table$role == "lengthscale", stretch, 1), table)
    jittered <- replace(with_values(model, values), "jitter", max(model$jitter, max(jitter_ladder)))
    left <- unexplained_variance(jittered, rows$x, problem$control)[["unexplained"]]
    values[noise] <- pmin(sqrt(values[noise]^2 + left * typical_weight(rows)), table$unit[noise])
    admissible(values, table)
  }))
}
