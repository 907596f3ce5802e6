# Rows are a list of the inputs x, r = [H y], the `weights` that divide sigma^2 or NULL, and whatever else the
# observation model keeps for each row. Every element is a vector or matrix over the rows.

subset_of <- function(rows, which) lapply(rows, function(values) if (!is.null(values)) slice(values, which))

response_of <- function(rows) rows$r[, ncol(rows$r)]

basis_of <- function(rows) rows$r[, -ncol(rows$r), drop = FALSE]

typical_weight <- function(rows) stats::median(rows$weights %||% 1)

# The standard deviation of independent errors that would give n rows this negative log likelihood.
typical_error <- function(value, n) exp(value / n - (1 + log(2 * pi)) / 2)

root_mean_square <- function(x, weights = 1) {
  size <- max(abs(x))
  if (size > 0) size * sqrt(mean(weights * (x / size)^2) / mean(weights)) else 0
}

# A seeded shuffle of the sorted rows, so that neither their order nor the order or names of the inputs matter. Its
# leading rows are a random sample.
shuffled_order <- function(x, y, seed) {
  keys <- list(y)
  if (anyDuplicated(y)) {
    relation <- signif(abs(suppressWarnings(stats::cor(x, y))), 6L)
    inputs <- order(relation, colnames(x) %||% seq_len(ncol(x)), method = "radix")
    keys <- c(keys, lapply(inputs, function(j) x[, j]))
  }
  do.call(order, c(keys, method = "radix"))[seeded_sample(nrow(x), nrow(x), seed)]
}

# For each row of a matrix, the first row that equals it.
row_groups <- function(x) {
  groups <- rep(1, nrow(x))
  for (j in seq_len(ncol(x))) {
    pairs <- groups + (match(x[, j], x[, j]) - 1) * nrow(x)
    groups <- match(pairs, pairs)
    if (!anyDuplicated(groups)) break
  }
  groups
}

distinct_rows <- function(x) which(!duplicated(row_groups(x)))

slice <- function(x, rows) if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows]
