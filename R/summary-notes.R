# What a summary says when the numbers alone would mislead.

fit_notes <- function(fit) {
  unexplained <- (fit$inducing$unexplained %||% 0) * prior_variance(fit)
  noise <- typical_noise(fit)
  as.character(c(noise_note(fit, unexplained, noise), coverage_note(fit, unexplained, noise)))
}

# The mean of k(x, x) over the rows, with the factors of a product taken as independent.
prior_variance <- function(fit) {
  variances <- leaf_variances(fit)
  sum(vapply(fit$model$layout$terms, function(term) prod(variances[term]), 0))
}

leaf_variances <- function(fit) {
  theta <- fit$model$theta
  vapply(fit$model$layout$leaves, function(leaf) {
    if (leaf$type == "linear") sum((fit$spread[leaf$inputs] / theta[leaf$lengthscales])^2) else theta[leaf$sd]^2
  }, 0)
}

# The mean noise variance of a row; NA for a weighted fit that no longer holds its weights.
typical_noise <- function(fit) {
  if (fit$weighted && !length(fit$weights)) NA_real_ else fit$model$sigma^2 * mean(1 / (fit$weights %||% 1))
}

noise_note <- function(fit, unexplained, noise) {
  at_floor <- isTRUE(fit$convergence$sigma_at_floor)
  is_fic <- fit$method == "fic" || fit$method == "vecchia" && fit$neighbors$fit == 0L
  estimated <- !utils::tail(fit$parameters$fixed, 1L)
  if (is_fic && estimated && (at_floor || isTRUE(noise < unexplained / 10))) {
    paste(
      if (at_floor) "sigma is at its floor," else "sigma is small beside the unexplained variance,",
      "and is no estimate of the noise: under FIC, the variance that the inducing points leave unexplained can stand",
      "in for noise. Prediction intervals include both, and still hold. To estimate the noise, use",
      if (is.null(fit$shards)) "method = \"vecchia\" with neighbours, or \"exact\"." else "method = \"vfe\"."
    )
  } else if (at_floor) {
    "sigma is at its floor: the kernel accounts for all the variation, and the fit treats the data as free of noise."
  }
}

coverage_note <- function(fit, unexplained, noise) {
  share <- fit$inducing$unexplained %||% 0
  matters <- if (is.na(noise)) share > 0.05 else share > 1e-3 && unexplained > noise / 4
  if (is_low_rank(fit$model) && matters) {
    paste0(
      "The inducing points miss enough of the function to cost accuracy. Raise `inducing`",
      if (is.null(fit$shards)) ", or use method = \"vecchia\"", "."
    )
  }
}
