# How the optimiser ended, and the warnings for the endings that leave the user something to do.

convergence_record <- function(state, table) {
  last <- length(table$kind)
  at_floor <- !table$fixed[last] && !table$bounded[last] && state$model$sigma <= table$lower[last] * 1.01
  # Near zero noise, rounding error hides the last of the climb, and nothing is to be gained by going on.
  noise_free <- state$model$sigma <= 2e-3 * table$unit[last]
  status <- switch(state$status,
    stalled = if (noise_free || !isTRUE(state$expected > 1)) "converged" else "stalled",
    abandoned = "converged",
    state$status
  )
  list(
    status = status, converged = status %in% c("converged", "fixed"), iterations = state$steps %||% 0L,
    evaluations = state$evaluations, sigma_at_floor = at_floor
  )
}

convergence_words <- function(convergence) {
  switch(convergence$status,
    converged = paste("converged after", convergence$evaluations, "evaluations"),
    fixed = "not needed, as every parameter is fixed",
    `not started` = "not run (max_iter = 0)",
    limit = "stopped at `max_iter`, before converging",
    stalled = "stopped where no step gained, before converging"
  )
}

warn_if_unfinished <- function(fit, state) {
  remedy <- switch(fit$convergence$status,
    limit = "Raise `max_iter` in sgp_control().",
    stalled = "Give other starts with sgp_estimate(), or use a simpler kernel."
  )
  if (!is.null(remedy)) {
    sgp_warn("The optimiser ", convergence_words(fit$convergence), ". ", remedy, class = "sgp_convergence_warning")
  } else if (isTRUE(state$misfit > 1e-3)) {
    sgp_warn(
      "With `sigma = 0` the fit should pass through the data, but this kernel is too smooth to do so within rounding ",
      "error. Let `sigma` be estimated, or use a rougher kernel such as kernel_matern(0.5).",
      class = "sgp_interpolation_warning"
    )
  } else if (has_too_many_scales(fit)) {
    sgp_warn(
      "With more than one length scale for every two rows, the fit can follow the noise and its intervals are likely ",
      "to be too narrow. Use fewer inputs, or share one length scale with ard = FALSE.",
      class = "sgp_overfit_warning"
    )
  } else if (has_lost_signal(fit, state)) {
    sgp_warn(
      "An exact fit to a few of the rows finds a signal that the inducing points are too few to follow, so this fit ",
      "is all noise. Raise `inducing`, or use method = \"vecchia\".",
      class = "sgp_convergence_warning"
    )
  }
}

has_too_many_scales <- function(fit) {
  scales <- sum(fit$parameters$role == "lengthscale" & !fit$parameters$fixed)
  fit$convergence$converged && scales > max(fit$nobs / 2, 10)
}

has_lost_signal <- function(fit, state) {
  last <- length(fit$parameters$kind)
  is_low_rank(fit$model) && isTRUE(state$scouted_signal > 3 * weak_signal && is.finite(state$scouted_signal)) &&
    !fit$parameters$fixed[last] && fit$model$sigma > 0.99 * fit$parameters$unit[last]
}
