# Weighted sums of the mean response under a link. A sum's interval is that of the fit's own draws, wherever the link is
# too uncertain for a slope to stand in for it.
#
# The rows to be summed are `cells`, a list of
#   support, inputs                the range of a cell's mean, and a matrix in which like cells are near each other
#   always_drawn                   whether the mean depends on uncertain parameters besides the link
#   predict(rows, quick)           their `mean`, with a column for each output (as the classes are), and the `variance`
#                                  of their link. With `quick` they may be approximate.
#   draw(rows, nsim)               for each output, a matrix of draws of their mean
#   linear(rows, weights, group)   the variance of each group's sum if the mean were linear in the link, by output

total_settings <- list(
  # Up to this variance of the link, a sum is as good as linear in it.
  linear_variance = 0.02,
  # A group of more cells than this is drawn at two samples of half as many. Smaller groups share a batch.
  cells = 600L, batch = 300L,
  # Draws for all groups together, and the fewest and most for each.
  draws = c(all = 1e4, least = 500, most = 4000),
  # The least share of a sample's variance that must be the sum's own, for the sample to tell that.
  own_variance = 0.3,
  # So many cells are predicted quickly, as long as that leaves an error under this share of the standard error.
  quick_cells = 20000, quick_error = 0.05
)

# `by_class` gives the probabilities of the classes in place of the mean.
response_cells <- function(fit, points, by_class) {
  record <- fit_record(fit)
  components <- fit_components(fit)
  at <- function(rows, f, ...) over_components(fit, subset_points(points, rows), f, ...)
  means <- function(links) {
    predictive <- shifted_predictive(fit, links)
    variances <- lapply(component_links(predictive), `[[`, "variance")
    list(mean = output_means(predictive, by_class), variance = Reduce(`+`, variances))
  }
  predicted <- function(component, points, quick = FALSE) {
    is_quick <- quick && uses_neighbors(component$method) && !has_exact_mean(component)
    drawn_moments(component, points, c(own_request(component), neighbors = if (is_quick) component$neighbors))
  }
  # The rows that were last predicted in full are usually asked for again.
  last <- NULL
  links_at <- function(rows) {
    if (!all(rows %in% last$rows)) last <<- list(rows = rows, links = at(rows, predicted))
    slots <- match(rows, last$rows)
    lapply(last$links, lapply, function(link) {
      replace(link, c("mean", "variance"), subset_of(link[c("mean", "variance")], slots))
    })
  }
  has_parameters <- function(component) fit_record(component)$mean_has_parameters && length(component$draws) > 1L
  list(
    support = if (by_class) c(0, 1) else record$support, inputs = points$x,
    always_drawn = any(vapply(components, has_parameters, NA)),
    predict = function(rows, quick = FALSE) means(if (quick) at(rows, predicted, TRUE) else links_at(rows)),
    draw = function(rows, nsim) {
      predictive <- shifted_predictive(fit, links_at(rows))
      draws <- Map(with_moments, at(rows, latent_draws, nsim, TRUE), component_links(predictive))
      draw_means(predictive, if (is_joint(fit)) draws else draws[[1L]], by_class)
    },
    linear = function(rows, weights, group) {
      slopes <- output_slopes(fit, links_at(rows), by_class)
      Reduce(`+`, at(rows, function(component, points, slopes) {
        vapply(matrix_columns(slopes), function(slope) {
          if (all(slope == 0)) numeric(max(group)) else link_sums(component, points, weights * slope, group)$variance
        }, numeric(max(group)))
      }, slopes))
    }
  )
}

# Each row of `draws` with exactly the mean and variance of its `link`, which takes out most of their sampling error.
with_moments <- function(draws, link) {
  deviations <- draws - rowMeans(draws)
  link$mean + deviations * sqrt(link$variance / pmax(rowMeans(deviations^2), 1e-300))
}

# For each group a matrix with a row for each output, and the columns of sgp_average(). `group` counts from 1 without
# gaps. The draws are seeded, and leave R's generator as it was.
response_totals <- function(cells, weights, group, level, seed) {
  settings <- total_settings
  predicted <- cells$predict(seq_along(group), quick = length(group) > settings$quick_cells)
  # A cell that has no weight or no exposure adds nothing.
  counts <- weights != 0 & rowSums(predicted$mean) > 0
  sums <- lapply(split(seq_along(group), group), function(rows) new_sum(rows[counts[rows]], weights, predicted, cells))
  nsim <- ceiling(min(max(settings$draws[["all"]] / length(sums), settings$draws[["least"]]), settings$draws[["most"]]))
  sizes <- vapply(sums, function(sum) length(sum$rows), 0L)
  is_drawn <- vapply(sums, `[[`, 0, "link_variance") > settings$linear_variance | cells$always_drawn & sizes > 0L
  is_sampled <- is_drawn & sizes > settings$cells
  results <- vector("list", length(sums))
  with_private_seed(seed, {
    results[is_sampled] <- lapply(sums[is_sampled], sampled_total, cells, predicted, nsim, level)
    whole <- which(is_drawn & !is_sampled)
    for (batch in split(whole, cumsum(sizes[whole]) %/% settings$batch)) {
      results[batch] <- drawn_totals(sums[batch], cells, nsim, level)
    }
  })
  rest <- which(lengths(results) == 0L & sizes > 0L)
  if (length(rest)) results[rest] <- linear_totals(sums[rest], cells, level)
  replace(results, sizes == 0L, list(matrix(0, ncol(predicted$mean), 4L)))
}

# The cells of one sum: their `rows`, `weights` and `sizes`, the typical `link_variance`, and the sum's `scale`.
new_sum <- function(rows, weights, predicted, cells) {
  weights <- weights[rows]
  sizes <- abs(weights) * if (is.finite(cells$support[2L])) 1 else predicted$mean[rows, 1L]
  # A cell with a small mean may have large draws, so some of its size goes by its weight alone.
  sizes <- 0.9 * sizes / sum(sizes) + 0.1 * abs(weights) / sum(abs(weights))
  list(
    rows = rows, weights = weights, sizes = sizes, link_variance = sum(sizes * predicted$variance[rows]),
    scale = sum_scale(cells$support, weights)
  )
}

# The scale on which a sum is nearest to normal: `to` it and `from` it, with the `slope` of the way back, and its
# `bend`, which is its second derivative over its first.
sum_scale <- function(support, weights) {
  if (any(weights < 0)) return(list(to = identity, from = identity, slope = function(x) 1, bend = function(x) 0))
  if (!is.finite(support[2L])) {
    return(list(to = function(y) log(pmax(y, 1e-300)), from = exp, slope = exp, bend = function(x) 1))
  }
  least <- sum(weights) * support[1L]
  span <- sum(weights) * diff(support)
  list(
    to = function(y) stats::qlogis(pmin(pmax((y - least) / span, 1e-300), 1 - 1e-16)),
    from = function(x) least + span * stats::plogis(x), slope = function(x) span * stats::dlogis(x),
    bend = function(x) 1 - 2 * stats::plogis(x)
  )
}

# A few draws far out in a long tail must not set the standard error. The interval always holds the estimate.
summarize_total <- function(estimate, draws, level) {
  at <- stats::quantile(draws, c(0.003, 0.997, (1 - level) / 2, (1 + level) / 2), names = FALSE)
  c(estimate, stats::sd(pmin.int(pmax.int(draws, at[1L]), at[2L])), min(at[3L], estimate), max(at[4L], estimate))
}

# The `rows`, `weights` and `group` of the cells of several sums.
joined_sums <- function(sums) {
  rows <- lapply(sums, `[[`, "rows")
  list(
    rows = unlist(rows, use.names = FALSE), weights = unlist(lapply(sums, `[[`, "weights"), use.names = FALSE),
    group = rep(seq_along(rows), lengths(rows))
  )
}

drawn_totals <- function(sums, cells, nsim, level) {
  all <- joined_sums(sums)
  estimates <- rowsum(all$weights * cells$predict(all$rows)$mean, all$group)
  draws <- lapply(cells$draw(all$rows, nsim), function(means) rowsum(all$weights * means, all$group))
  lapply(seq_along(sums), function(i) {
    t(vapply(seq_along(draws), function(j) summarize_total(estimates[i, j], draws[[j]][i, ], level), numeric(4L)))
  })
}

linear_totals <- function(sums, cells, level) {
  all <- joined_sums(sums)
  estimates <- rowsum(all$weights * cells$predict(all$rows)$mean, all$group)
  errors <- matrix(sqrt(cells$linear(all$rows, all$weights, all$group)), length(sums))
  lapply(seq_along(sums), function(i) {
    scale <- sums[[i]]$scale
    center <- scale$to(estimates[i, ])
    half <- stats::qnorm((1 + level) / 2) * errors[i, ] / scale$slope(center)
    cbind(estimates[i, ], errors[i, ], scale$from(center - half), scale$from(center + half))
  })
}

# A sample of cells varies more than all of them do. Two independent samples together have half the excess of each,
# which tells how large it is, and their draws are shrunk to take it out. NULL if little of their variance is left: the
# sum is then an average over so many independent patches that it is as good as linear.
sampled_total <- function(sum, cells, predicted, nsim, level) {
  samples <- cell_samples(sum, cells$inputs[sum$rows, , drop = FALSE], total_settings$cells %/% 2L)
  chosen <- which(rowSums(samples != 0) > 0)
  samples <- samples[chosen, , drop = FALSE]
  rows <- sum$rows[chosen]
  means <- cells$predict(rows)$mean
  # The sample also corrects quick predictions.
  gaps <- rowMeans(samples) * (means - predicted$mean[rows, , drop = FALSE])
  estimates <- colSums(sum$weights * predicted$mean[sum$rows, , drop = FALSE]) + colSums(gaps)
  scale <- sum$scale
  draws <- Map(function(drawn, j) {
    halves <- scale$to(crossprod(drawn, samples))
    both <- scale$to(drop(crossprod(drawn, rowMeans(samples))))
    share <- min(2 - mean(diag(stats::var(halves))) / stats::var(both), 1)
    if (!isTRUE(share >= total_settings$own_variance)) return(NULL)
    # The sum keeps its mean as its variance shrinks, and the sample's level is made that of all the cells.
    center <- mean(both) + scale$bend(mean(both)) * (1 - share) * stats::var(both) / 2 +
      scale$to(estimates[j]) - scale$to(sum(rowMeans(samples) * means[, j]))
    scale$from(center + sqrt(share) * (both - mean(both)))
  }, cells$draw(rows, nsim), seq_along(estimates))
  if (any(lengths(draws) == 0L)) return(NULL)
  summarize <- function(estimates) t(mapply(summarize_total, estimates, draws, level))
  result <- summarize(estimates)
  if (all(sqrt(colSums(gaps^2)) <= total_settings$quick_error * result[, 2L])) return(result)
  summarize(colSums(sum$weights * cells$predict(sum$rows)$mean))
}

# Two columns of weights, each of which makes at most `count` of a sum's cells stand for all. The cells are put in order
# of their inputs `x` and cut into runs of equal size, and each sample takes one from each run.
cell_samples <- function(sum, x, count) {
  columns <- Filter(function(column) any(column != column[1L]), matrix_columns(unname(x)))
  bins <- ceiling(count^(1 / max(length(columns), 1)))
  strips <- lapply(utils::head(columns, -1L), function(column) ceiling(rank(column) * bins / length(column)))
  order <- do.call(order, unname(c(strips, rev(columns), list(sum$sizes))))
  vapply(1:2, function(sample) {
    places <- (seq_len(count) - stats::runif(count)) / count
    taken <- order[pmin(findInterval(places, cumsum(sum$sizes[order])) + 1L, length(order))]
    tabulate(taken, length(order)) * sum$weights / (count * sum$sizes)
  }, sum$sizes)
}
