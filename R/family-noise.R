# Noise that varies: log sigma_i = log sigma + z_i' gamma. The columns z are centred on the training rows, so `sigma` is
# the geometric mean of their noise. A noise model is plain data, and NULL when the noise is constant:
#   names, center, unit, range     of the columns; a coefficient of one `unit` is a large one
#   start                          the values by name that a restart brings, or NULL
#   kept                           for a formula, the columns of the design's z that are not aliased
#   inputs, waves, prior_sd        for "varying": see varying_noise()

is_noise_formula <- function(sigma) inherits(sigma, "formula")

is_noise_model <- function(sigma) is_noise_formula(sigma) || is.character(sigma)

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

new_noise_model <- function(sigma, train, control) {
  if (!is_noise_model(sigma)) return(NULL)
  noise <- if (is_noise_formula(sigma)) formula_noise(train$z) else varying_noise(train$x, train$design$columns)
  if (!length(noise$names)) return(NULL)
  check_memory(
    16 * nrow(train$x) * length(noise$names), control,
    paste("A noise model of", length(noise$names), "columns"), "Give `sigma` a formula with fewer columns"
  )
  z <- uncentered_noise_columns(noise, train)
  noise$start <- attr(sigma, "start")
  noise$center <- colMeans(z)
  noise$unit <- if (is.null(noise$waves)) 1 / apply(z, 2L, stats::sd) else 1
  noise$range <- apply(z, 2L, function(column) diff(range(column)))
  noise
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

formula_noise <- function(z) {
  if (!length(z)) return(NULL)
  kept <- sort(independent_columns(z, colMeans(z))$kept)
  list(names = paste0("sigma.", colnames(z))[kept], kept = kept)
}

# Cosines of the inputs, alone and in pairs, with a prior that falls with their frequency. Together they are the leading
# eigenfunctions of a rough process for log sigma. A row of `waves` is the product of the `first` input's wave of
# frequency `j` and the `second`'s of frequency `k`; frequency 0 is constant. A factor's waves are its commonest levels.
varying_noise <- function(x, columns) {
  total_sd <- 0.8
  most_frequency <- 16L
  most_waves <- min(60, max(nrow(x) / 6, 4))
  inputs <- lapply(which(columns$is_input), function(j) noise_input(x[, j], j, columns$categorical[j], most_frequency))
  inputs <- Filter(function(input) input$count > 0L, inputs)
  if (!length(inputs)) {
    sgp_abort("`sigma` is \"varying\", but the kernel has no input that varies. Give a formula, such as ~ group.")
  }
  counts <- vapply(inputs, `[[`, 0L, "count")
  is_factor <- vapply(inputs, function(input) !is.null(input$levels), NA)
  waves <- data.frame(first = rep(seq_along(inputs), counts), j = sequence(counts), second = 1L, k = 0L)
  waves$variance <- 1 / ifelse(is_factor[waves$first], counts[waves$first], waves$j^2)
  numeric <- which(!is_factor)
  if (choose(length(numeric), 2L) <= most_waves) {
    low <- seq_len(most_frequency %/% 2L)
    pairs <- expand.grid(first = numeric, j = low, second = numeric, k = low)
    pairs <- pairs[pairs$first < pairs$second & pairs$j <= counts[pairs$first] & pairs$k <= counts[pairs$second], ]
    pairs$variance <- (pairs$j^2 + pairs$k^2)^-1.5 / (length(numeric) - 1)
    waves <- rbind(waves, pairs)
  }
  # Waves of equal variance stay or go together, so the order of the inputs does not matter.
  place <- rank(-waves$variance, ties.method = "max")
  waves <- waves[place <= max(most_waves, min(place)), ]
  names <- columns$name[vapply(inputs, `[[`, 0L, "column")]
  partners <- ifelse(waves$k > 0L, paste0(":", names[waves$second], ".", waves$k), "")
  labels <- paste0(names[waves$first], ".", waves$j, partners)
  list(
    names = paste0("sigma.", labels), inputs = inputs, waves = as.matrix(waves[c("first", "j", "second", "k")]),
    prior_sd = total_sd * sqrt(waves$variance / sum(waves$variance))
  )
}

# A number is put on [0, 1] halfway between its rank and its place in its range, so that neither a cluster nor a long
# tail takes all the detail.
noise_input <- function(values, column, is_categorical, most_frequency) {
  distinct <- sort(unique(values))
  count <- min(length(distinct) - 1L, most_frequency)
  if (is_categorical) {
    common <- distinct[order(-tabulate(match(values, distinct)))]
    if (count > 1L) count <- min(length(distinct), most_frequency)
    return(list(column = column, count = count, levels = common[seq_len(count)]))
  }
  knots <- unique(stats::quantile(values, seq(0, 1, length.out = 33L), names = FALSE, type = 1L))
  rank <- (findInterval(knots, sort(values)) + findInterval(knots, sort(values), left.open = TRUE)) / 2
  to_unit <- function(at) (at - at[1L]) / (at[length(at)] - at[1L])
  list(column = column, count = count, knots = knots, places = (to_unit(rank) + to_unit(knots)) / 2)
}

# `points` are a design's rows. Beyond the training rows a wave stays at its last value.
uncentered_noise_columns <- function(noise, points) {
  if (is.null(noise$waves)) return(points$z[, noise$kept, drop = FALSE])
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
  if (!is.null(noise)) unname(centered_basis(uncentered_noise_columns(noise, points), noise$center))
}

# No column can change the noise more than e^10 times over the training rows.
noise_parameters <- function(noise) {
  if (is.null(noise)) return(NULL)
  most <- unname(10 / noise$range)
  table <- new_parameters(NULL, "noise", -most, most,
    inputs = noise$names, name = noise$names, block = "noise", link = "identity", start = 0,
    penalized = !is.null(noise$waves), unit = unname(noise$unit), prior_sd = noise$prior_sd %||% 1.5
  )
  table$input[] <- NA
  if (!is.null(noise$start)) table$value <- unname(noise$start[noise$names])
  table
}

# log(sigma_i / sigma) for the rows of `z`.
noise_log_ratio <- function(noise, values, z) if (is.null(noise)) 0 else drop(core_product(z, values[noise$names]))

# sigma_i^2 / weight_i for rows that have a sigma.
squared_scale <- function(observation, rows, values) {
  values[["sigma"]]^2 * exp(2 * noise_log_ratio(observation$noise, values, rows$z)) / rows$given_weights
}

# Fisher's information on the coefficients, from leave-one-out residuals whose `latent` variance is not noise.
noise_information <- function(observation, rows, values, latent) {
  noise <- squared_scale(observation, rows, values)
  tails <- if ("df" %in% names(values)) values[["df"]] / (values[["df"]] + 3) else 1
  2 * tails * crossprod(rows$z * (noise / (noise + latent)))
}
