# A component's posterior (see R/posterior.R) at its own sums, with the `basis` that its rows were conditioned by.

own_posterior <- function(fit, method, rows) {
  sums <- drawn_sums(fit)
  if (!is_low_rank(method) || any(vapply(sums, is.null, NA))) {
    rows <- rows %||% likelihood_rows(fit, paste0("Prediction by \"", method, "\""))
  }
  posteriors <- Map(function(model, draw, sums) {
    own <- if (!is.null(rows)) drawn_rows(fit, rows, model)
    jittered_posterior(fit, replace(model, "method", method), own, fit$arrangement, sums, draw$exact_mean)
  }, drawn_models(fit), fit$draws, sums)
  c(average_posteriors(posteriors), list(basis = fit$basis))
}

jittered_posterior <- function(fit, model, rows, arrangement, sums = NULL, exact_mean = NULL) {
  posterior <- least_jitter(model, function(model) {
    tryCatch(new_posterior(model, rows, arrangement, sums, fit$neighbors, fit$control, exact_mean),
      sgp_singular_error = function(e) NULL
    )
  })$value
  c(posterior, list(rows = rows))
}
