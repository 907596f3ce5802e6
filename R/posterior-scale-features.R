# What the local scale (R/posterior-scale.R) can vary with, as three `block`s of columns: waves in the predicted value,
# waves in each input, and bumps in all inputs together. A recipe is plain data:
#   columns, maps    the columns of x that it reads, and for each its `levels` or the `knots` and `places` of its ranks
#   mean_map         the same for the predicted value
#   relevance        how far apart each input sets rows, in the bumps
#   centers, width   the rows of x that the bumps sit on, and their squared width
#   units, radius    a distance that is far along each input, and in those units how far the data lies from a centre
#   spacing          the gap between rows, as a share of each number's range

feature_settings <- list(
  mean_waves = 10L, input_waves = 8L, all_input_waves = 64L, inputs = 32L, levels = 20L, bumps = 100L,
  rows_per_bump = 5L, knots = 33L, share_by_range = 0.25
)

# `x` holds shuffled rows, and `inputs` the `columns` that may be read, whether each is `categorical`, and its
# `lengthscales` and `spread`.
scale_recipe <- function(x, mean, inputs) {
  settings <- feature_settings
  inputs$span <- vapply(inputs$columns, function(j) diff(range(x[, j])), 0)
  inputs$relevance <- pmax(inputs$spread / inputs$lengthscales, 1e-8)
  inputs <- subset_of(inputs, utils::head(intersect(order(-inputs$relevance), which(inputs$span > 0)), settings$inputs))
  x <- x[, inputs$columns, drop = FALSE]
  recipe <- list(
    columns = inputs$columns, mean_map = rank_map(mean), relevance = inputs$relevance / sqrt(sum(inputs$relevance^2)),
    maps = lapply(seq_len(ncol(x)), function(j) if (inputs$categorical[j]) level_map(x[, j]) else rank_map(x[, j])),
    units = ifelse(inputs$categorical, Inf, pmin(inputs$span / 2, inputs$lengthscales))
  )
  count <- min(settings$bumps, max(nrow(x) %/% settings$rows_per_bump, 2L))
  recipe$centers <- unname(x[utils::head(distinct_rows(x), count), , drop = FALSE])
  recipe$center_places <- bump_places(recipe, input_places(recipe, recipe$centers), nrow(recipe$centers))
  between <- as.matrix(stats::dist(recipe$center_places))^2
  recipe$width <- max(mean(apply(between + diag(Inf, nrow(between)), 1L, min)), 1e-8)
  recipe$radius <- max(center_distance(recipe, x))
  recipe$spacing <- nrow(x)^(-1 / max(sum(!inputs$categorical), 1))
  recipe
}

# A number is put on [0, 1] mostly by its rank, so that neither a cluster nor a long tail takes all the detail.
rank_map <- function(values) {
  sorted <- sort.int(unname(values))
  knots <- unique(sorted[round(seq(1, length(sorted), length.out = feature_settings$knots))])
  if (length(knots) < 2L) return(list(knots = knots, places = 0))
  ranks <- findInterval(knots, sorted) + findInterval(knots, sorted, left.open = TRUE)
  to_unit <- function(at) (at - at[1L]) / (at[length(at)] - at[1L])
  share <- feature_settings$share_by_range
  list(knots = knots, places = (1 - share) * to_unit(ranks) + share * to_unit(knots))
}

level_map <- function(codes) {
  seen <- unique(codes)
  list(levels = utils::head(seen[order(-tabulate(match(codes, seen)))], feature_settings$levels))
}

# Places that stay level beyond the knots, or an indicator for each level.
map_places <- function(map, values) {
  if (!is.null(map$levels)) return(1 * outer(values, map$levels, "=="))
  if (length(map$knots) < 2L) return(0 * values)
  at <- findInterval(values, map$knots, all.inside = TRUE)
  share <- (values - map$knots[at]) / (map$knots[at + 1L] - map$knots[at])
  map$places[at] + pmin.int(pmax.int(share, 0), 1) * (map$places[at + 1L] - map$places[at])
}

input_places <- function(recipe, x) lapply(seq_along(recipe$maps), function(j) map_places(recipe$maps[[j]], x[, j]))

# Two levels are as far apart as two typical ranks.
bump_places <- function(recipe, places, n) {
  sizes <- recipe$relevance / ifelse(vapply(places, is.matrix, NA), sqrt(12), 1)
  matrix(unlist(Map(`*`, places, sizes)), n)
}

center_distance <- function(recipe, x) {
  in_units <- function(x) t((t(x) - recipe$centers[1L, ]) / recipe$units)
  sqrt(core_bumps(in_units(x), in_units(recipe$centers))$nearest)
}

# Cosines whose size falls with their frequency, as in a random walk.
waves <- function(places, count) {
  sizes <- sqrt(2 / sum(seq_len(count)^-2)) / seq_len(count)
  # cos((k + 1) a) = 2 cos(a) cos(k a) - cos((k - 1) a)
  cosines <- list(1, cos(pi * places))
  twice <- 2 * cosines[[2L]]
  for (k in seq_len(count - 1L)) cosines[[k + 2L]] <- twice * cosines[[k + 1L]] - cosines[[k]]
  do.call(cbind, Map(`*`, cosines[-1L], sizes))
}

# `x` holds the recipe's columns. The result is a list of the blocks.
scale_features <- function(recipe, x, mean) {
  settings <- feature_settings
  places <- input_places(recipe, x)
  count <- min(settings$input_waves, settings$all_input_waves %/% length(places))
  list(
    waves(map_places(recipe$mean_map, mean), settings$mean_waves),
    do.call(cbind, lapply(places, function(place) if (is.matrix(place)) place else waves(place, count))),
    core_bumps(bump_places(recipe, places, nrow(x)), recipe$center_places, recipe$width)$shares
  )
}

# 1 among the data, and 0 far from it.
nearness <- function(recipe, x) exp(-pmax.int(center_distance(recipe, x) - recipe$radius, 0)^2)

# 1 within the numbers' ranges and for half a gap between rows beyond them, and 0 a few gaps further on.
insideness <- function(recipe, x) {
  beyond <- numeric(nrow(x))
  for (j in which(vapply(recipe$maps, function(map) length(map$knots) > 1L, NA))) {
    ends <- range(recipe$maps[[j]]$knots)
    beyond <- pmax.int(beyond, abs(x[, j] - mean(ends)) / diff(ends) - 0.5)
  }
  exp(-pmax.int(beyond / recipe$spacing - 0.5, 0)^2)
}
