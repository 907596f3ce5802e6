# The total log mass of a chunk's rows at their cavities, as the family's parameters move between two sweeps.
#
# An `anchor` holds it, and its gradient, at the values where all the rows were last integrated. Of many rows, a sample
# gives the rest:
#   F(t) = F(t0) + F'(t0) (t - t0) + [S(t) - S(t0) - S'(t0) (t - t0)]
# with S the sample's estimate of F. This is smooth, and errs only by a few percent of the second-order term. Each sweep
# moves the anchor, so a result's likelihood is exact.

mass_sample_size <- 4000

# `value` and `gradient`, in the model's observed `values` on their link scales.
total_log_mass <- function(chunk, values) {
  anchor <- chunk$anchor
  if (identical(anchor$cavities, cavities_of(chunk$held$rows))) {
    if (identical(anchor$values, values)) return(anchor$total)
    if (anchor$is_sampled) return(sampled_log_mass(chunk, values))
  }
  rows <- chunk$held$rows
  # A missing response is skipped, and the index recycles over its columns.
  rows$y[!is_counted_row(chunk$arrangement)] <- NA
  set_anchor(chunk, values, tilted_rows(chunk$observation, rows, values, chunk$control))
}

cavities_of <- function(rows) rows[c("cavity_mean", "cavity_variance")]

# From the `tilted` moments of the chunk's rows. Returns their total.
set_anchor <- function(chunk, values, tilted) {
  rows <- chunk$held$rows
  counted <- is_counted_row(chunk$arrangement)
  gradient <- if (isTRUE(counted)) tilted$gradient else counted * tilted$gradient
  total <- list(
    value = sum(tilted$log_mass[counted]), gradient = observed_gradient(chunk$observation, gradient, rows$z)
  )
  is_large <- mean(counted) * nrow(gradient) > 3 * mass_sample_size
  is_sampled <- is_large && is.null(rows$z) && is.finite(sum(unlist(total)))
  chunk$anchor <- list(
    cavities = cavities_of(rows), values = values, total = total, is_sampled = is_sampled,
    row_gradient = if (is_sampled) gradient
  )
  total
}

sampled_log_mass <- function(chunk, values) {
  observation <- chunk$observation
  sample_total <- function(sample, values) {
    tilted <- tilted_rows(observation, sample$rows, values, chunk$control)
    list(value = sum(sample$weights * tilted$log_mass), gradient = colSums(sample$weights * tilted$gradient))
  }
  anchor <- chunk$anchor
  if (is.null(anchor$sample)) {
    sample <- informative_rows(anchor$row_gradient, is_counted_row(chunk$arrangement))
    sample$rows <- subset_of(chunk$held$rows, sample$rows)
    anchor[c("sample", "row_gradient")] <- list(c(sample, sample_total(sample, anchor$values)), NULL)
    chunk$anchor <- anchor
  }
  is_linear <- names(values) %in% observation$parameters$name[observation$parameters$link == "identity"]
  step <- ifelse(is_linear, values - anchor$values, log(values / anchor$values))
  now <- sample_total(anchor$sample, values)
  missed <- anchor$total$gradient - anchor$sample$gradient
  value <- anchor$total$value + now$value - anchor$sample$value + sum(missed * step)
  list(value = value, gradient = now$gradient + missed)
}

# Some `rows`, with the `weights` that make them stand for all. Half are chosen by what they tell of each parameter, so
# that those of a rare class are all there.
informative_rows <- function(gradient, counted) {
  information <- gradient^2
  shares <- drop(information %*% (1 / pmax(colSums(information), 1e-300))) / ncol(gradient)
  chance <- pmin(mass_sample_size / 2 * (shares + counted / (mean(counted) * length(shares))), 1)
  rows <- which(diff(floor(cumsum(c(0.5, chance)))) > 0)
  list(rows = rows, weights = 1 / chance[rows])
}

# In a sample of blocks, some rows are there only as neighbours.
is_counted_row <- function(arrangement) {
  if (is.null(arrangement$counted)) TRUE else by_original_row(arrangement$counted, arrangement)
}

# The gradient in the observed values, from each row's in the family's parameters and then in the log of its sigma.
observed_gradient <- function(observation, by_row, z) {
  unname(c(colSums(by_row), if (!is.null(z)) core_inner(z, by_row[, ncol(by_row)]) * observation$noise$unit))
}
