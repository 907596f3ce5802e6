#' Draw from the posterior
#'
#' @description
#' Joint draws of the function at the rows of `newdata`,
#' \deqn{f \sim N(\mu, \Sigma),}
#' with the mean and covariance of `predict(cov.fit = TRUE)`; a new observation adds its own noise. Rows with equal
#' inputs have equal draws of the function. Under the weak prior of [sgp_fit()], each draw has its own
#' plausible parameters.
#'
#' @section Checking a model:
#' The draws are conditional on the data: the function and each group's effect stay near what was fitted. Draws at the
#' training rows therefore lie closer to the data than new data would, and a check that is built on them, as by DHARMa,
#' finds too little dispersion in a flexible fit. Use `residuals(fit, "quantile")` and `plot(fit, "loo")`, which compare
#' each row with its prediction from the others.
#'
#' @details
#' The draws are exact for up to 1,500 distinct rows, if their covariance fits `max_memory`; under `"vecchia"` on large
#' data, for a few dozen.
#'
#' Beyond that they are **approximate**, in time and memory that grow in proportion to the rows. The mean, \eqn{\beta}
#' and the part of the function that the inducing points explain are still exact. The rest is drawn a few points at a
#' time, each given the data and its nearest earlier points. Such draws have the spread of `predict(se.fit = TRUE)`
#' closely, and their correlations less closely the farther apart the points are.
#'
#' @param object An `sgp_fit`.
#' @param nsim Whole number of draws.
#' @param seed Whole number for [set.seed()], after which the generator's state is put back; or `NULL` to go on from its
#'   current state.
#' @param newdata Data frame, as for [predict.sgp_fit()]. If missing, the training rows.
#' @param latent Logical: whether to draw the function, without noise, in place of new observations. Under a family
#'   that is the link.
#' @param weights Numeric vector, looked up in `newdata`, or a one-sided formula: the noise precisions of the new rows.
#'   New observations from a weighted fit need them.
#' @param trend_uncertainty Logical: whether \eqn{\beta} varies between draws.
#' @param ... Not used; any argument here brings a warning that names it.
#' @param exclude Character vector or `NULL`: terms to leave out; see [population].
#' @param re.form Formula, `NA` or `NULL`: the group terms that keep their fitted effects. As in lme4, the others have
#'   new effects in each draw. The default keeps all.
#' @return A data frame with a row for each row of `newdata`, `NA` for an incomplete row, and columns `sim_1`, `sim_2`
#'   and so on. Its `"seed"` attribute is as in [simulate()]. As for [glm()], a factor response gives factors, and a
#'   `cbind()` response gives matrices of successes and failures.
#' @examples
#' fit <- sgp_fit(dist ~ speed, cars)
#' grid <- data.frame(speed = seq(0, 30, by = 0.25))
#' draws <- simulate(fit, 20, seed = 1, newdata = grid, latent = TRUE)
#' matplot(grid$speed, draws, type = "l", lty = 1, col = "grey", xlab = "speed", ylab = "dist")
#' points(cars)
#' @importFrom stats simulate
#' @export
simulate.sgp_fit <- function(object, nsim = 1, seed = NULL, newdata, latent = FALSE, weights = NULL,
                             trend_uncertainty = TRUE, ..., exclude = NULL,
                             re.form = NULL) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  warn_of_dots(..., .caller = "simulate()")
  nsim <- check_count(nsim, "nsim", 1)
  if (!is.null(seed)) check_count(seed, "seed", -.Machine$integer.max)
  with_trend <- check_flag(trend_uncertainty, "trend_uncertainty")
  points <- prediction_points(object, if (!missing(newdata)) newdata, exclude, !check_flag(latent, "latent"))
  points <- in_new_groups(object, points, re.form)
  weights <- if (!latent) new_weights(object, points, substitute(weights), parent.frame())
  check_memory(
    8 * nsim * length(points$complete) * length(fit_components(object)), object$control,
    paste("Drawing", format_count(length(points$complete)), "rows", format_count(nsim), "times"), "Lower `nsim`"
  )
  as_frame <- function(draws) {
    columns <- matrix_columns(unname(pad_rows(draws, points)))
    if (!latent) columns <- lapply(columns, as_response, object, unname(pad_rows(weights, points)))
    new_frame(stats::setNames(columns, paste0("sim_", seq_len(nsim))), make.unique(points$names))
  }
  with_simulation_seed(seed, {
    draws <- latent_draws(object, points, nsim, with_trend)
    if (!latent) draws <- with_noise(object, points, draws, weights, with_trend)
    if (is.list(draws)) lapply(draws, as_frame) else as_frame(draws)
  })
}

# The value of `code` with the "seed" attribute that stats::simulate() describes.
with_simulation_seed <- function(seed, code) {
  workspace <- globalenv()
  if (is.null(workspace$.Random.seed)) stats::runif(1L)
  before <- workspace$.Random.seed
  if (is.null(seed)) return(structure(code, seed = before))
  on.exit(workspace[[".Random.seed"]] <- before)
  set.seed(seed)
  structure(code, seed = structure(seed, kind = as.list(RNGkind())))
}

# The value of `code` under a `seed` of the package's own, with R's generator left as it was.
with_private_seed <- function(seed, code) {
  workspace <- globalenv()
  before <- workspace$.Random.seed
  on.exit(if (is.null(before)) rm(".Random.seed", envir = workspace) else workspace[[".Random.seed"]] <- before)
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  code
}

# A row for each complete row of `points`, and a column for each draw. Where there are several draws of the
# parameters, the attribute "parameter_draw" says which each column has, and "scale" holds any local scale. A joint fit
# has a list of such matrices.
latent_draws <- function(fit, points, nsim, with_trend) {
  if (is_joint(fit)) return(over_components(fit, points, latent_draws, nsim, with_trend))
  if (!nrow(points$x)) return(matrix(0, 0L, nsim))
  if (is.null(fit$scale)) return(unscaled_draws(fit, points, nsim, with_trend))
  mean <- predicted_mean(fit, points)
  scale <- local_scale(fit, points, mean)
  points <- before_scaling(fit, points, scale)
  own <- if (length(fit$scale$covariates)) predicted_mean(fit, points) else mean
  structure((unscaled_draws(fit, points, nsim, with_trend) - own) * scale + mean, scale = scale)
}

unscaled_draws <- function(fit, points, nsim, with_trend) {
  first <- row_groups(cbind(points$x, points$h))
  distinct <- unique(first)
  draws <- with_posterior(fit, fit$method, function(posterior) {
    h <- conditioned_basis(posterior$basis, points$h[distinct, , drop = FALSE])
    request <- new_request(points$x[distinct, , drop = FALSE], h, TRUE, with_trend = with_trend, terms = points$terms)
    posterior$draw(request, nsim) + drop(h %*% posterior$basis$fit)
  })
  from <- attr(draws, "parameter_draw")
  structure(draws[match(first, distinct), , drop = FALSE] + points$offset, parameter_draw = from)
}

# New observations at draws of the link, each with the noise of its own parameters. A row of weight 0 has no
# distribution.
with_noise <- function(fit, points, draws, weights, with_trend) {
  links <- if (is_joint(fit)) {
    predicted_links(fit, points, replace(own_request(fit), "with_trend", with_trend))
  } else {
    link <- list(mean = draws[, 1L], variance = 0, scale = attr(draws, "scale"))
    lapply(drawn_models(fit), function(model) c(link, list(values = model$observed)))
  }
  draw_responses(fit_predictive(fit, points, links, replace(weights, weights == 0, NA)), draws)
}

# Draws in the form that the response was given in, as from simulate() of a glm().
as_response <- function(y, fit, trials) {
  part <- fit$design$parts[[1L]]
  if (has_trials(fit) && part$width == 2L) {
    return(structure(cbind(round(y * trials), trials - round(y * trials)), dimnames = list(NULL, part$suffixes)))
  }
  if (part$type != "text" || any(is_fractional(y), na.rm = TRUE)) return(y)
  labels <- fit$design$classes
  factor(labels[y + has_trials(fit)], labels, ordered = !has_trials(fit) && !is_nominal(fit_record(fit)))
}
