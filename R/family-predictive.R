# The distribution of new responses. It is a mixture with a part for each draw of a fit's parameters. A part has
#   link      each row's normal link, as a list of mean and variance
#   values    the family's parameters
#   weights   those of the rows, with whatever a noise model makes of them
#   share     its weight in the mixture, for all rows or for each
# That of a joint family has its `components` in place of parts, and what is `joined` from them answers for it (see
# R/family-joint.R).

new_predictive <- function(family, values, link, weights, control) {
  record <- family_record(family)
  weights <- rep_len(if (record$weights_are == "copies") 1 else weights %||% 1, length(link$mean))
  part <- list(link = link[c("mean", "variance")], values = values, weights = weights, share = 1)
  list(family = family, record = record, control = control, link = part$link, weights = weights, parts = list(part))
}

# `shares` has a column for each of the `predictives`, or is NULL for equal ones. The mixture's own `link` is the normal
# with the mean and variance of them all.
mix_predictives <- function(predictives, shares = NULL) {
  mixture <- predictives[[1L]]
  if (length(predictives) == 1L) return(mixture)
  mixture$parts <- lapply(seq_along(predictives), function(i) {
    replace(predictives[[i]]$parts[[1L]], "share", list(if (is.null(shares)) 1 / length(predictives) else shares[, i]))
  })
  replace(mixture, "link", list(merged_normal(mixture$parts, function(part) part$link)))
}

subset_predictive <- function(predictive, which) {
  if (!is.null(predictive$joined)) return(predictive$joined$subset(which))
  at_rows <- function(x) replace(x, c("link", "weights"), list(lapply(x$link, `[`, which), x$weights[which]))
  predictive$parts <- lapply(predictive$parts, function(part) {
    if (length(part$share) > 1L) part$share <- part$share[which]
    at_rows(part)
  })
  at_rows(predictive)
}

# The weighted mean of `f(part)`, or of `f(part, element)` for the elements of a list in `...`.
mean_over_parts <- function(parts, f, ...) {
  shares <- lapply(parts, `[[`, "share")
  Reduce(`+`, Map(function(part, ...) part$share * f(part, ...), parts, ...)) / Reduce(`+`, shares)
}

# The `mean` and `variance` of a mixture, from those that `of(part)` gives.
merged_normal <- function(parts, of) {
  each <- lapply(parts, of)
  if (length(each) == 1L) return(each[[1L]])
  mean <- mean_over_parts(parts, function(part, own) own$mean, each)
  # A row without exposure has a link of -Inf in every part.
  square <- function(own) replace((own$mean - mean)^2, own$mean == mean, 0)
  list(mean = mean, variance = mean_over_parts(parts, function(part, own) own$variance + square(own), each))
}

# The predicted `mean` of y, and with `sd` its standard error.
predictive_mean <- function(predictive, sd = FALSE) {
  if (!is.null(predictive$joined)) return(predictive$joined$mean(sd))
  threads <- thread_count(predictive$control)
  moments <- merged_normal(predictive$parts, function(part) {
    own <- predictive$record$expected(part$link, part$values, threads, sd)
    list(mean = own$mean, variance = if (sd) own$sd^2 else 0)
  })
  list(mean = moments$mean, sd = if (sd) sqrt(moments$variance))
}

# The confidence limits of the mean response, in two columns: those of the link, transformed. Where the link is very
# uncertain the predicted `mean` can lie beyond them, and they are widened to hold it.
predictive_limits <- function(predictive, mean, level) {
  if (!is.null(predictive$joined)) return(predictive$joined$limits(mean, level))
  record <- predictive$record
  z <- stats::qnorm((1 + level) / 2)
  parts <- if (record$mean_has_parameters) predictive$parts else list(predictive["link"])
  limit <- function(side) {
    merged <- merged_normal(parts, function(part) {
      ends <- lapply(list(0, side * z * sqrt(part$link$variance)), function(by) {
        record$mean(part$link$mean + by, part$values)
      })
      list(mean = ends[[1L]], variance = ((ends[[2L]] - ends[[1L]]) / z)^2, limit = ends[[2L]])
    })
    merged$limit %||% pmin(pmax(merged$mean + side * z * sqrt(merged$variance), record$support[1L]), record$support[2L])
  }
  cbind(pmin(limit(-1), mean), pmax(limit(1), mean))
}

# The `mean` and `sd` of a new observation. Student's t has no sd with two degrees of freedom or fewer.
predictive_moments <- function(predictive) {
  if (!is.null(predictive$joined)) return(predictive$joined$moments())
  record <- predictive$record
  threads <- thread_count(predictive$control)
  response <- predictive_mean(predictive, sd = TRUE)
  noise <- mean_over_parts(predictive$parts, function(part) {
    record$noise(part$link, part$values, threads) / part$weights
  })
  list(mean = response$mean, sd = sqrt(response$sd^2 + noise))
}

# The sd of a new observation of weight 1, if its mean were known to be the predicted one.
predictive_sigma <- function(predictive) {
  if (!is.null(predictive$joined)) return(predictive$joined$sigma())
  record <- predictive$record
  mean <- predictive_mean(predictive)$mean
  at_mean <- function(part) record$variance(record$link_at(mean, part$values), part$values)
  sqrt(mean_over_parts(predictive$parts, at_mean))
}

# The normal link of each component.
component_links <- function(predictive) lapply(predictive$components %||% list(predictive), `[[`, "link")

# Each row's response `y` as one number.
observed_values <- function(predictive, y) {
  if (!is.matrix(y)) return(y)
  mean_over_parts(predictive$parts, function(part) predictive$record$value(y, part$link, part$weights, part$values))
}

predictive_log_density <- function(predictive, y) {
  if (!is.null(predictive$joined)) return(predictive$joined$log_density(y))
  each <- lapply(predictive$parts, function(part) {
    tilted_moments(predictive$family, part$values, y, part$weights, part$link, predictive$control)$log_mass
  })
  top <- pmax(do.call(pmax, each), -.Machine$double.xmax)
  top + log(mean_over_parts(predictive$parts, function(part, own) exp(own - top), each))
}

# A column for each class.
predictive_probabilities <- function(predictive) {
  if (!is.null(predictive$joined)) return(predictive$joined$probabilities())
  classes <- predictive$record$classes
  n <- length(predictive$weights)
  each <- lapply(seq_along(classes), function(class) exp(predictive_log_density(predictive, rep(class, n))))
  probabilities <- matrix(unlist(each), n, length(classes), dimnames = list(NULL, classes))
  probabilities / rowSums(probabilities)
}

# What class_uncertainty() gives, from the moments of each class's probability and of its log odds.
predictive_class_uncertainty <- function(predictive, probabilities, level) {
  if (!is.null(predictive$joined)) return(predictive$joined$class_uncertainty(level))
  each <- lapply(predictive$parts, function(part) {
    link_averages(part$link, function(at) class_terms(predictive$record$probabilities(at, part$values), probabilities))
  })
  moments <- lapply(seq_along(each[[1L]]), function(j) {
    mean_over_parts(predictive$parts, function(part, own) own[[j]], each)
  })
  class_uncertainty(probabilities, moments, level)
}

# A response for each value in the matrix `links`, which has a row for each of the predictive's. A row whose weight is
# NA has no distribution.
draw_responses <- function(predictive, links) {
  if (!is.null(predictive$joined)) return(predictive$joined$draw(links))
  from <- parts_drawn(links)
  record <- predictive$record
  is_exposed <- links[, 1L] > -Inf
  links[!is_exposed, ] <- record$support[1L]
  links[is.na(predictive$weights), ] <- NA
  rows <- which(is_exposed & !is.na(predictive$weights))
  for (i in unique(from)) {
    part <- predictive$parts[[i]]
    own <- finite_link(record, links[rows, from == i])
    links[rows, from == i] <- record$draw(own, rep_len(part$weights[rows], length(own)), part$values)
  }
  links
}

# The part that each column of draws of the link comes from.
parts_drawn <- function(links) attr(links, "parameter_draw") %||% rep(1L, ncol(links))

# The same for the mean response, or `by_class` for each class's probability, as a list of matrices.
draw_means <- function(predictive, links, by_class = FALSE) {
  if (!is.null(predictive$joined)) return(predictive$joined$mean_draws(links))
  record <- predictive$record
  from <- parts_drawn(links)
  links <- finite_link(record, links)
  if (!record$mean_has_parameters) return(list(record$mean(links)))
  outputs <- matrix(0, length(links), if (by_class) length(record$classes) else 1L)
  of_link <- if (by_class) record$probabilities else record$mean
  for (i in unique(from)) {
    own <- rep(from == i, each = nrow(links))
    outputs[own, ] <- of_link(links[own], predictive$parts[[i]]$values)
  }
  lapply(matrix_columns(outputs), matrix, nrow(links))
}

# The link within the range where its exponential, and the square of that, are finite.
finite_link <- function(record, link) if (record$in_units) link else pmin(pmax(link, -300), 300)
