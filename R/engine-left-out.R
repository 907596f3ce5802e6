# The core gives each cell given the other cells at known u and beta (see LeftOut in src/model/whitening.h). From that
# follows each row given all other rows.

# Whether the neighbours that a cell is left out by differ from those of the likelihood.
is_left_out_roughly <- function(arrangement) any(arrangement$blocks$sizes > arrangement$blocks$own)

# Where a cell largely determines a part of u or beta, taking it out of them magnifies that difference. Such cells are
# left out by the likelihood's own neighbours.
steady_left_out <- function(left_out, model, cells, arrangement, sums, control) {
  risky <- which(left_out$spread + rowSums(left_out$projection[, -1L, drop = FALSE]^2) > left_out$variance / 2)
  if (!length(risky) || !is_left_out_roughly(arrangement)) return(left_out)
  engine <- core_engine(cells, arrangement$blocks, model, 0)
  on.exit(core_release_engine(engine))
  as_fitted <- core_left_out_as_fitted(engine, model, sums, risky, control) %||% abort_singular()
  left_out$variance[risky] <- as_fitted$variance
  left_out$spread[risky] <- as_fitted$spread
  left_out$projection[risky, ] <- as_fitted$projection
  left_out
}

# Some of the cells given k neighbours and no inducing points, at the `beta` and `beta_root` of `coefficients`.
plain_left_out <- function(model, cells, which, k, coefficients, control) {
  p <- length(coefficients$beta)
  root <- diag(p + 1L)
  if (p > 0L) root[seq_len(p), ] <- solve(coefficients$beta_root, cbind(diag(p), coefficients$beta), tol = 0)
  sums <- list(s = crossprod(root), log_det = 0, penalty = 0, n = 0)
  plain <- with_factors(with_method(model, model$method), cells$x)
  pointer <- core_posterior(plain, sums, cells, control) %||% abort_singular()
  on.exit(core_release_posterior(pointer))
  core_posterior_left_out(pointer, which, k, plain, control) %||% abort_singular()
}

# Each row given all others, with u and beta estimated without it: its `residual`, its latent `variance`, its `noise`,
# and its `hat` value. The row's `leverage` on u and beta is 1 where it alone determines a coefficient.
# `given_beta` has the same with beta held at its estimate from all rows.
profile_left_out <- function(left_out, rows, cells, arrangement, model) {
  left_out$loadings <- basis_loadings(left_out)
  given <- left_out_rows(left_out, rows, cells, arrangement, model$sigma)
  total <- given$latent + given$noise
  without_row <- function(spread) {
    leverage <- pmin(spread / total, 1 - 1e-12)
    list(
      residual = given$projection[, 1L] / (1 - leverage), leverage = leverage,
      variance = (given$latent + leverage * given$noise) / (1 - leverage)
    )
  }
  left_out <- without_row(given$spread + rowSums(given$projection[, -1L, drop = FALSE]^2))
  # Where Lambda is diagonal, all of it acts as noise.
  independent <- is_low_rank(model$method) || isTRUE(arrangement$k == 0)
  c(left_out, list(
    noise = given$noise, hat = 1 - (1 - left_out$leverage) * if (independent) 1 else given$noise / total,
    given_beta = without_row(given$spread)
  ))
}

# From cells to rows, at known u and beta, with each row's `noise` and `latent` variance in place of their sum.
left_out_rows <- function(left_out, rows, cells, arrangement, sigma) {
  latent <- pmax(left_out$variance - sigma^2 / (cells$weights %||% 1), 0)
  noise <- rep_len(sigma^2 / (rows$weights %||% 1), nrow(rows$x))
  result <- list(latent = latent, spread = left_out$spread, projection = left_out$projection)
  if (is.null(arrangement$cell)) return(c(result, list(noise = noise)))

  result <- lapply(result, by_original_row, arrangement)
  total <- cells$weights[arrangement$cell]
  # The share of the other cells' prediction that remains once the row's own cell-mates are seen.
  kept <- 1 / (1 + result$latent * pmax(total - (rows$weights %||% 1), 0) / sigma^2)
  deviations <- core_product(cell_deviations(rows, cells, arrangement), left_out$loadings)
  list(
    latent = kept * result$latent, spread = kept^2 * result$spread, noise = noise,
    projection = kept * (result$projection + (1 + result$latent * total / sigma^2) * deviations)
  )
}
