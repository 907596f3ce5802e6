# Plain operations on the columns of a model matrix.

# lm()'s tolerance would lose a slope in epoch seconds. Here a column is aliased only when what is new in it is no more
# than the rounding error of its values, whose norm is `size`. `factor` is the triangular factor of the centred basis.
independent_columns <- function(factor, size) {
  kept <- seq_len(ncol(factor))
  while (length(kept)) {
    decomposition <- qr(factor[, kept, drop = FALSE], tol = 1e-10)
    leading <- seq_len(decomposition$rank)
    kept <- kept[decomposition$pivot[leading]]
    r <- qr.R(decomposition)[leading, leading, drop = FALSE]
    lost <- which(abs(diag(r)) <= 1e-13 * size[kept])
    if (!length(lost)) return(list(kept = kept, r = r))
    kept <- kept[-lost[1L]]
  }
  list(kept = kept)
}

centered_basis <- function(h, shift) if (any(shift != 0)) h - core_product(rep(1, nrow(h)), t(shift)) else h
