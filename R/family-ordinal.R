# Ordered classes, as y = 1, 2, ...: P(y <= k) = F(cutpoint k - link). The intercept takes the place of one cutpoint,
# the `anchor`, which lies at zero. The parameters are the widths of the inner classes, which keeps the rest in order.

ordinal_record <- function(family) {
  classes <- family$classes
  chance <- ordinal_noise[[family$link %||% "logit"]]
  names <- sprintf("width.%s", utils::head(classes[-1L], -1L))
  cutpoints <- function(values) {
    from_first <- cumsum(c(0, unname(values[names])))
    from_first - from_first[family$anchor]
  }
  # The sum over the cutpoints of `weights` times the chance of passing them.
  passed <- function(link, values, weights = 1) {
    Reduce(`+`, Map(function(at, weight) weight * chance(link - at), cutpoints(values), weights))
  }
  mean_class <- function(link, values) 1 + passed(link, values)
  marginal_cutpoints <- function(y, weights) link_records[[family$link]]$link_at(shares_up_to(y, weights, classes))
  new_family_record(family, "ordinal", names(ordinal_noise), c(1, length(classes)), "copies",
    fields = own_mean(mean_class, function(values) range(cutpoints(values)) + c(-20, 20)),
    reads = c("two classes", "factor", "ordered"), classes = classes, link_label = paste("cumulative", family$link),
    settle = function(y, weights, design) {
      # The cutpoint that splits the rows most evenly is the best known, so the widths depend least on the intercept.
      anchor <- which.min(abs(shares_up_to(y + 1, weights, design$classes) - 0.5))
      replace(family, c("classes", "anchor"), list(design$classes, anchor))
    },
    response = function(y, weights, refuse) list(y = y + 1, weights = weights),
    side = function(y) (y == length(classes)) - (y == 1 & length(classes) > 1L),
    if_one_sided = function(y, design_classes) one_class_words(classes[y[1L]]),
    likelihood = paste0("ordinal_", family$link), constants = family$anchor, parameter_names = names,
    start = function(y, weights, offset) {
      list(level = -marginal_cutpoints(y, weights)[family$anchor] - mean(offset), scale = 1)
    },
    parameters = function(y, weights, link, scale) {
      # The more the function explains, the wider the classes are than they would be under a constant.
      widths <- pmax(diff(marginal_cutpoints(y, weights)), 1e-6)
      do.call(bind_parameters, unname(Map(function(name, unit) {
        family_parameter(family, name, 1e-3 * unit, 1e3 * unit, unit = unit, start = 1.3 * unit, prior_mean = 0.5)
      }, names, widths)))
    },
    variance = function(link, values) {
      pmax(passed(link, values, 2 * seq_along(classes[-1L]) - 1) - passed(link, values)^2, 1e-10)
    },
    cdf = function(q, link, weights, values) chance(cutpoints(values)[q] - link),
    draw = function(link, weights, values) {
      noise <- link_records[[family$link]]$link_at(stats::runif(length(link)))
      1 + findInterval(link + noise, cutpoints(values))
    },
    probabilities = function(link, values) {
      limits <- outer(-link, c(-Inf, cutpoints(values), Inf), `+`)
      lower <- limits[, seq_along(classes), drop = FALSE]
      upper <- limits[, -1L, drop = FALSE]
      # The lower tail keeps its digits.
      ifelse(lower > 0, chance(-lower) - chance(-upper), chance(upper) - chance(lower))
    },
    scores = function(held_out, level) class_scores(held_out$y, held_out$probabilities(), held_out$counts, TRUE),
    details = function(values) {
      list(Cutpoints = stats::setNames(cutpoints(values), paste0(utils::head(classes, -1L), "|", classes[-1L])))
    }
  )
}

ordinal_noise <- list(logit = stats::plogis, probit = stats::pnorm)

# The share of the weight in each class but the last, and in those below it.
shares_up_to <- function(y, weights, classes) {
  totals <- tapply(rep_len(weights, length(y)), factor(y, seq_along(classes)), sum, default = 0)
  utils::head(cumsum(as.vector(totals)), -1L) / sum(totals)
}
