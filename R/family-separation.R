# A coefficient is infinite when moving along it takes some rows ever nearer the end of the range that they are at (a
# level with only zeros, classes that a line divides) and leaves the other rows alone. Those rows get a normal prior on
# their link, whose precisions add up to one prior of sd `separation_sd` for each such direction.

separation_sd <- 2.5

# NULL, or a matrix A such that a row with the basis h has the prior precision |h'A|^2. `side` is the family's.
separation_prior <- function(h, side) {
  if (!any(side != 0) || !ncol(h)) return(NULL)
  # A few rows that are not separated settle it for all.
  few <- unique(round(seq(1, nrow(h), length.out = min(nrow(h), 2000L + 50L * ncol(h)))))
  decomposition <- qr(h[few, , drop = FALSE], tol = 1e-10)
  if (decomposition$rank == ncol(h) && !any(separated_rows(qr.Q(decomposition), side[few]))) return(NULL)

  decomposition <- qr(h, tol = 1e-10)
  kept <- seq_len(decomposition$rank)
  transform <- matrix(0, ncol(h), length(kept))
  transform[decomposition$pivot[kept], ] <- backsolve(qr.R(decomposition)[kept, kept, drop = FALSE], diag(length(kept)))
  q <- h %*% transform
  separated <- separated_rows(q, side)
  # The directions that lie wholly within the separated rows.
  within <- eigen(crossprod(q[separated, , drop = FALSE]), symmetric = TRUE)
  free <- within$values > 1 - 1e-8
  if (any(free)) transform %*% within$vectors[, free, drop = FALSE] / separation_sd
}

# Logistic regression of the side on the orthonormal columns `q`. Newton's method converges for every row but the
# separated ones, which it moves outward by one or more at each step.
separated_rows <- function(q, side) {
  link <- numeric(nrow(q))
  for (iteration in seq_len(22L)) {
    chance <- stats::plogis(link)
    information <- crossprod(q * sqrt(chance * stats::plogis(-link))) + diag(1e-13, ncol(q))
    move <- drop(q %*% solve(information, crossprod(q, (side + 1) / 2 - chance), tol = 0))
    if (max(abs(move)) < 0.01) break
    link <- link + move
  }
  side * move > 0.1 | side * link > 18 & max(abs(move)) > 0.1
}
