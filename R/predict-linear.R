# The mean response, or the probabilities of the classes, as linear in the links: the delta method. `links` has those of
# each draw of the parameters, for each component, and results have a column for each output.

# The predictive whose components' links are moved by `shifts`.
shifted_predictive <- function(fit, links, shifts = 0) {
  predictives <- Map(function(component, links, shift) {
    fit_predictive(component, NULL, lapply(links, function(link) replace(link, "mean", list(link$mean + shift))))
  }, fit_components(fit), links, shifts)
  if (is_joint(fit)) joint_predictive(fit_family(fit), predictives, 1) else predictives[[1L]]
}

output_means <- function(predictive, by_class) {
  if (by_class) predictive_probabilities(predictive) else cbind(predictive_mean(predictive)$mean)
}

# For each component, the outputs' slopes in its link.
output_slopes <- function(fit, links, by_class) {
  at <- function(shifts) output_means(shifted_predictive(fit, links, shifts), by_class)
  chances <- if (!fit_record(fit)$is_product) at(0)
  lapply(seq_along(links), function(k) {
    step <- 1e-3 * (seq_along(links) == k)
    # A class's own component already has all of its uncertainty.
    if (is.null(chances)) (at(step) - at(-step)) / 2e-3 else chances * (1 - chances) * (col(chances) == k)
  })
}

# The outputs' `mean` and `slopes`, with the slopes scaled to give the standard errors of predict(). Ordered classes
# also depend on their cutpoints, and a middle one has no slope at its peak, so what they lack is a `remainder`.
linear_response <- function(fit, links, by_class) {
  predictive <- shifted_predictive(fit, links)
  mean <- output_means(predictive, by_class)
  sd <- if (by_class) predictive_class_uncertainty(predictive, mean, 0.95)$se else predictive_mean(predictive, TRUE)$sd
  slopes <- output_slopes(fit, links, by_class)
  variance <- Reduce(`+`, Map(function(slope, link) slope^2 * link$variance, slopes, component_links(predictive)))
  has_cutpoints <- by_class && !is_joint(fit)
  factor <- ifelse(variance > 0, pmin(sd / sqrt(variance), if (has_cutpoints) 1 else Inf), 0)
  list(mean = mean, slopes = lapply(slopes, `*`, factor), remainder = has_cutpoints * sqrt(pmax(sd^2 - variance, 0)))
}

# The `mean` of the outputs at the points, column after column, and their joint `covariance`.
joint_response_moments <- function(fit, points, by_class) {
  links <- over_components(fit, points, function(own, points) drawn_moments(own, points, own_request(own)))
  response <- linear_response(fit, links, by_class)
  row <- as.vector(row(response$mean))
  check_memory(
    32 * length(row)^2, fit$control, paste("The covariance of", format_count(length(row)), "means"), "Ask for fewer"
  )
  output <- as.vector(col(response$mean))
  each <- over_components(fit, points, function(own, points, slopes) {
    joint_link_moments(own, points)$covariance[row, row, drop = FALSE] * tcrossprod(as.vector(slopes))
  }, response$slopes)
  remainder <- tcrossprod(as.vector(response$remainder)) * outer(output, output, `==`)
  list(mean = as.vector(response$mean), covariance = Reduce(`+`, each, remainder))
}

joint_link_moments <- function(fit, points) predict_moments(fit, points, replace(own_request(fit), "joint", TRUE))
