# The observation model says how the response scatters about the function. Everything else sees rows with Gaussian
# noise of variance sigma^2 / weight. It is plain data:
#   family, sigma      see R/family.R; and what the user gave for a constant sigma
#   noise              see R/family-noise.R
#   level, scale       under a family, the typical link and its spread
#   parameters         the family's rows of the parameter table
#   information        under a link, the share of the link's variance that one row would explain
#   start              the values at which the first sites are made
#   separation         see R/family-separation.R
#   restricted         under a family, whether the search integrates beta out
#   counts_trials      whether a binomial response is a proportion, so that new rows need their trials
#   has_copies, weight_unit   what R/family-copies.R makes of rows and weights that repeat

has_sites <- function(observation) !is_gaussian(observation$family)

has_constant_noise <- function(observation) !has_sites(observation) && is.null(observation$noise)

# The weak prior is flat in beta, and integrating beta out gives the restricted likelihood. Under a family that takes
# sites of its own, so it is done only where a group's variance would otherwise be clearly too small.
integrates_beta <- function(observation, prior) {
  prior == "weak" && (!has_sites(observation) || isTRUE(observation$restricted))
}

# Whether the response fixes the scale of the link. Classes alone do not, and the integral over beta would then grow
# without limit with the kernel's sd. A row fixes it if it is away from the ends of y's range, where the cuts between
# classes cannot move, or if it has the inputs of a row with another y.
fixes_link_scale <- function(record, train) {
  point <- row_groups(train$x)
  y <- as.matrix(train$y)[, 1L]
  fixing <- point %in% point[y != y[point]] | is.null(record$classes) & record$side(train$y) == 0
  mean(fixing) >= 0.5 || length(unique(point[fixing])) > ncol(train$h)
}

has_sigma <- function(family) "sigma" %in% family_record(family)$parameter_names

check_observation <- function(family, sigma) {
  if (!is.null(sigma) && !has_sigma(family)) {
    sgp_abort(
      "`sigma` belongs to Gaussian and Student's t noise, but `family` is ", family_record(family)$label,
      ", whose variance follows from its mean. Drop `sigma`."
    )
  }
  if (is_varying(sigma) && !is_gaussian(family) && !"df" %in% family_record(family)$parameter_names) {
    sgp_abort(
      "`sigma` is \"varying\", which is learnt from residuals, but ", family_record(family)$label,
      " values have none. Give a formula, such as ~ group."
    )
  }
  if (identical(unname(sigma), 0) && !is_gaussian(family)) {
    sgp_abort("`sigma` is 0, but ", family_record(family)$label, " noise needs a positive scale. Let it be estimated.")
  }
}

check_family_method <- function(family, method) {
  if (is_bound(method) && !is_gaussian(family)) {
    sgp_abort(
      "`method` is \"vfe\", whose bound holds only for a Gaussian response, but `family` is ",
      family_record(family)$label, ". Use method = \"fic\"."
    )
  }
}

# A design's rows with their `y` and `weights` checked, and as the family takes them.
with_family_response <- function(family, rows, design) {
  if (is_gaussian(family)) return(rows)
  response <- family_response(family, rows$y, rows$weights, design$response)
  if (is.matrix(rows$y) && family_record(family)$weights_are == "trials") rows$counts <- rows$weights
  rows$weights <- if (is.matrix(rows$y) || !is.null(rows$weights)) response$weights
  rows$y <- unname(response$y) + 0
  rows
}

# `train` is from with_family_response().
new_observation <- function(spec, train) {
  family <- spec$family
  record <- family_record(family)
  observation <- list(family = family, sigma = constant_sigma(spec$sigma), noise = new_noise_model(spec$sigma, train))
  if (record$weights_are == "trials") {
    has_own_trials <- (!train$weighted || !is.null(train$counts)) && any(train$weights != (train$counts %||% 1))
    observation$counts_trials <- has_own_trials || any(record$side(train$y) == 0)
  }
  if (learns_spread(spec, train$design)) observation <- with_repeats_judged(observation, train, spec$control$seed)
  if (is_gaussian(family)) return(observation)
  check_response_varies(family, train$y, train$design$response, train$design$classes)
  if (isTRUE(observation$has_copies)) {
    by_row <- c("x", "h", "y", "weights", if (length(train$offset) > 1L) "offset")
    train[by_row] <- subset_of(train[by_row], without_copies(observation, train))
  }
  with_link_start(observation, train)
}

# What a family takes from a constant fit to the rows.
with_link_start <- function(observation, train) {
  family <- observation$family
  record <- family_record(family)
  weights <- rep_len(train$weights %||% 1, NROW(train$y)) / weight_unit(observation)
  observation <- c(observation, record$start(train$y, weights, train$offset))
  side <- record$side(train$y)
  separation <- separation_prior(train$h[weights > 0, , drop = FALSE], side[weights > 0])
  if (!is.null(separation)) observation$separation <- separation / if (record$in_units) observation$scale else 1
  observation$restricted <- rests_on_few_levels(train$design, train$x, train$h) && fixes_link_scale(record, train)

  link <- observation$level + train$offset
  table <- record$parameters(train$y, weights, link, observation$scale)
  observation$parameters <- table
  table <- bind_parameters(table, noise_parameters(observation$noise))
  start <- admissible(ifelse(is.na(table$value), table$start, table$value), table)
  observation$start <- stats::setNames(start, table$name)
  if (has_sigma(family)) observation$start[["sigma"]] <- 0.3 * observation$scale * sqrt(stats::median(weights))
  if (!record$in_units) {
    signal <- observation$scale^2 * working_response(family, observation$start, 0, weights, link)$precision
    observation$information <- mean(signal / (signal + 1))
  }
  observation
}

# Whether the fit learns how far the rows scatter, from the noise or else from the kernel. Maximum likelihood takes the
# rows as they are.
learns_spread <- function(spec, design) {
  if (spec$prior != "weak" || identical(spec$control$max_iter, 0L)) return(FALSE)
  if (has_sigma(spec$family)) return(is_estimated(spec$sigma))
  given <- unlist(lapply(kernel_leaves(spec$kernel), `[[`, "parameters"), recursive = FALSE)
  is.null(spec$kernel) || length(c(design$groups, design$smooths)) > 0L || any(vapply(given, is_estimated, NA))
}

with_repeats_judged <- function(observation, train, seed) {
  verdict <- judge_repeats(observation, train, seed)
  # The components of a joint fit follow the whole, whose response tells more.
  whole <- train$observation
  if (!is.null(whole$has_copies)) verdict$copies <- whole$has_copies
  if (!is.null(whole$has_copies) && !is.null(row_counts(whole, train))) verdict["weight_unit"] <- whole["weight_unit"]
  observation[c("has_copies", "weight_unit")] <- verdict[c("copies", "weight_unit")]
  sigma <- observation$sigma
  if (verdict$rounding > 0 && has_sigma(observation$family) && is.null(c(sigma$lower, sigma$upper))) {
    least <- verdict$rounding * sqrt(stats::median(train$weights %||% 1) / 12)
    observation$sigma <- sgp_estimate(if (!is.null(sigma$start)) max(sigma$start, least), least)
  }
  observation
}

# `train` with the `response` that a fit starts from, and what the observation model keeps for each row as `observed`.
# `sites` are any that a fit has saved, with the `rows` that they belong to.
observation_rows <- function(observation, train, control, sites = NULL) {
  if (!has_sites(observation)) train$response <- train$y - train$offset
  if (has_constant_noise(observation)) return(train)
  n <- NROW(train$y)
  unit <- weight_unit(observation)
  weights <- rep_len(train$weights %||% 1, n) / unit
  rows <- list(z = noise_columns(observation$noise, train), given_weights = weights)
  if (!has_sites(observation)) return(replace(train, "observed", list(rows)))

  link <- rep_len(observation$level + train$offset, n)
  rows$y <- train$y
  if (!is.null(train$counts)) rows$counts <- train$counts / unit
  if (!is.null(observation$separation)) {
    rows[c("separation_precision", "separation_mean")] <- list(rowSums((train$h %*% observation$separation)^2), link)
  }
  known <- sites$rows
  fresh <- if (length(known)) seq_len(n)[-known] else seq_len(n)
  first <- first_sites(observation, subset_of(rows, fresh), observation$start, link[fresh], control)
  for (name in site_fields) rows[[name]] <- replace(numeric(n), c(known, fresh), c(sites[[name]], first[[name]]))
  train$observed <- c(rows, list(weights = observed_weights(observation, rows, observation$start)))
  train$response <- rows$site - train$offset
  train
}

# Its rows of the parameter table. `scales` are those of observation_scales().
observation_parameters <- function(observation, rows, scales, method) {
  unit <- scales[["noise"]] * sqrt(typical_weight(rows))
  # Sites do not scale with sigma as noise does, so under a family its `power` is 0.
  sigma <- if (has_sigma(observation$family)) {
    new_parameters(observation$sigma, "sigma",
      least = unit * method_records[[method]]$least_sigma, most = unit * 100, block = "noise", role = "sigma",
      unit = unit, start = 0.3 * unit, power = as.double(!has_sites(observation))
    )
  }
  bind_parameters(observation$parameters, sigma, noise_parameters(observation$noise))
}

# The Gaussian rows that a posterior at `model` is built on.
pseudo_rows <- function(observation, rows, model) {
  if (!has_constant_noise(observation)) rows$weights <- observed_weights(observation, rows, model$observed)
  rows
}

observed_weights <- function(observation, rows, values) {
  if (!has_sites(observation)) return(rows$given_weights * exp(-2 * noise_log_ratio(observation$noise, values, rows$z)))
  followed_sites(observation, rows, values)$precision * if (has_sigma(observation$family)) values[["sigma"]]^2 else 1
}

# The spreads that set the scale of the `signal` and of the `noise`.
observation_scales <- function(observation, rows, response) {
  if (family_record(observation$family)$in_units) return(response_scales(rows, response))
  # Without an intercept the signal must cover the link's level too.
  has_level <- ncol(rows$r) > 1L
  c(signal = sqrt(observation$scale^2 + (!has_level) * observation$level^2), noise = observation$scale)
}

# The spreads of the response about its least-squares trend that set the scale of the `signal` and of the `noise`. A row
# of tiny weight may be wild, so it counts for little. Without an intercept the signal must cover the response's level
# too, but the noise need not.
response_scales <- function(rows, response) {
  residual <- response_of(rows)
  # A response that the basis explains has only its rounding error for a scale.
  rounding <- 1e-12 * max(response, -min(response))
  whole <- root_mean_square(residual)
  if (whole <= rounding) return(c(signal = 1, noise = 1) * if (rounding > 0) rounding else 1)
  scales <- if (is.null(rows$weights)) {
    c(signal = whole, noise = root_mean_square(residual - mean(residual)))
  } else {
    weights <- pmin(rows$weights / typical_weight(rows), 1)
    residual <- stats::lm.wfit(basis_of(rows), residual, weights)$residuals
    centered <- residual - stats::weighted.mean(residual, weights)
    c(signal = root_mean_square(residual, weights), noise = root_mean_square(centered, weights))
  }
  ifelse(scales > 1e-12 * whole, scales, whole)
}

# About how many numbers the observation model keeps for each row.
observed_width <- function(observation) {
  length(observation$noise$names) + has_sites(observation) * (length(site_fields) + 5)
}

# What the workers of a pool need of inference, which they are sent once: see R/shards-worker.R.
portable_observation <- function(observation) {
  list(model = observation, width = observed_width(observation), observe = observe_design_rows)
}

observe_design_rows <- function(observation, built, design, control) {
  observation_rows(observation, with_family_response(observation$family, built, design), control)
}

# The parameters of a `bound` kernel, with the family's prior on the sd of the inputs' signal. Groups and the other
# terms of the formula keep the usual one.
with_signal_prior <- function(bound, observation) {
  table <- bound$parameters
  factor <- if (!isTRUE(observation$counts_trials)) family_record(observation$family)$signal_prior
  from_formula <- vapply(bound$layout$leaves, function(leaf) isTRUE(leaf$from_formula), NA)
  is_signal <- table$kind == "sd" & table$power > 0 & !table$leaf %in% which(from_formula)
  replace(table, "prior_mean", list(table$prior_mean + is_signal * log(factor %||% 1)))
}
