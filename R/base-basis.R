# Plain operations on the columns of a model matrix.

# The columns that are `kept`, and the factor `r` of all columns in which those form a triangle. `factor` is the centred
# basis or its triangular factor. lm()'s tolerance would lose a slope in epoch seconds. Here a column is aliased only
# when what is new in it is no more than the rounding error of its centred values, or of its own, whose norm is `size`.
independent_columns <- function(factor, size) {
  if (any(factor[lower.tri(factor)] != 0)) factor <- core_upper_factor(factor)
  rounding <- pmax(1e-10 * sqrt(colSums(factor^2)), 1e-13 * size)
  kept <- integer()
  for (j in seq_len(ncol(factor))) {
    # Each aliased column leaves the later ones one more element below the triangle, which a reflection clears.
    rows <- seq.int(length(kept) + 1L, length.out = max(min(j, nrow(factor)) - length(kept), 0L))
    new <- factor[rows, j]
    norm <- sqrt(sum(new^2))
    if (norm <= rounding[j]) {
      factor[rows, j] <- 0
      next
    }
    kept <- c(kept, j)
    later <- j:ncol(factor)
    if (length(rows) > 1L) {
      normal <- replace(new, 1L, new[1L] + if (new[1L] < 0) -norm else norm) / norm
      block <- factor[rows, later, drop = FALSE]
      factor[rows, later] <- block - core_product(normal * (2 / sum(normal^2)), core_inner(normal, block))
    }
    factor[rows[1L], later] <- factor[rows[1L], later] * sign(factor[rows[1L], j])
  }
  list(kept = kept, r = factor[seq_along(kept), , drop = FALSE])
}

centered_basis <- function(h, shift) if (any(shift != 0)) h - core_product(rep(1, nrow(h)), t(shift)) else h
