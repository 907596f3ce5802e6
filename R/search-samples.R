# What a stage (R/search-stage.R) takes from the problem's rows: a sample, and inducing points.

# The `rows` of a stage, their `arrangement`, and the `n` of them that count.
sample_rows <- function(problem, plan, model) {
  rows <- problem$rows
  control <- problem$control
  if (isTRUE(plan$final)) {
    arrangement <- arrange_rows(model, rows, problem$neighbors, control)
    return(list(rows = rows, arrangement = arrangement, n = problem$n))
  }
  if (uses_neighbors(plan$method)) {
    if (!is.null(problem$patches)) rows <- subset_of(rows, problem$patches)
    sample <- sample_blocks(model, rows, plan$neighbors, plan$size, control, plan$skip %||% 0)
    if (!is.null(problem$patches)) sample$index <- problem$patches[sample$index]
  } else {
    if (plan$size < nrow(rows$x)) rows <- subset_of(rows, seq_len(plan$size))
    sample <- list(rows = rows, arrangement = arrange_rows(model, rows, NULL, control), n = nrow(rows$x))
  }
  is_wide <- ncol(rows$r) - 1L > search_settings$basis_columns
  if (sample$n < problem$n || is_wide) sample$rows <- with_sample_basis(sample$rows)
  sample
}

# A sample's basis must have full rank on its own rows.
with_sample_basis <- function(rows) {
  h <- rows$r[, seq_len(min(ncol(rows$r) - 1L, search_settings$basis_columns)), drop = FALSE]
  if (ncol(h) > 1L || ncol(h) == 1L && all(h == 0)) {
    decomposition <- svd(h, nv = 0L)
    independent <- decomposition$d > 1e-6 * sqrt(nrow(h))
    rows$contrasts <- NULL
    rows$r <- cbind(decomposition$u[, independent, drop = FALSE] * sqrt(nrow(h)), response_of(rows))
  }
  rows
}

# m `inducing` points and their `inducing_rows`, or NULL for none.
selected_points <- function(problem, m, model) {
  if (!isTRUE(m > 0L)) return(NULL)
  chosen <- select_inducing(problem$inducing$select %||% "kmeans", as.integer(m), model, problem$rows, problem$control)
  list(inducing = chosen$points, inducing_rows = chosen$rows)
}
