# A joint family has several latent functions, each of which is fitted as a component under a family of its own. Its
# record (see R/family-record.R) has no likelihood, but
#   components              for each, by name: its `family`; `response(y)`, the call that gives its response from the
#                           formula's; whether it `takes_offset`; and whether it `drops_rows`, for which that call is NA
#   with_given(given)       the family with the parameters `given` of some components, by name
#   is_product              whether the likelihood is the product of the components'
#   join(components)        the distribution of y, from the component_distribution() of each
#
# A distribution is a list of functions, which stand in for the like-named ones that the files
# R/family-predictive.R and R/family-quantiles.R hold.

joint_predictive <- function(family, predictives, weights) {
  record <- family_record(family)
  weights <- rep_len(if (record$weights_are == "copies") 1 else weights %||% 1, length(predictives[[1L]]$weights))
  joined <- record$join(lapply(predictives, component_distribution))
  joined$subset <- function(rows) joint_predictive(family, lapply(predictives, subset_predictive, rows), weights[rows])
  list(family = family, record = record, weights = weights, components = predictives, joined = joined)
}

component_distribution <- function(predictive) {
  mean <- function(sd = FALSE) predictive_mean(predictive, sd)
  list(
    link = predictive$link, mean = mean,
    subset = function(which) component_distribution(subset_predictive(predictive, which)),
    limits = function(level) predictive_limits(predictive, mean()$mean, level),
    moments = function() predictive_moments(predictive),
    sigma = function() predictive_sigma(predictive),
    log_density = function(y) predictive_log_density(predictive, y),
    deviance = function(y) {
      mean_over_parts(predictive$parts, function(part, at) {
        unit_deviance(predictive$family, replace(part$values, "dispersion", 1), y, at, predictive$control)
      }, list(mean()$mean))
    },
    position = function(y) predictive_position(predictive, y),
    quantile = function(p) predictive_quantile(predictive, p),
    mean_draws = function(links) draw_means(predictive, links),
    draw = function(links) draw_responses(predictive, links)
  )
}
