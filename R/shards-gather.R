# What is asked of all parts before a fit can start.

# The excerpt at positions that count through the parts: over all their rows (`by = "row"`) or the "kept" ones.
fetch_excerpt <- function(pool, positions, by, prototype) {
  before <- cumsum(c(0, vapply(pool$summaries, `[[`, 0, if (by == "row") "rows" else "kept")))
  part <- findInterval(positions, before, left.open = TRUE)
  wanted <- split(positions - before[part], factor(part, seq_along(pool$parts)))
  join_excerpts(ask_pool(pool, "pick", wanted = wanted, by = by, prototype = prototype), prototype)
}

# The count `n`, the `center` of the inputs and the `basis` of all rows. `train` is the sample's design.
measure_pool <- function(pool, train, observation) {
  intercept <- train$design$intercept
  shift <- if (intercept) c(0, colMeans(train$h)[-1L], mean(train$response)) else numeric(ncol(train$h) + 1L)
  measures <- ask_pool(pool, "measure", design = train$design, observation = observation, shift = shift)
  total <- Reduce(add_measures, measures)
  rows <- equivalent_rows(total$factor, total$n, intercept)
  rows <- rows + rep(shift, each = nrow(rows))
  last <- ncol(rows)
  basis <- condition_basis(rows[, -last, drop = FALSE], rows[, last], intercept)
  list(n = total$n, center = total$x / total$n, basis = basis)
}
