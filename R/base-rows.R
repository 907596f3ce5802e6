# Rows are a list of the inputs x, r = [H y], the `weights` that divide sigma^2 or NULL, and whatever else the
# observation model keeps for each row. Every element is a vector or matrix over the rows. But rows that are cells
# already come with the `contrasts` that pooling left (see R/engine-pooling.R), which belong to no subset of them.

subset_of <- function(rows, which) {
  rows$contrasts <- NULL
  lapply(rows, function(values) if (!is.null(values)) slice(values, which))
}

# Sets of rows, some of which may be NULL, one after another.
stack_rows <- function(sets) {
  sets <- Filter(Negate(is.null), unname(sets))
  if (length(sets) <= 1L) return(if (length(sets)) sets[[1L]])
  rows <- lapply(stats::setNames(nm = setdiff(names(sets[[1L]]), "contrasts")), function(name) {
    values <- lapply(sets, `[[`, name)
    do.call(if (is.matrix(values[[1L]])) rbind else c, values)
  })
  rows$contrasts <- Reduce(add_contrasts, lapply(sets, `[[`, "contrasts"))
  rows
}

add_contrasts <- function(a, b) if (is.null(a) || is.null(b)) a %||% b else Map(`+`, a, b)

response_of <- function(rows) rows$r[, ncol(rows$r)]

basis_of <- function(rows) rows$r[, -ncol(rows$r), drop = FALSE]

column_ranges <- function(x) {
  # range() would copy each column again.
  ends <- function(column) c(min(column), max(column))
  vapply(seq_len(ncol(x)), function(j) ends(x[, j]), numeric(2L))
}

typical_weight <- function(rows) stats::median(rows$weights %||% 1)

# The standard deviation of independent errors that would give n rows this negative log likelihood.
typical_error <- function(value, n) exp(value / n - (1 + log(2 * pi)) / 2)

root_mean_square <- function(x, weights = 1) {
  size <- max(x, -min(x))
  if (size > 0) size * sqrt(sum(weights * (x / size)^2) / length(x) / mean(weights)) else 0
}

# A seeded shuffle of the sorted rows, so that neither their order nor the order or names of the inputs matter. Its
# leading rows are a random sample.
shuffled_order <- function(x, y, seed) {
  sorted <- order(y, method = "radix")
  if (is.unsorted(y[sorted], strictly = TRUE)) {
    relation <- signif(abs(suppressWarnings(stats::cor(x, y))), 6L)
    # Whole numbers may be the codes of levels, so they come last, where the labels hardly matter.
    is_whole <- vapply(seq_len(ncol(x)), function(j) all(x[, j] == floor(x[, j])), NA)
    inputs <- order(is_whole, relation, colnames(x) %||% seq_len(ncol(x)), method = "radix")
    sorted <- do.call(order, c(list(y), lapply(inputs, function(j) x[, j]), method = "radix"))
  }
  sorted[seeded_sample(nrow(x), nrow(x), seed)]
}

# For each row of a matrix, the first row that equals it.
row_groups <- function(x) {
  storage.mode(x) <- "double"
  cell <- core_equal_rows(x)
  first_rows(cell)[cell]
}

distinct_rows <- function(x) which(row_groups(x) == seq_len(nrow(x)))

# Of cells that are numbered in the order of their first rows.
first_rows <- function(cell) which(cell > cummax(c(0L, cell))[seq_along(cell)])

slice <- function(x, rows) if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows]
