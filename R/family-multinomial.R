# Classes in no order, as y = 1, 2, ... Each has a binomial component, of itself against the rest. Their probabilities
# need not add up to 1, so a row's log odds all move by the one amount that makes them.

multinomial_record <- function(family) {
  classes <- family$classes
  new_family_record(family, "multinomial", "logit", c(1, length(classes)), "copies",
    reads = c("two classes", "factor", "text", "ordered"), classes = classes, link_label = "log odds against the rest",
    settle = function(y, weights, design) replace(family, "classes", list(design$classes)),
    response = function(y, weights, refuse) list(y = y + 1, weights = weights),
    side = function(y) rep(as.double(all(y == y[1L])), length(y)),
    if_one_sided = function(y, design_classes) one_class_words(classes[y[1L]]),
    scores = function(held_out, level) class_scores(held_out$y, held_out$probabilities(), held_out$counts),
    components = lapply(stats::setNames(nm = classes), function(class) {
      list(
        family = list(name = "binomial", link = "logit", given = list()),
        response = function(y) call("==", y, class), takes_offset = FALSE
      )
    }),
    with_given = function(given) family, is_product = FALSE, join = class_distribution
  )
}

# For a caller that cannot know how many classes there are: binomial for two, and multinomial for more.
any_classes_record <- function(family) {
  record <- multinomial_record(family)
  replace(record, "settle", list(function(y, weights, design) {
    if (length(design$classes) <= 2L) return(replace(family, "name", "binomial"))
    replace(record$settle(y, weights, design), "name", "multinomial")
  }))
}

# Whether the classes have no order, and so no mean.
is_nominal <- function(record) !is.null(record$classes) && is.null(record[["cdf"]])

own_class <- function(values, y) values[cbind(seq_along(y), y)]

# Each row of `log_odds` moved so that its probabilities add up to 1, by bisection.
balanced_log_odds <- function(log_odds) {
  if (!nrow(log_odds)) return(log_odds)
  columns <- matrix_columns(unname(log_odds))
  lower <- -do.call(pmax, columns) - log(ncol(log_odds))
  width <- -do.call(pmin, columns) - lower
  for (halving in seq_len(40L)) {
    width <- width / 2
    lower <- lower + width * (rowSums(stats::plogis(log_odds + lower + width)) < 1)
  }
  log_odds + lower
}

# The distribution of y from those of its components (see R/family-joint.R).
class_distribution <- function(components) {
  gather <- function(name) do.call(cbind, lapply(components, function(component) component$link[[name]]))
  mean <- gather("mean")
  variance <- gather("variance")
  # Averaging over a normal link divides its log odds by about sqrt(1 + pi variance / 8). But a class's own component
  # does not know what the others rule out. Its variance is shared among the other classes, which is exact for two.
  flattening <- sqrt(1 + pi / 8 * variance / (length(components) - 1))
  log_odds <- balanced_log_odds(mean / flattening)
  probabilities <- replace(mean, TRUE, stats::plogis(log_odds))
  probabilities <- probabilities / rowSums(probabilities)
  moved <- list(mean = log_odds * flattening, variance = variance)
  list(
    probabilities = function() probabilities,
    class_uncertainty = function(level) {
      moments <- link_averages(moved, function(at) class_terms(stats::plogis(at), probabilities))
      class_uncertainty(probabilities, moments, level)
    },
    sigma = function() sqrt(probabilities * (1 - probabilities)),
    log_density = function(y) log(own_class(probabilities, y)),
    deviance = function(y) -2 * log(own_class(probabilities, y)),
    # Each row's classes are taken from the likeliest down.
    position = function(y) {
      own <- own_class(probabilities, y)
      lapply(list(below = probabilities > own, up_to = probabilities >= own), function(is) rowSums(probabilities * is))
    },
    mean_draws = function(links) {
      shifts <- moved$mean - mean
      lapply(seq_along(links), function(k) with_mean_chance(links[[k]] + shifts[, k], probabilities[, k]))
    },
    draw = function(links) draw_classes(links, mean, variance, probabilities)
  )
}

# Probabilities from draws of their `log_odds`, each row of which moves until its mean is its `chance`.
with_mean_chance <- function(log_odds, chance) {
  bounded <- function(p) stats::qlogis(pmin(pmax(p, 1e-12), 1 - 1e-12))
  for (step in seq_len(4L)) {
    p <- stats::plogis(log_odds)
    mean <- rowMeans(p)
    slope <- rowMeans(p * (1 - p)) / pmax(mean * (1 - mean), 1e-300)
    log_odds <- log_odds + (bounded(chance) - bounded(mean)) / pmax(slope, 0.2)
  }
  stats::plogis(log_odds)
}

# The class with the greatest log probability plus a Gumbel variable has just that probability. Each variable here is
# made partly of the draw of its class's link, so that rows whose links err together are drawn together. In a softmax,
# that link would have 1 - p times its variance, beside the Gumbel's pi^2 / 6.
draw_classes <- function(links, mean, variance, probabilities) {
  best <- -Inf
  drawn <- 0 * links[[1L]]
  for (k in seq_along(links)) {
    rest <- 1 - probabilities[, k]
    z <- sqrt(rest) * (links[[k]] - mean[, k]) + pi / sqrt(6) * stats::rnorm(length(drawn))
    score <- log(probabilities[, k]) - log(-stats::pnorm(z / sqrt(rest * variance[, k] + pi^2 / 6), log.p = TRUE))
    drawn[score > best] <- k
    best <- pmax(score, best)
  }
  drawn
}
