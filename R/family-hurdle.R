# Zeros, and amounts or counts above them. The likelihood is a product, so the two parts are independent fits.

# What a hurdle takes as `positive`: its `record`, and the name of the family that is `fitted` above zero.
positive_families <- list(
  Gamma = list(record = gamma_record, fitted = "Gamma"),
  poisson = list(record = poisson_record, fitted = "truncated_poisson"),
  negbin = list(record = negbin_record, fitted = "truncated_negbin")
)

hurdle_record <- function(family) {
  positive <- family$given$positive %||% list(name = "Gamma", link = "log", given = list())
  kind <- positive_families[[positive$name]]
  above <- kind$record(positive)
  new_family_record(family, paste(above$label, "hurdle"), c("logit", "probit", "cloglog"), c(0, Inf), above$weights_are,
    has_ties = TRUE, takes_exposure = TRUE,
    response = function(y, weights, refuse) {
      above$response(y[y != 0], weights[y != 0], function(bad, cause, advice) refuse(bad, cause, advice, y[y != 0]))
      list(y = y, weights = weights)
    },
    side = function(y) ifelse(y > 0, 1, -1),
    if_one_sided = function(y, classes) {
      if (y[1L] == 0) return("is 0 in every row. A fit needs some positive values.")
      "has no zeros, so there is no hurdle to pass. Use its `positive` family alone."
    },
    components = list(
      # Only under this link is the log of an exposure an offset for being seen at all.
      presence = list(
        family = list(name = "binomial", link = family$link, given = list()),
        response = function(y) call(">", y, 0), takes_offset = identical(family$link, "cloglog")
      ),
      positive = list(
        family = replace(positive, "name", kind$fitted),
        response = function(y) bquote(ifelse(.(y) == 0, NA, .(y))), takes_offset = TRUE, drops_rows = TRUE
      )
    ),
    with_given = function(given) {
      family$given$positive$given <- given$positive %||% positive$given
      family
    },
    join = function(components) hurdle_distribution(components$presence, components$positive)
  )
}

# The distribution of y from those of its components (see R/family-joint.R).
hurdle_distribution <- function(presence, positive) {
  # Without exposure nothing is seen.
  is_exposed <- positive$link$mean > -Inf
  chance <- function(sd = FALSE) lapply(presence$mean(sd), `*`, is_exposed)
  # `f` of the positive part at each y above zero, and 0 at the others.
  above_zero <- function(y, f) {
    rows <- which(y > 0)
    replace(numeric(length(y)), rows, if (length(rows)) f(positive$subset(rows), y[rows]))
  }
  # The sd of a product of independent factors.
  product_sd <- function(a, b) sqrt((a$sd * b$mean)^2 + (a$mean^2 + a$sd^2) * b$sd^2)
  trial <- function(p) list(mean = p, sd = sqrt(p * (1 - p)))
  list(
    mean = function(sd = FALSE) {
      factors <- list(chance(sd), positive$mean(sd))
      list(mean = factors[[1L]]$mean * factors[[2L]]$mean, sd = if (sd) do.call(product_sd, factors))
    },
    # On each side, the factors' distances to their own limits add in squares on the log scale.
    limits = function(mean, level) {
      squares <- lapply(list(presence, positive), function(part) log(part$limits(level) / part$mean()$mean)^2)
      distances <- sqrt(squares[[1L]] + squares[[2L]])
      distances[which(mean == 0), ] <- 0
      mean * cbind(exp(-distances[, 1L]), exp(distances[, 2L]))
    },
    moments = function() {
      factors <- list(trial(chance()$mean), positive$moments())
      list(mean = factors[[1L]]$mean * factors[[2L]]$mean, sd = do.call(product_sd, factors))
    },
    sigma = function() product_sd(trial(chance()$mean), list(mean = positive$mean()$mean, sd = positive$sigma())),
    log_density = function(y) {
      presence$log_density(as.double(y > 0)) + above_zero(y, function(part, y) part$log_density(y))
    },
    deviance = function(y) presence$deviance(as.double(y > 0)) + above_zero(y, function(part, y) part$deviance(y)),
    position = function(y) {
      p <- chance()$mean
      rows <- which(y > 0)
      ends <- lapply(positive$subset(rows)$position(y[rows]), function(end) 1 - p + p * replace(0 * p, rows, end))
      list(below = ends$below * (y > 0), up_to = ends$up_to)
    },
    quantile = function(p) above_zero(1 - (1 - p) / chance()$mean, function(part, p) part$quantile(p)),
    mean_draws = function(links) {
      list(presence$mean_draws(links$presence)[[1L]] * positive$mean_draws(links$positive)[[1L]] * is_exposed)
    },
    draw = function(links) presence$draw(links$presence) * positive$draw(links$positive) * is_exposed
  )
}
