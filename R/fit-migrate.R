# Every function that takes a fit reads it through here, so that the rest of the package knows one format.

read_fit <- function(fit, name = "fit") {
  if (!inherits(fit, "sgp_fit")) sgp_abort("`", name, "` must come from sgp_fit(), not be ", describe(fit), ".")
  if (isTRUE(fit$format_version < format_version)) fit <- migrated(fit)
  if (!identical(fit$format_version, format_version)) {
    sgp_abort(
      "`", name, "` has format version ", describe(fit$format_version), ", and this sparsegp reads versions up to ",
      format_version, ". Update sparsegp."
    )
  }
  fit
}

read_components <- function(fit, name = "fit") fit_components(read_fit(fit, name))

# The whole of a joint fit, or else its one component.
read_model <- function(fit, name = "fit") {
  fit <- read_fit(fit, name)
  if (is_joint(fit)) fit else fit_components(fit)[[1L]]
}

migrated <- function(fit) {
  if (identical(fit$format_version, 1L)) fit <- from_format_1(fit)
  if (identical(fit$format_version, 2L)) fit <- from_format_2(fit)
  fit
}

# Format 1 was always maximum likelihood with sigma as the last parameter, and numbered its kernels and methods.
from_format_1 <- function(old) {
  fit <- old
  fit$design <- migrate_design(old$design)
  kernel <- migrate_kernel(fit)
  last <- lapply(old$parameters, utils::tail, 1L)
  sigma <- new_parameters(old$sigma_given, "sigma", last$lower, last$upper,
    block = "noise", role = "sigma", unit = last$unit, start = last$unit, power = 1
  )
  fit$parameters <- bind_parameters(kernel$parameters, sigma)
  model <- new_model(kernel$layout, fit$parameters, c(old$model$theta, old$model$sigma), old$model$jitter)
  fit$model <- with_method(replace(model, "nugget", old$model$nugget), old$method, old$model$inducing)
  fit$spec <- list(
    kernel = old$kernel, method = if (old$automatic) "auto" else old$method, neighbors = old$neighbors$fit,
    sigma = old$sigma_given, family = gaussian_family, prior = "none"
  )
  fit[c("automatic", "sigma_given")] <- NULL
  fit[c("format_version", "observation", "members", "sigma", "neighbors", "arrangement")] <- list(
    2L, new_observation(fit$spec, NULL), list(), old$model$sigma, old$neighbors$fit,
    if (!is.null(old$neighbors)) migrate_neighbors(old$neighbors$sets)
  )
  fit
}

# Format 2 had one latent function, whose fields stood beside the shared ones. Its `members` were empty where results
# came from the most probable parameters alone, and each chose its own predictor.
from_format_2 <- function(old) {
  fields <- unclass(old)
  fields$design$groups <- lapply(old$design$groups, migrate_group)
  mode <- list(values = model_values(old$model), smoothness = smoothness_of(old$model), exact_mean = old$exact_mean)
  fields$draws <- if (length(old$members)) old$members else list(mode)
  solved <- Filter(length, lapply(fields$draws, `[[`, "exact_mean"))
  fields$predictor <- if (length(solved)) {
    if (isTRUE(solved[[1L]]$is_factored)) "dense" else "iterative"
  } else {
    c(diagonal = "low rank", neighbors = "neighbors", dense = "dense")[[method_records[[old$method]]$whitening]]
  }
  if (!is.null(old$arrangement$most_carried)) fields <- with_migrated_forms(fields)
  if (length(old$sites) && all(old$sites$site_noise == 0)) fields$sites$site_noise[] <- migrated_site_noise(fields)
  new_fit(list(fields[setdiff(names(fields), c("members", "exact_mean"))]))
}

# The carried terms were found again from the rows at each use, and the sums included their priors.
with_migrated_forms <- function(fields) {
  rows <- likelihood_rows(fields, "Reading the fit")
  x <- cell_inputs(rows$x, fields$arrangement)
  fields$model$forms <- migrate_carried(fields$model, x, fields$arrangement$most_carried)
  fields$arrangement$most_carried <- NULL
  rows <- pseudo_rows(fields$observation, rows, fields$model)
  replace(fields, "sums", list(rows_sums(fields$model, rows, fields$arrangement, fields$control)))
}

# The sites of Student's t did not follow sigma, so they kept no record of it.
migrated_site_noise <- function(fields) {
  if (is.null(family_record(fields$observation$family)$working_variance)) return(0)
  working_variance(fields$observation, likelihood_rows(fields, "Reading the fit"), fields$model$observed)$log
}
