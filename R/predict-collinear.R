# How the inputs depend on one another, so that rows can be varied without leaving the region where data could lie.
# `inputs` are those of importance_inputs().

# The other inputs leave less than this share of a collinear input's variance unexplained.
collinear_remainder <- 0.05

# For each input, the number of its `set`: collinear inputs share one, as none can change without the others. For each
# set, its `expected` value in each row given the other inputs, or NULL if they say nothing about it.
input_dependence <- function(inputs, rows) {
  features <- lapply(inputs, input_features, rows)
  owner <- rep(seq_along(inputs), vapply(features, ncol, 0L))
  z <- do.call(cbind, features)
  correlation <- crossprod(z)
  explain <- function(with_target, own) best_predictors(with_target, correlation, !owner %in% own, nrow(rows))
  explained <- lapply(seq_along(owner), function(j) explain(correlation[, j], owner[j]))

  is_collinear <- !owner %in% owner[vapply(explained, `[[`, 0, "remainder") >= collinear_remainder]
  set <- seq_along(inputs)
  for (j in which(is_collinear)) {
    linked <- intersect(c(j, explained[[j]]$columns, which(abs(correlation[, j]) > 0.5)), which(is_collinear))
    set[set %in% set[owner[linked]]] <- min(set[owner[linked]])
  }
  set <- match(set, unique(set))
  expected <- lapply(split(seq_along(inputs), set), function(own) {
    columns <- which(owner %in% own)
    if (!length(columns)) return(NULL)
    target <- if (length(columns) == 1L) z[, columns] else svd(z[, columns], 1L, 0L)$u[, 1L]
    chosen <- if (length(columns) == 1L) explained[[columns]] else explain(drop(crossprod(z, target)), own)
    if (length(chosen$columns)) drop(z[, chosen$columns, drop = FALSE] %*% qr.solve(z[, chosen$columns], target))
  })
  list(set = set, expected = unname(expected))
}

# Centred columns of length 1: numbers without their outliers, and indicators for a few levels. Groups and places have
# none.
input_features <- function(input, rows) {
  values <- rows[[input$variables[1L]]]
  if (!is.null(input$column)) values <- values[, input$column]
  columns <- if (isTRUE(input$is_group) || length(input$variables) > 1L || NCOL(values) > 1L) {
    NULL
  } else if (column_type(values) == "text" && !is.ordered(values)) {
    levels <- sort(unique(as.character(values)))
    if (length(levels) <= 10L) outer(as.character(values), levels[-1L], `==`)
  } else {
    numbers <- as.double(unclass(plain_column(values)))
    ends <- stats::quantile(numbers, c(0.01, 0.99), na.rm = TRUE, names = FALSE)
    pmin(pmax(numbers, ends[1L]), ends[2L])
  }
  columns <- matrix(as.double(columns), nrow(rows))
  columns <- columns - rep(colMeans(columns, na.rm = TRUE), each = nrow(rows))
  columns[is.na(columns)] <- 0
  norms <- sqrt(colSums(columns^2))
  (columns / rep(norms, each = nrow(rows)))[, norms > 0, drop = FALSE]
}

# Forward selection among the `allowed` columns, for as long as a partial correlation is beyond chance: the `columns`
# that it takes, and the `remainder` of the target's variance.
best_predictors <- function(with_target, correlation, allowed, n) {
  chosen <- integer()
  remainder <- 1
  variances <- rep(1, length(allowed))
  loadings <- matrix(0, length(allowed), 0L)
  chance <- stats::qnorm(0.002 / max(sum(allowed), 1), lower.tail = FALSE)
  while (length(chosen) < min(10, n - 4) && remainder > 1e-6) {
    gains <- ifelse(allowed & variances > 1e-6, with_target^2 / variances, 0)
    best <- which.max(gains)
    if (gains[best] < remainder * tanh(chance / sqrt(n - 3 - length(chosen)))^2) break
    loading <- drop(correlation[, best] - loadings %*% loadings[best, ]) / sqrt(variances[best])
    with_target <- with_target - loading * with_target[best] / sqrt(variances[best])
    variances <- variances - loading^2
    loadings <- cbind(loadings, loading)
    remainder <- remainder - gains[best]
    chosen <- c(chosen, best)
  }
  list(columns = chosen, remainder = remainder)
}

# For each of the `pairs`, counted from 0, the one of `n` rows that lends its values to row pairs %% n + 1. Each pass
# over the rows pairs them at another distance: in their own order, or else among those of a like `expected` value.
donor_rows <- function(pairs, n, expected = NULL) {
  pass <- pairs %/% n
  if (is.null(expected)) return((pairs + pass + 1) %% n + 1)
  ranked <- order(signif(expected, 10L))
  position <- order(ranked)[pairs %% n + 1]
  step <- pass %% max(n %/% 40L, 1L) + 1
  ranked[ifelse(position + step <= n, position + step, position - step)]
}
