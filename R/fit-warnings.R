# How the search ended, and the warnings for the endings that leave the user something to do.

convergence_words <- function(convergence) {
  switch(convergence$status,
    converged = paste("converged after", convergence$evaluations, "evaluations"),
    fixed = "not needed, as every parameter is fixed",
    `not started` = "not run (max_iter = 0)",
    limit = "stopped at `max_iter`, before converging",
    stalled = if (is_near_optimum(convergence)) {
      paste("stalled with little left to gain, after", convergence$evaluations, "evaluations")
    } else {
      "could not improve the likelihood, and stopped before converging"
    },
    failed = "could not improve the likelihood, and stopped before converging"
  )
}

# Less than a unit of log likelihood changes no conclusion, and nor does a closer fit to data without noise.
is_near_optimum <- function(convergence) {
  convergence$status == "stalled" && (isTRUE(convergence$expected_gain <= 1) || isTRUE(convergence$is_noise_free))
}

warn_if_unfinished <- function(fit, estimate) {
  for (words in noise_group_words(fit)) sgp_warn(words, class = "sgp_group_warning")
  remedy <- switch(fit$convergence$status,
    limit = "Raise `max_iter` in sgp_control().",
    stalled = ,
    failed = "Give other starts with sgp_estimate(), or use a simpler kernel."
  )
  if (!is.null(remedy) && !is_near_optimum(fit$convergence)) {
    sgp_warn("The optimiser ", convergence_words(fit$convergence), ". ", remedy, class = "sgp_convergence_warning")
  } else if (fit$model$sigma == 0 && interpolation_error(estimate) > 1e-3) {
    sgp_warn(
      "`sigma` is 0, but this kernel is too smooth to pass through the data within rounding error. ",
      "Let `sigma` be estimated, or use a rougher kernel such as kernel_matern(0.5).",
      class = "sgp_interpolation_warning"
    )
  } else if (isTRUE(estimate$evaluation$error > max(0.01 * fit$nobs, 2))) {
    sgp_warn(
      "`family` fits some rows so badly that the fit did not settle, and may be inaccurate. Look for wild responses, ",
      "or use a family with more spread, such as family_negbin() for counts.",
      class = "sgp_convergence_warning"
    )
  } else if (has_too_many_scales(fit)) {
    sgp_warn(
      "`prior` is \"none\", but with more than one length scale for every two rows, maximum likelihood can follow the ",
      "noise and give intervals that are too narrow. Use prior = \"weak\", or fewer inputs.",
      class = "sgp_overfit_warning"
    )
  } else if (fit$convergence$sigma_at_floor && sum(fit$parameters$kind == "warp") > fit$nobs / 3) {
    sgp_warn(
      "`warp` has so many parameters for these rows that it can pass through them by chance, and the intervals are ",
      "then far too narrow. Warp fewer inputs, or leave `kernel` out.",
      class = "sgp_overfit_warning"
    )
  } else if (has_lost_signal(fit, estimate$pilot)) {
    sgp_warn(
      "`inducing` has too few points to follow the signal that an exact fit to a few of the rows finds, so this fit ",
      "is all noise. Raise `inducing`, or use method = \"vecchia\".",
      class = "sgp_convergence_warning"
    )
  }
}

# Without noise, the fit misses row i by nugget k_ii a_i, and the sum of nugget k_ii a_i^2 is at most the quadratic.
# This is that bound on the root mean square, as a share of the response's spread.
interpolation_error <- function(estimate) {
  rows <- estimate$rows
  prior <- unexplained_variance(estimate$model, rows$x, estimate$problem$control)[["prior"]]
  slack <- max(estimate$model$nugget, .Machine$double.eps) * prior
  unit <- estimate$problem$parameters$unit[estimate$problem$parameters$role == "sigma"]
  sqrt(max(estimate$evaluation$quadratic, 0) * slack / nrow(rows$x)) / unit
}

has_too_many_scales <- function(fit) {
  scales <- sum(fit$parameters$role == "lengthscale" & !fit$parameters$fixed)
  fit$spec$prior == "none" && fit$convergence$converged && scales > max(fit$nobs / 2, 10)
}

has_lost_signal <- function(fit, pilot) {
  unit <- fit$parameters$unit[fit$parameters$role == "sigma" & !fit$parameters$fixed]
  is_low_rank(fit$method) && fit$nobs > 50 && isTRUE(pilot$sigma < 0.7 * unit & fit$model$sigma > 0.99 * unit)
}
