# A family's record answers all that the rest of the package asks of it. It starts from the record of its link
# (R/family-links.R). `values` are the family's parameters by name, and a `link` is a number on the link's scale.
#
# The response
#   label, links, support           its name in prose, the links with the default first, and the range of y
#   link, link_label                the link's name, and what an axis calls its scale
#   stats_name                      its function in stats, if it has one
#   reads                           the kinds of response that it takes (see R/design-response.R)
#   weights_are                     "trials" (y is a proportion), "copies" of a row, or "precisions"
#   is_discrete, has_ties           whether every y has a probability, and whether some have
#   classes                         the labels of y = 1, 2, ..., if predictions are their probabilities
#   settle(y, weights, design)      the family, with what it takes from the training rows
#   response(y, weights, refuse)    checks a design's response, and gives its `y`, of one or more columns, and `weights`
#   side(y)                         -1 or 1 where the likelihood rises without end as the link falls or grows; else 0
#   if_one_sided(y, classes)        what is wrong with a response that is all on one side
#   value(y, link, weights, values) a y of several columns as one number, given a normal link
#
# The likelihood
#   likelihood, constants           its name in src/family/tilted.cpp, and the numbers that follow the parameters there
#   site_likelihood                 one that stands in for it in inference, if its own sites would not be positive
#   start(y, weights, offset)       the `level` of the link and its `scale`, from the response alone
#   parameter_names                 in the likelihood's order, with any "sigma" last
#   parameters(y, weights, link, scale)   its rows of the parameter table, from a constant fit
#   working_variance(link, values)  how the variance of a site moves with the parameters: its `log`, up to a constant
#                                   for each row, and the `gradient` of that
#   signal_prior                    if single rows do not show the link's scale, the factor on the prior's usual sd
#   sigma(values)                   what sigma() reports
#
# The distribution given the link
#   variance(link, values)          of y at weight 1; for Student's t the square of its scale
#   noise(link, values, threads)    the mean of the true variance over a normal link
#   deviance(y, mean, values)       at weight and dispersion 1, or NULL to take it from the likelihood
#   cdf(q, link, weights, values), draw(link, weights, values)      where q counts the successes of a binomial
#   cdf_limits(y, weights)          the two q at which the cdf is P(Y < y) and P(Y <= y)
#   probabilities(link, values)     a column for each of the `classes`
#   has_normal_noise                whether a new observation is the link plus normal noise
#   scores(held_out, level)         those of sgp_score() that are the family's own (see R/family-scores.R)
#   details(values)                 named vectors that a summary shows beside the parameters
#
# A family of several latent functions has the fields of R/family-joint.R in place of the last two groups.

# `fields` and then `...` replace the defaults.
new_family_record <- function(family, label, links, support, weights_are, ..., fields = list()) {
  link <- family$link %||% links[1L]
  is_discrete <- weights_are != "precisions"
  record <- c(link_records[[link]], list(
    label = label, link = link, link_label = paste(link, "of the mean"),
    links = links, support = support, weights_are = weights_are, reads = "numbers",
    is_discrete = is_discrete, has_ties = is_discrete, has_normal_noise = FALSE, mean_has_parameters = FALSE,
    is_product = TRUE,
    settle = function(y, weights, design) family,
    response = function(y, weights, refuse) list(y = y, weights = weights),
    side = function(y) (y == record$support[2L]) - (y == record$support[1L]),
    if_one_sided = function(y, classes) paste("is", y[1L], "in every row. A fit needs some other values."),
    start = function(y, weights, offset) start_at_mean(record, y, weights, offset),
    parameter_names = character(), parameters = function(y, weights, link, scale) NULL,
    sigma = function(values) 1,
    noise = function(link, values, threads) {
      link_averages(record$limited(link), function(at) list(record$variance(at, values)))[[1L]]
    },
    cdf_limits = function(y, weights) {
      if (record$is_discrete) cbind(y - 1, y) else cbind(replace(y, y == record$support[1L], -Inf), y)
    },
    scores = if (support[1L] >= 0) total_scores else interval_scores,
    details = function(values) NULL
  ))
  own <- c(fields, list(...))
  record[names(own)] <- own
  record
}

# The link of the mean, and the spread of the links of the rows, but no less than `least_scale` if they have any.
start_at_mean <- function(record, y, weights, offset, least_scale = 1) {
  link <- link_records[[record$link]]
  shift <- mean(offset)
  exposure <- if (is.finite(record$support[2L])) 1 else exp(offset - shift)
  level <- link$link_at(mean(weights * y) / mean(weights * exposure)) - shift
  inside <- (link$link_at(y) - offset)[record$side(y) == 0]
  spread <- if (length(inside)) root_mean_square(inside - mean(inside)) else 0
  list(level = level, scale = if (spread > 0) max(spread, least_scale) else 1)
}

family_parameter <- function(family, kind, least, most, ...) {
  new_parameters(family$given[[kind]], kind, least, most, block = "family", ...)
}

is_fractional <- function(x) abs(x - round(x)) > 1e-7 * pmax(abs(x), 1)

# The fewest decimals, up to `most`, that each of `x` can have been printed with; or Inf.
decimals_of <- function(x, most) {
  decimals <- rep(Inf, length(x))
  for (count in most:0) decimals[abs(x - round(x, count)) < 1e-12] <- count
  decimals
}
