# A model for the noise: log sigma_i = log sigma + z_i' gamma. The columns z are centred on the training rows, so
# `sigma` is the geometric mean of their noise. A noise model is plain data, and NULL when the noise is constant:
#   kept, names, center    the columns of the design's z that are not aliased
#   axes                   the combinations of those that the coefficients belong to (see noise_axes())
#   unit, range            of each combination; a coefficient of one `unit` is a large one
#   start                  the values by name that a restart brings, or NULL
#   inputs, waves          in place of `kept` and `axes`, for sigma = "varying" in a fit of format 2

is_noise_formula <- function(sigma) inherits(sigma, "formula")

# That asks for a local scale, which is learnt after the search.
is_varying <- function(sigma) is.character(sigma)

is_noise_model <- function(sigma) is_noise_formula(sigma) || is_varying(sigma)

# What `sigma` says of the parameter of that name.
constant_sigma <- function(sigma) {
  if (!is_noise_model(sigma)) return(sigma)
  if (!is.null(attr(sigma, "start"))) sgp_estimate(attr(sigma, "start")[["sigma"]])
}

check_sigma <- function(sigma) {
  if (is_noise_formula(sigma)) {
    if (length(sigma) != 2L) sgp_abort("`sigma` has a left-hand side. Give a one-sided formula, such as ~ group.")
    return(sigma)
  }
  if (is.character(sigma)) return(structure(check_choice(sigma, "sigma", "varying"), start = attr(sigma, "start")))
  check_parameter(sigma, "sigma", zero = TRUE)
}

new_noise_model <- function(sigma, train) {
  if (!is_noise_formula(sigma) || !length(train$z)) return(NULL)
  kept <- sort(independent_columns(train$z, colMeans(train$z))$kept)
  if (!length(kept)) return(NULL)
  z <- train$z[, kept, drop = FALSE]
  noise <- list(kept = kept, names = paste0("sigma.", colnames(z)), center = colMeans(z), start = attr(sigma, "start"))
  noise$axes <- noise_axes(centered_basis(z, noise$center), as.matrix(train$y)[, 1L])
  z <- noise_columns(noise, train)
  c(noise, list(unit = 1 / apply(z, 2L, stats::sd), range = apply(z, 2L, function(column) diff(range(column)))))
}

# Combinations of the centred columns z that no choice of labels, contrasts or units can change. They are orthonormal
# once each row is weighted by its leverage. The rows of a level then weigh 1 together, so that independent coefficients
# give a factor's levels independent noises of one prior. The order of the response y settles their rotation.
noise_axes <- function(z, y) {
  whitener <- function(z) backsolve(core_upper_factor(z), diag(ncol(z)))
  leverage <- 1 / nrow(z) + rowSums(core_product(z, whitener(z))^2)
  z <- sqrt(leverage) * centered_basis(z, colSums(leverage * z) / sum(leverage))
  axes <- whitener(z)
  z <- core_product(z, axes)
  place <- rank(y) / length(y)
  rotation <- core_eigen(core_inner(sqrt(place) * z))$vectors
  leaning <- drop(colSums(sqrt(leverage) * place * z) %*% rotation)
  axes %*% t(t(rotation) * ifelse(leaning < 0, -1, 1))
}

# The matrix that takes the parameters of these `names` to those of stated_model().
to_formula_columns <- function(noise, names) {
  map <- diag(length(names))
  own <- match(noise$names, names)
  if (!is.null(noise$axes)) map[own, own] <- noise$axes
  map
}

# A model as the user sees it, with the noise's coefficients on the formula's own columns.
stated_model <- function(noise, model) {
  if (!is.null(noise$axes)) model$observed[noise$names] <- noise$axes %*% model$observed[noise$names]
  model
}

# Format 2's "varying" had cosines of the inputs, alone and in pairs, for its columns.
saved_waves <- function(noise, points) {
  places <- lapply(noise$inputs, function(input) {
    values <- points$x[, input$column]
    if (is.null(input$knots)) values else stats::approx(input$knots, input$places, values, rule = 2L)$y
  })
  wave <- function(input, frequency) {
    levels <- noise$inputs[[input]]$levels
    if (frequency == 0L) return(1)
    if (is.null(levels)) sqrt(2) * cos(pi * frequency * places[[input]]) else 2 * (places[[input]] == levels[frequency])
  }
  z <- matrix(0, nrow(points$x), nrow(noise$waves))
  waves <- noise$waves
  for (i in seq_len(ncol(z))) z[, i] <- wave(waves[i, "first"], waves[i, "j"]) * wave(waves[i, "second"], waves[i, "k"])
  z
}

noise_columns <- function(noise, points) {
  if (is.null(noise)) return(NULL)
  z <- if (is.null(noise$waves)) points$z[, noise$kept, drop = FALSE] else saved_waves(noise, points)
  z <- unname(centered_basis(z, noise$center))
  if (is.null(noise$axes)) z else core_product(z, noise$axes)
}

# No column can change the noise more than e^10 times over the training rows.
noise_parameters <- function(noise) {
  if (is.null(noise)) return(NULL)
  most <- 10 / noise$range
  table <- new_parameters(NULL, "noise", -most, most,
    inputs = noise$names, name = noise$names, block = "noise", link = "identity", start = 0,
    unit = noise$unit, prior_sd = 1.5 / noise$unit
  )
  table$input[] <- NA
  if (!is.null(noise$start)) table$value <- solve(noise$axes, unname(noise$start[noise$names]), tol = 0)
  table
}

# log(sigma_i / sigma) for the rows of `z`.
noise_log_ratio <- function(noise, values, z) if (is.null(noise)) 0 else drop(core_product(z, values[noise$names]))

# sigma_i^2 / weight_i for rows that have a sigma.
squared_scale <- function(observation, rows, values) {
  values[["sigma"]]^2 * exp(2 * noise_log_ratio(observation$noise, values, rows$z)) / rows$given_weights
}
