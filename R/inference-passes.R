# What inference does to each chunk of a source (see R/engine-source.R). Every result adds over the chunks.

inference_passes <- list(
  # The `gaussian` sums, and the `correction` that sites add to their value. The sites first move `step` of the way to
  # those that the last comparison wanted.
  sums = function(chunk, model, step = 0) {
    held <- chunk$held
    if (step > 0 && !is.null(held$wanted)) {
      held$rows <- move_sites(held$rows, held$wanted, step)
      held$wanted <- NULL
    }
    sums <- chunk_at(chunk, model)$engine$sums(model)
    if (!is.null(sums)) list(gaussian = sums, correction = chunk$terms$correction %||% 0)
  },

  # The engine's gradient, with its `rows` gathered into the derivatives in the model's `observed` values.
  gradient = function(chunk, model, sums, reml) {
    observation <- chunk$observation
    rows <- chunk$held$rows
    terms <- chunk_at(chunk, model)$terms
    by_row <- if (is.null(terms)) !is.null(observation$noise) else !is.null(terms$followed$gradient)
    share <- chunk$engine$gradient(model, sums, reml, by_row)
    if (is.null(share) || has_constant_noise(observation) || !length(model$observed)) return(share)
    counted <- is_counted_row(chunk$arrangement)
    slopes <- if (is.null(terms)) cbind(2 * share$rows) else site_gradient(rows, terms, share$rows, counted)
    replace(share, "rows", list(observed_gradient(observation, slopes, rows$z)))
  },

  # Takes new cavities, and gives the `distances` of compare_sites() with the `correction` at those cavities. One more
  # distance is the `agreement` of the errors with the last ones, their inner product.
  cavities = function(chunk, model, sums, reml) {
    cavity <- chunk_at(chunk, model)$engine$cavities(model, sums)
    compared <- compare_sites(chunk$observation, chunk$held$rows, model$observed, cavity, reml, chunk$control)
    if (!all(is.finite(compared$distances))) return(NULL)
    distances <- c(compared$distances, agreement = sum(compared$errors * chunk$held$errors))
    list2env(compared[c("rows", "wanted", "errors")], chunk$held)
    # The sites have not moved, so the engine's rows still hold.
    chunk$loaded$rows <- compared$rows
    chunk$terms <- site_terms(chunk, model$observed, compared$tilted)
    list(distances = distances, correction = chunk$terms$correction)
  },

  # Makes the sites again, about the trend that was taken out of them.
  restart = function(chunk, model) {
    rows <- chunk$held$rows
    first <- first_sites(chunk$observation, rows, model$observed, rows$site - response_of(rows), chunk$control)
    list2env(list(rows = with_sites(rows, first), wanted = NULL), chunk$held)
    list()
  },

  # The total leave-one-out `loss` of the rows that count, and their `count`.
  left_out = function(chunk, model, sums) {
    cavity <- chunk_at(chunk, model)$engine$cavities(model, sums)
    losses <- left_out_losses(chunk$observation, chunk$held$rows, model$observed, cavity, chunk$control)
    losses <- stats::na.omit(losses[is_counted_row(chunk$arrangement)])
    list(loss = sum(losses), count = length(losses))
  }
)

# The chunk, with its engine and the `terms` of its sites brought up to date with its rows and the model.
chunk_at <- function(chunk, model) {
  observation <- chunk$observation
  now <- list(rows = chunk$held$rows, values = if (!has_constant_noise(observation)) model$observed)
  if (identical(now, chunk$loaded)) return(chunk)
  load_chunk(chunk, pseudo_rows(observation, now$rows, model))
  chunk$terms <- if (has_sites(observation)) site_terms(chunk, model$observed)
  chunk$loaded <- now
  chunk
}

# The `followed` precisions, the `tilted` moments, and the total `correction` of the rows that count.
site_terms <- function(chunk, values, tilted = NULL) {
  rows <- chunk$held$rows
  counted <- is_counted_row(chunk$arrangement)
  followed <- followed_sites(chunk$observation, rows, values, gradient = TRUE)
  if (is.null(tilted)) {
    # A missing response is skipped, and the index recycles over its columns.
    rows$y[!counted] <- NA
    tilted <- tilted_rows(chunk$observation, rows, values, chunk$control)
  }
  list(followed = followed, tilted = tilted, correction = sum(site_correction(rows, followed, tilted)[counted]))
}

# In a sample of blocks, some rows are there only as neighbours.
is_counted_row <- function(arrangement) {
  if (is.null(arrangement$counted)) TRUE else by_original_row(arrangement$counted, arrangement)
}

# The gradient in the observed values, from each row's in the family's parameters and then in the log of its sigma.
observed_gradient <- function(observation, by_row, z) {
  unname(c(colSums(by_row), if (!is.null(z)) core_inner(z, by_row[, ncol(by_row)]) * observation$noise$unit))
}

# Each row's weighted squared residual from its `cavity`; under a family, its negative log density.
left_out_losses <- function(observation, rows, values, cavity, control) {
  if (has_sites(observation)) {
    return(-tilted_rows(observation, with_cavity(observation, rows, cavity), values, control)$log_mass)
  }
  (response_of(rows) - cavity$mean)^2 * (rows$given_weights %||% rows$weights %||% 1)
}

# From the mean loss: the root mean square of the residuals, or the inverse of the typical density.
error_of_loss <- function(observation, loss) if (has_sites(observation)) exp(loss) else sqrt(loss)
