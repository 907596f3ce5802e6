# Inducing points that suit the kernel, from rows that are already shuffled.

greedy_rules <- c("variance", "entropy", "sgma", "likelihood")

# Up to m points. Each is the `anchor` with some terms' columns changed. A term that sees few distinct points, such as a
# group effect, gets them all and is then carried exactly. The other terms get k-means centres.
#
# A column that only groups and `by` read is a switch: at 0 its terms vanish. Switches are 0 in the anchor, so that a
# point says as much as it can about the terms that it is for.
cluster_centers <- function(model, x, m, control) {
  layout <- model$layout
  read <- unlist(lapply(layout$leaves, function(leaf) if (leaf$type != "group") leaf$inputs))
  switches <- setdiff(term_inputs(layout, seq_along(layout$leaves)), read)
  pool <- list(x = x, spread = input_spread(x, layout$categorical), anchor = replace(x[1L, ], switches, 0))
  if (length(layout$terms) == 1L && !length(switches)) {
    return(kmeans_centers(layout$terms[[1L]], model, pool, m, control))
  }

  covers <- lapply(layout$terms, spanning_points, layout, pool, m)
  counts <- ifelse(lengths(covers) > 0L, vapply(covers, NROW, 0L), Inf)
  # The terms that need fewest come first, and a quarter of the points is kept back if any term is left.
  if (sum(counts) > m) covers[order(counts)[cumsum(sort(counts)) > 0.75 * m]] <- list(NULL)
  spanning <- do.call(rbind, covers)
  left <- layout$terms[lengths(covers) == 0L]
  centers <- if (length(left)) shared_centers(left, switches, model, pool, m - NROW(spanning), control)
  points <- unname(rbind(spanning, centers))
  points[distinct_rows(points), , drop = FALSE]
}

# NULL if more than `most` points are needed.
spanning_points <- function(term, layout, pool, most) {
  if (any(vapply(layout$leaves[term], `[[`, "", "type") == "linear")) return(NULL)
  rows <- distinct_rows(pool$x[, varied_columns(layout, term), drop = FALSE])
  slopes <- unlist(lapply(layout$leaves[term], function(leaf) if (!is.null(leaf$settings$transform)) leaf$by))
  if (length(rows) * (1 + length(slopes)) > most) return(NULL)
  points <- anchored(pool$x[rows, , drop = FALSE], term, layout, pool)
  # Correlated coefficients need a further point for each slope, which moves that slope alone.
  moved <- lapply(slopes, function(j) replace(points, col(points) == j, points[, j] + pool$spread[j]))
  points <- do.call(rbind, c(list(points), moved))
  # The other terms take some value at these points, which one more point, without this term, takes out.
  levels <- intersect(which(layout$categorical & pool$anchor == 0), term_inputs(layout, term))
  has_others <- any(vapply(layout$leaves[-term], function(leaf) leaf$type != "group", NA))
  rbind(points, if (length(levels) && has_others) replace(points[1L, ], levels, 0))
}

# A numeric `by` only scales a term, so one value of it will do.
varied_columns <- function(layout, leaves) {
  columns <- term_inputs(layout, leaves)
  columns[layout$categorical[columns] | columns %in% unlist(lapply(layout$leaves[leaves], `[[`, "inputs"))]
}

# Keeps the columns that vary for these leaves, and moves a numeric `by` away from both 0 and the anchor's value.
anchored <- function(points, leaves, layout, pool) {
  varied <- varied_columns(layout, leaves)
  scaling <- setdiff(term_inputs(layout, leaves), varied)
  base <- pool$anchor
  base[scaling] <- base[scaling] + ifelse(base[scaling] < 0, -1, 1) * pool$spread[scaling]
  points[, -varied] <- rep(base[-varied], each = nrow(points))
  points
}

# Terms with the same switches share centres. Those with more levels than points get none, if others can use them.
shared_centers <- function(terms, switches, model, pool, m, control) {
  layout <- model$layout
  own <- lapply(terms, function(term) intersect(switches, term_inputs(layout, term)))
  sets <- unique(own)
  level_counts <- vapply(sets, function(set) {
    length(distinct_rows(pool$x[, set[layout$categorical[set]], drop = FALSE]))
  }, 0L)
  sets <- utils::head(sets[level_counts <= max(m %/% length(sets), min(level_counts))], m)
  shares <- tabulate(rep_len(seq_along(sets), m))
  do.call(rbind, Map(function(set, share) {
    leaves <- unique(unlist(terms[vapply(own, identical, NA, set)]))
    anchored(kmeans_centers(leaves, model, pool, share, control), leaves, layout, pool)
  }, sets, shares))
}

# Distance is in the shortest length scales of these leaves, after the rotation and warp of one that sees all inputs.
kmeans_centers <- function(leaves, model, pool, m, control) {
  layout <- model$layout
  inputs <- varied_columns(layout, leaves)
  inputs <- inputs[order(layout$categorical[inputs])]
  shaped <- Find(function(leaf) is_radial(leaf) && identical(leaf$inputs, inputs), layout$leaves[leaves])
  metric <- list(type = "se", inputs = inputs, settings = shaped$settings, parameters = list(
    lengthscale = length(model$theta) + inputs, sd = length(model$theta) + ncol(pool$x) + 1L,
    rotate = as.integer(shaped$parameters$rotate), warp = as.integer(shaped$parameters$warp)
  ))
  model$theta <- c(model$theta, input_lengthscales(model, pool$spread, leaves), 1)
  coded <- layout$categorical | seq_along(layout$categorical) %in% categorical_inputs(layout)
  core_kmeans(leaf_model(metric, model), pool$x, coded, m, control$seed, thread_count(control))
}

# The positions of up to m of the rows in `pool`.
greedy_rows <- function(rule, m, model, pool, control) {
  # The rule holds one or two columns over the pool for each point.
  affordable <- max(min(control$max_memory / 2, 4e8) / (16 * m), m)
  pool <- subset_of(pool, seq_len(min(nrow(pool$x), affordable)))
  check_memory(16 * m * nrow(pool$x), control, paste0("The rule \"", rule, "\""), "Use select = \"random\"")
  residual <- response_of(pool)
  variance <- max(model$sigma^2, 1e-8 * mean(residual^2), .Machine$double.xmin)
  noise <- variance / (pool$weights %||% rep(1, length(residual)))
  candidates <- list(x = pool$x, residual = residual, noise = noise)
  core_greedy_rows(model, candidates, rule, m, control$seed, kernel_threads(model, control))
}
