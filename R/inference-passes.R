# What inference does to each chunk of a source (see R/engine-source.R). Every result adds over the chunks.

inference_passes <- list(
  # The `gaussian` sums, and the `correction` that sites add to their value. In a sweep, the sites first move `step` of
  # the way to those that the last comparison wanted, and the correction waits for the new cavities.
  sums = function(chunk, model, step = NULL) {
    held <- chunk$held
    if (isTRUE(step > 0) && !is.null(held$wanted)) {
      held$rows <- move_sites(held$rows, held$wanted, step)
      held$wanted <- NULL
    }
    sums <- chunk_at(chunk, model)$engine$sums(model)
    if (is.null(sums)) return(NULL)
    list(gaussian = sums, correction = if (is.null(step)) site_terms(chunk, model$observed)$correction %||% 0 else 0)
  },

  # The engine's gradient, with its `rows` gathered into the derivatives in the model's `observed` values.
  gradient = function(chunk, model, sums, reml) {
    observation <- chunk$observation
    rows <- chunk$held$rows
    terms <- site_terms(chunk_at(chunk, model), model$observed)
    by_row <- if (is.null(terms)) !is.null(observation$noise) else !is.null(terms$followed$gradient)
    share <- chunk$engine$gradient(model, sums, reml, by_row)
    if (is.null(share) || has_constant_noise(observation) || !length(model$observed)) return(share)
    if (is.null(terms)) {
      return(replace(share, "rows", list(observed_gradient(observation, cbind(2 * share$rows), rows$z))))
    }
    by_sites <- if (by_row) {
      slopes <- site_gradient(rows, terms$followed, share$rows, is_counted_row(chunk$arrangement))
      observed_gradient(observation, slopes, rows$z)
    }
    replace(share, "rows", list((by_sites %||% 0) - terms$mass$gradient))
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
    set_anchor(chunk, model$observed, compared$tilted)
    list(distances = distances, correction = site_terms(chunk, model$observed)$correction)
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

# The chunk, with its engine brought up to date with its rows and the model.
chunk_at <- function(chunk, model) {
  observation <- chunk$observation
  rows <- chunk$held$rows
  weights_move <- !is.null(observation$noise) ||
    has_sites(observation) && (has_sigma(observation$family) || sites_follow(observation, rows))
  now <- list(rows = rows, values = if (weights_move) model$observed)
  if (identical(now, chunk$loaded)) return(chunk)
  load_chunk(chunk, pseudo_rows(observation, rows, model))
  chunk$loaded <- now
  chunk
}

# The `followed` precisions, the total log `mass` of the rows that count, and their `correction`; or NULL without sites.
site_terms <- function(chunk, values) {
  if (!has_sites(chunk$observation)) return(NULL)
  rows <- chunk$held$rows
  earlier <- chunk$terms
  has_same_rows <- identical(rows, earlier$rows)
  if (has_same_rows && identical(values, earlier$values)) return(earlier)
  followed <- followed_sites(chunk$observation, rows, values, gradient = TRUE)
  normal <- if (has_same_rows && is.null(followed$gradient)) {
    earlier$normal
  } else {
    sum(site_log_density(rows, followed)[is_counted_row(chunk$arrangement)])
  }
  mass <- total_log_mass(chunk, values)
  chunk$terms <- list(
    rows = rows, values = values, followed = followed, normal = normal, mass = mass, correction = normal - mass$value
  )
  chunk$terms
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
