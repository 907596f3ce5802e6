# In many dimensions no few hundred neighbours stand in for all rows, yet on moderate data the exact GP's mean costs
# only some dozens of passes over the kernel. So a "vecchia" fit whose sizes were left to us, and which found a use for
# inducing points, keeps the `weights` C^-1 (y - H beta) of the exact mean. Its variances stay those of "vecchia".

most_exact_mean_rows <- 20000L

# The fit with `exact_mean` for its present rows, or without if they are too many or the solve is too slow to converge.
with_exact_mean <- function(fit) {
  fit$exact_mean <- NULL
  if (!isTRUE(fit$neighbors$by_default) || inducing_count(fit$model) == 0L || fit$nobs > most_exact_mean_rows) {
    return(fit)
  }
  control <- fit$control
  rows <- likelihood_rows(fit, "The exact mean")
  beta <- cpp_likelihood(fit$sums, inducing_count(fit$model), FALSE, thread_count(control))$beta
  # More neighbours than the fit's save more steps than they cost.
  rows$neighbors <- earlier_neighbors(fit$model, rows$x, min(100L, nrow(rows$x) - 1L), control)
  source <- local_source(rows, fit$model, control, cache = 0)
  on.exit(source$close())
  sums <- source$sums(fit$model)
  if (is.null(sums)) return(fit)
  # What the solve leaves must be small beside the typical error of a prediction.
  misfit <- 0.03 * typical_error(-fit$loglik, fit$nobs)
  weights <- solve_exactly(source, fit$model, sums, rows, rows$r %*% c(-beta, 1), control, 0.005, misfit, 100L)
  if (!is.null(weights)) fit$exact_mean <- list(weights = weights, beta = beta)
  fit
}

# Asking for a number of neighbours asks for the mean that they give.
prefer_exact_mean <- function(posterior, exact_mean, control) {
  if (is.null(exact_mean)) return(posterior)
  by_neighbors <- posterior$predict
  exact <- mean_posterior(posterior$model, posterior$rows$x, exact_mean$weights, exact_mean$beta, control)
  posterior$predict <- function(request) {
    if (!is.null(request$k)) return(by_neighbors(request))
    result <- if (request$variance) by_neighbors(request)
    result$mean <- exact$predict(replace(request, "variance", FALSE))$mean
    result
  }
  posterior
}
