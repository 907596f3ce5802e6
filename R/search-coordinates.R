# The coordinates in which the optimiser moves: the logs of the estimated parameters over their units, except that a
# length scale's levels off as it grows, as -log(1 / l^2 + offset) / 2. In plain logs an irrelevant input would creep
# towards its bound for many iterations, and an input that fewer rows had found irrelevant would have no gradient to
# come back by.

# `value` is the negative log likelihood of the model on n rows.
search_coordinates <- function(table, model, value, n) {
  free <- which(!table$fixed)
  unit <- table$unit[free]
  relative <- model_values(model) / table$unit
  # An input's effect is about sd / l, and n rows can detect their typical prediction error over sqrt(n).
  error <- min(typical_error(value, n) / table$response[1L], 1)
  amplitude <- vapply(model$layout$leaves, function(leaf) max(relative[leaf$sd], 1), 0)[table$leaf[free]]
  faintest <- pmax(error / (amplitude * sqrt(n)), 3e-4)
  levels_off <- table$role[free] == "lengthscale" & table$lower[free] * faintest < unit
  # The likelihood's valleys are straight in logs, so an input that still matters levels off only much later.
  dormant <- levels_off & relative[free] * faintest > 1
  offset <- ifelse(dormant, faintest^2, ifelse(levels_off, (faintest / 10)^2, 0))

  encode <- function(values) -log((unit / values[free])^2 + offset) / 2
  list(
    free = free, dormant = dormant, encode = encode, lower = encode(table$lower), upper = encode(table$upper),
    decode = function(point) {
      admissible(replace(table$value, free, unit / sqrt(pmax.int(exp(-2 * point) - offset, 0))), table)
    },
    # From the gradient in the logs of all parameters.
    gradient = function(gradient, values) gradient[free] * (1 + offset * (values[free] / unit)^2)
  )
}
