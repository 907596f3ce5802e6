# From a fit to the posterior that predicts (see R/posterior.R), with the `basis` that its rows were conditioned by.
# It is rebuilt when needed, and the last few are remembered.

# The `mean`, latent `variance` and joint `covariance` at the complete rows.
predict_moments <- function(fit, points, wanted) {
  count <- nrow(points$x)
  if (wanted$joint) check_joint_memory(fit, count, wanted)
  at <- function(points, wanted) {
    with_posterior(fit, wanted$method, function(posterior) moments_at(posterior, posterior$basis, points, wanted))
  }
  if (is.null(fit$scale) || !wanted$variance) return(at(points, wanted))
  has_covariates <- length(fit$scale$covariates) > 0L
  moments <- at(points, if (has_covariates) replace(wanted, c("variance", "joint"), FALSE) else wanted)
  scale <- local_scale(fit, points, moments$mean)
  if (has_covariates) moments <- replace(at(before_scaling(fit, points, scale), wanted), "mean", list(moments$mean))
  scaled_moments(moments, scale)
}

# The local scale (R/posterior-scale.R) at the complete rows of `points`, or 1 for a fit that has none. It multiplies
# each deviation from their predicted `mean`.
local_scale <- function(fit, points, mean = predicted_mean(fit, points)) {
  if (is.null(fit$scale)) return(1)
  # An input that only the excluded terms read is not known, so it stands at its centre.
  unknown <- which(is_seen_column(fit$design) & !is_seen_column(fit$design, points$exclude))
  points$x[, unknown] <- rep(fit$model$layout$center[unknown], each = nrow(points$x))
  scale_at(fit$scale, points$x, mean - points$offset)
}

predicted_mean <- function(fit, points) {
  wanted <- list(variance = FALSE, joint = FALSE, with_trend = TRUE)
  with_posterior(fit, fit$method, function(posterior) moments_at(posterior, posterior$basis, points, wanted)$mean)
}

# The points whose errors, times the `scale`, are those of `points`. All rows inform the coefficient of a covariate that
# no kernel sees, so its error is not local, and its column is first divided by the scale.
before_scaling <- function(fit, points, scale) {
  columns <- fit$scale$covariates
  center <- rep(fit$scale$covariate_means, each = nrow(points$h))
  points$h[, columns] <- center + (points$h[, columns] - center) / scale
  points
}

# So too for a slope: one that leaves x where it is has only the error of coefficients.
slope_scale <- function(scale, direction) ifelse(rowSums(direction != 0) > 0, scale, 1)

# The moments then carry their `scale`.
scaled_moments <- function(moments, scale) {
  if (length(moments$variance)) moments$variance <- moments$variance * scale^2
  if (length(moments$covariance)) moments$covariance <- moments$covariance * tcrossprod(scale)
  replace(moments, "scale", list(scale))
}

# The same for the links of several draws of the parameters, whose scatter about the `mean` is scaled too.
scaled_links <- function(links, scale, mean = mean_of_links(links)) {
  own <- mean_of_links(links)
  lapply(links, function(link) scaled_moments(replace(link, "mean", list(mean + scale * (link$mean - own))), scale))
}

mean_of_links <- function(links) Reduce(`+`, lapply(links, `[[`, "mean")) / length(links)

moments_at <- function(posterior, basis, points, wanted) {
  h <- conditioned_basis(basis, points$h)
  moments <- posterior$predict(new_request(
    points$x, h, wanted$variance, wanted$joint, wanted$with_trend,
    terms = points$terms, neighbors = wanted$neighbors
  ))
  moments$mean <- moments$mean + drop(h %*% basis$fit) + points$offset
  moments
}

# predict_moments() under each draw of the parameters, with the `values` of those that are not the kernel's.
drawn_moments <- function(fit, points, wanted) {
  at <- function(points) {
    with_posterior(fit, wanted$method, function(posterior) {
      lapply(posterior$by_draw %||% list(posterior), function(drawn) {
        c(moments_at(drawn, posterior$basis, points, wanted), list(values = drawn$model$observed))
      })
    })
  }
  links <- at(points)
  if (is.null(fit$scale)) return(links)
  mean <- mean_of_links(links)
  scale <- local_scale(fit, points, mean)
  scaled_links(if (length(fit$scale$covariates)) at(before_scaling(fit, points, scale)) else links, scale, mean)
}

joint_bytes <- function(fit, count, method, k = NULL) {
  used <- switch(method_records[[method]]$whitening,
    dense = 2 * min(fit$nobs + NROW(fit$y), sqrt(fit$control$max_memory / 8)),
    neighbors = min(fit$nobs, count * (k %||% 150)),
    diagonal = 0
  )
  8 * count * ((3 + 2 * (length(fit$draws) > 1L)) * count + 4 * inducing_count(fit$model) + used)
}

check_joint_memory <- function(fit, count, wanted) {
  check_memory(
    joint_bytes(fit, as.double(count), wanted$method, wanted$neighbors), fit$control,
    paste("The joint covariance of", format_count(count), "rows"), "Use `se.fit`, simulate() or fewer rows"
  )
}

# Calls `use(posterior)` with the fit's posterior under `method`. A low-rank one has no `rows` unless it is given them.
with_posterior <- function(fit, method, use, rows = NULL) {
  fit$control <- with_threads(fit$control)
  # The key is all that the posterior is made from. Where that is sums alone, it does not keep the rows alive.
  held <- length(fit$draws) == 1L || is.null(fit$data)
  from_sums <- is.null(rows) && is_low_rank(method) && shares_sums(method, fit$method) && held
  made_from <- if (from_sums) fit[c("model", "draws", "sums", "basis", "control")] else fit[names(fit) != "call"]
  key <- list(method, is.null(rows) && is_low_rank(method), instruction_set(), made_from)
  posterior <- recall_posterior(key)
  if (is.null(posterior)) {
    posterior <- if (shares_sums(method, fit$method)) own_posterior(fit, method, rows) else other_posterior(fit, method)
    if (!remember_posterior(key, posterior, fit$control$cache)) on.exit(posterior$close())
  }
  use(posterior)
}

# By another method than the fit's, at its parameters and inducing points, with beta profiled afresh.
other_posterior <- function(fit, method) {
  control <- fit$control
  if (fit$model$sigma == 0) check_can_interpolate(method)
  check_family_method(fit$observation$family, method)
  train <- training_design(fit, paste0("Prediction by \"", method, "\""))
  order <- fit$order
  if (uses_subset(fit$method)) {
    order <- counted_rows(c(train, fit[c("rows", "design", "observation")]), c(fit$spec, fit["control"]))
  }
  if (uses_subset(method)) order <- active_rows(fit)
  basis <- condition_basis(train$h[order, , drop = FALSE], train$response[order], fit$design$intercept)
  rows <- pseudo_rows(fit$observation, training_subset(basis, train, order), fit$model)
  model <- with_suited_forms(fit$model, method, rows, fit$neighbors, control, function(model) {
    other_inducing(fit, method, rows, model)
  })
  exact_bytes <- if (is_exact(method)) method_bytes(method, length(distinct_rows(rows$x)), 0, 0, 0, FALSE) else 0
  if (exact_bytes > control$max_memory && !uses_subset(method)) {
    return(c(exact_mean_posterior(fit, rows), list(basis = basis)))
  }

  models <- drawn_models(fit)
  bytes <- check_fit_memory(method, rows$x, inducing_count(model), fit$neighbors, ncol(train$h), FALSE, control)
  if (length(models) * bytes > control$max_memory) models <- list(fit$model)
  arrangement <- arrange_rows(model, rows, fit$neighbors, control)
  posteriors <- lapply(lapply(models, with_method, model$method, model$inducing, model$forms), function(model) {
    own <- settled_rows(fit$observation, rows, arrangement, model, fit$reml, control)
    jittered_posterior(fit, model, own, arrangement)
  })
  c(average_posteriors(posteriors), list(basis = basis))
}

# The exact mean when K_ff does not fit in memory, by conjugate gradients.
exact_mean_posterior <- function(fit, rows) {
  control <- fit$control
  n <- nrow(rows$x)
  points <- other_inducing(fit, "vecchia", rows)
  m <- min(NROW(points), max(floor(control$max_memory / (16 * n) - 2 * default_neighbors), 0))
  model <- with_method(fit$model, "vecchia", if (m > 0) points[seq_len(m), , drop = FALSE])
  check_fit_memory("vecchia", rows$x, m, fit$neighbors, ncol(rows$r) - 1L, FALSE, control)
  arrangement <- arrange_rows(model, rows, fit$neighbors, control)
  rows <- settled_rows(fit$observation, rows, arrangement, model, fit$reml, control)
  solved <- solve_to_rounding(model, pool_rows(rows, arrangement), control)
  posterior <- jittered_posterior(fit, model, rows, arrangement, exact_mean = solved)
  predict_mean <- posterior$predict
  posterior$predict <- function(request) {
    if (request$variance) {
      check_memory(
        8 * n^2, control, paste("An exact standard error from", format_count(n), "rows"),
        "Ask for the mean alone, take standard errors from the fit's own method"
      )
    }
    predict_mean(request)
  }
  posterior
}

active_rows <- function(fit) {
  fit$inducing$rows %||% sgp_abort(
    "`method` is \"sd\", which needs inducing points that are rows of the data, but this fit's are not. ",
    "Fit with sgp_inducing(rows = ) or a rule such as select = \"random\"."
  )
}

# A fit that had no use for inducing points gets them now if the method does.
other_inducing <- function(fit, method, rows, model = fit$model) {
  plan <- fit$inducing
  if (!is.null(plan$points)) return(plan$points[distinct_rows(plan$points), , drop = FALSE])
  if (!is_low_rank(method)) return(NULL)
  m <- min(if (isTRUE(plan$m > 0L)) plan$m else method_records[[method]]$inducing, nrow(rows$x))
  select_inducing(plan$select, m, model, rows, fit$control)$points
}

posterior_memory <- new.env(parent = emptyenv())
most_posteriors <- 4L

recall_posterior <- function(key) {
  entries <- posterior_memory$entries
  for (i in seq_along(entries)) {
    if (identical(entries[[i]]$key, key)) {
      if (i > 1L) posterior_memory$entries <- c(entries[i], entries[-i])
      return(entries[[i]]$posterior)
    }
  }
  NULL
}

remember_posterior <- function(key, posterior, cache) {
  if (posterior$bytes > cache) return(FALSE)
  entries <- c(list(list(key = key, posterior = posterior)), posterior_memory$entries)
  bytes <- vapply(entries, function(entry) entry$posterior$bytes, 0)
  kept <- cumsum(bytes) <= cache & seq_along(entries) <= most_posteriors
  posterior_memory$entries <- entries[kept]
  for (entry in entries[!kept]) entry$posterior$close()
  TRUE
}
