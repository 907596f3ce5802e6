# [H y]' Cov(y)^-1 [H y] is a difference of large numbers when y or H is far from zero, or the basis nearly explains y.
# So the core sees an orthogonal basis (h - shift) transform, and y less its least-squares fit; beta is mapped back.

condition_basis <- function(h, y, intercept) {
  n <- nrow(h)
  shift <- if (intercept) c(0, colMeans(h)[-1L]) else numeric(ncol(h))
  factor <- matrix(0, 0L, ncol(h))
  for (rows in if (ncol(h)) row_blocks(h)) {
    factor <- core_upper_factor(rbind(factor, centered_basis(h[rows, , drop = FALSE], shift)))
  }
  decomposition <- independent_columns(factor, sqrt(colSums(factor^2) + n * shift^2))
  kept <- decomposition$kept
  transform <- matrix(0, ncol(h), length(kept))
  transform[kept, ] <- sqrt(n) * invert_triangle(decomposition$r[, kept, drop = FALSE])
  basis <- list(
    shift = shift, transform = transform, kept = kept, intercept = intercept,
    log_det = sum(log(abs(diag(transform[kept, , drop = FALSE]))))
  )

  # Each column that was left out, in terms of the orthogonal ones.
  aliased <- setdiff(seq_len(ncol(h)), kept)
  if (length(aliased)) basis$aliases <- decomposition$r[, aliased, drop = FALSE] / sqrt(n)

  # The second sweep removes what rounding left of a response that is far from zero.
  basis$fit <- numeric(length(kept))
  for (sweep in 1:2) {
    moments <- core_basis_moments(h, y, shift, transform %*% basis$fit)
    basis$fit <- basis$fit + drop(crossprod(transform, moments)) / n
  }
  basis
}

# A few columns at a time, so that a wide basis can be interrupted.
invert_triangle <- function(r) {
  inverse <- diag(nrow(r))
  for (columns in chunk_ranges(nrow(r), 64L)) {
    rows <- seq_len(max(columns))
    inverse[rows, columns] <- backsolve(r, inverse[rows, columns, drop = FALSE], max(columns))
  }
  inverse
}

# Work on a large basis goes through blocks of rows, so that it makes no copies of the whole.
row_blocks <- function(h) chunk_ranges(nrow(h), max(1e6 %/% max(ncol(h), 1), 4 * ncol(h)))

chunk_ranges <- function(n, size) {
  count <- ceiling(n / size)
  edges <- round(seq(0, n, length.out = count + 1))
  lapply(seq_len(count), function(i) seq.int(edges[i] + 1, edges[i + 1L]))
}

conditioned_basis <- function(basis, h) core_product(centered_basis(h, basis$shift), basis$transform)

# The rows as the core takes them, from x, h, and a response with its offset taken out.
conditioned_rows <- function(basis, x, h, y, weights) {
  list(x = x, r = core_conditioned_rows(basis, h, y, seq_len(nrow(h))), weights = weights)
}

# beta and its covariance for the columns of the user's basis, with NA for the aliased ones.
basis_coefficients <- function(basis, likelihood, names) {
  map <- basis$reported %||% basis$transform
  if (basis$intercept) map[1L, ] <- map[1L, ] - drop(basis$shift %*% map)
  map[setdiff(seq_along(names), basis$kept), ] <- NA
  list(
    coefficients = stats::setNames(drop(map %*% (basis$fit + likelihood$beta)), names),
    vcov = structure(core_inner(t(core_product(map, likelihood$beta_root))), dimnames = list(names, names))
  )
}

# What REML's log|G_hh| / 2 gains on going back to the user's basis.
reml_shift <- function(basis, reml) if (reml) -basis$log_det else 0

# Some rows of a training design as the core takes them, with what the observation model keeps for each.
training_subset <- function(basis, train, which, x = train$x[which, , drop = FALSE]) {
  rows <- list(x = x, r = core_conditioned_rows(basis, train$h, train$response, which), weights = train$weights[which])
  observed <- subset_of(train$observed, which)
  replace(rows, names(observed), observed)
}
