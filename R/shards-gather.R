# What is asked of all parts before a fit can start.

# For each part, the number of "rows" or of "kept" ones in the parts before it.
rows_before <- function(pool, kind) cumsum(c(0, vapply(pool$summaries, `[[`, 0, kind)))

# The excerpt at positions that count through the parts: over all their rows (`by = "row"`) or the "kept" ones.
fetch_excerpt <- function(pool, positions, by, prototype) {
  before <- rows_before(pool, if (by == "row") "rows" else "kept")
  part <- findInterval(positions, before, left.open = TRUE)
  wanted <- split(positions - before[part], factor(part, seq_along(pool$parts)))
  join_excerpts(ask_pool(pool, "pick", wanted = wanted, by = by, prototype = prototype), prototype)
}

# The count `n`, the `center` and `corners` of the inputs and the `basis` of all rows. `train` is the sample's design.
measure_pool <- function(pool, train, observation) {
  intercept <- train$design$intercept
  shift <- if (intercept) c(0, colMeans(train$h)[-1L], mean(train$response)) else numeric(ncol(train$h) + 1L)
  measures <- ask_pool(pool, "measure", design = train$design, observation = observation, shift = shift)
  total <- Reduce(add_measures, measures)
  rows <- equivalent_rows(total$factor, total$n, intercept)
  rows <- rows + rep(shift, each = nrow(rows))
  last <- ncol(rows)
  basis <- condition_basis(rows[, -last, drop = FALSE], rows[, last], intercept)
  list(n = total$n, center = total$x / total$n, corners = total$corners, basis = basis)
}

# The design of a `share` of the rows in any `patches`; see R/shards-cells.R.
gather_rows <- function(pool, recipe, share, patches = NULL) {
  before <- rows_before(pool, "kept")
  stack_rows(ask_pool(pool, "collect", recipe = recipe, share = share, before = before, patches = patches))
}

# The cells of all the rows, or NULL if there are more than `most`.
pool_parts <- function(pool, recipe, grid, most, control) {
  sets <- ask_pool(pool, "pool", recipe = recipe, grid = grid, most = most)
  if (any(vapply(sets, isFALSE, NA))) return(NULL)
  cells <- Reduce(function(cells, more) merge_cells(list(cells, more), recipe, grid, control), sets)
  if (nrow(cells$x) <= most) cells
}

# For each part, the labels of its rows that are copies of others. `train` is the design of the sample.
find_copies <- function(pool, train, n, control) {
  check_memory(
    160 * n, control, paste("Finding the copies among", format_count(n), "rows"), "Remove the rows that repeat"
  )
  has_trials <- isTRUE(train$observation$counts_trials)
  keys <- do.call(rbind, ask_pool(pool, "hash", design = train$design, has_trials = has_trials))
  keys <- keys[order(keys[, "part"], keys[, "row"]), , drop = FALSE]
  kept <- uncopied_rows(row_groups(keys[, 1:2]), row_groups(keys[, 3:4]), keys[, "weight"])
  split(keys[-kept, "row"], factor(keys[-kept, "part"], seq_along(pool$parts)))
}
