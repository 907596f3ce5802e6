# The model in dense base R, with every n x n matrix written out. It shares no arithmetic with the package.
#
#   oracle <- oracle_of(fit, data, h, y, weights)    the dense model at a fit's parameters
#   oracle$loglik, $reml, $beta, $vcov, $cov_y       and $rows, the rows of `data` in the order of the matrices
#   oracle_predict(oracle, newdata, h)               mean, variance and covariance of the latent function

# V = L^-1 K_uf as a function of the inputs.
oracle_features <- function(k, inducing, jitter) {
  if (!NROW(inducing) || all(k(inducing, inducing) == 0)) return(function(x) matrix(0, 0L, nrow(x)))
  k_uu <- k(inducing, inducing)
  root <- t(chol(k_uu + diag(jitter * mean(diag(k_uu)), nrow(k_uu))))
  function(x) forwardsolve(root, k(inducing, x))
}

# Row i of the result regresses point i on the rows in sets[[i]].
oracle_regressions <- function(residual, cross, sets) {
  a <- matrix(0, length(sets), nrow(residual))
  for (i in which(lengths(sets) > 0L)) a[i, sets[[i]]] <- solve(residual[sets[[i]], sets[[i]]], cross[sets[[i]], i])
  a
}

# Each cell's neighbours: those of its block, and the block's own cells before it.
sets_of_blocks <- function(blocks) {
  sets <- list()
  for (block in seq_along(blocks$own)) {
    members <- blocks$members[sum(blocks$sizes[seq_len(block - 1L)]) + seq_len(blocks$sizes[block])]
    for (at in utils::tail(seq_along(members), blocks$own[block])) sets[members[at]] <- list(members[seq_len(at - 1L)])
  }
  sets
}

# The matrix that takes rows to the weighted means of their cells.
oracle_pooling <- function(noise, cell = seq_along(noise)) {
  if (!anyDuplicated(cell)) return(diag(length(cell)))
  prop.table(outer(seq_len(max(cell)), cell, "==") * rep(1 / noise, each = max(cell)), 1L)
}

# The covariance that has, for each cell given its neighbours, the conditional distribution that `residual` has, and
# the same contrasts within cells.
oracle_vecchia <- function(residual, sets, pooling) {
  pooled <- pooling %*% tcrossprod(residual, pooling)
  a <- oracle_regressions(pooled, pooled, sets)
  lambda <- diag(pooled) - rowSums(a * pooled)
  approximate <- tcrossprod(solve(diag(nrow(a)) - a, diag(sqrt(lambda), nrow(a))))
  residual + crossprod(pooling > 0, (approximate - pooled) %*% (pooling > 0))
}

# `noise` is the noise variance of each row, and `arrangement` the package's cells and blocks. `k` lacks the
# terms that are `carried`; see oracle_carried().
oracle_model <- function(method, k, x, h, y, noise, inducing = NULL, jitter = 0, arrangement = NULL,
                         carried = oracle_carried(NULL, x)) {
  n <- nrow(x)
  pooling <- oracle_pooling(noise, arrangement$cell %||% seq_len(n))
  features <- oracle_features(k, if (!method %in% c("exact", "sd")) inducing, jitter)
  q <- crossprod(features(x))
  residual <- k(x, x) - q + diag(noise, n)
  omega <- pmax(diag(residual) - noise, 0)
  lambda <- switch(method,
    exact = ,
    sd = residual,
    fic = diag(noise + omega, n),
    vecchia = oracle_vecchia(residual, sets_of_blocks(arrangement$blocks), pooling),
    diag(noise, n)
  )
  cov_y <- q + lambda + carried$rows
  root <- chol(cov_y)
  precision <- chol2inv(root)
  information <- crossprod(h, precision %*% h)
  vcov <- if (ncol(h)) solve(information) else information
  beta <- drop(vcov %*% crossprod(h, precision %*% y))
  r <- y - drop(h %*% beta)
  loglik <- -(sum(r * precision %*% r) + n * log(2 * pi)) / 2 - sum(log(diag(root)))
  if (method == "vfe") loglik <- loglik - sum(omega / noise) / 2
  list(
    method = method, k = k, x = x, h = h, y = y, noise = noise, features = features, omega = omega,
    pooling = pooling, carried = carried,
    residual = residual, lambda = lambda, cov_y = cov_y, precision = precision, beta = beta, vcov = vcov,
    loglik = loglik, reml = loglik - (c(determinant(information)$modulus) - ncol(h) * log(2 * pi)) / 2
  )
}

# `data` holds the rows that the fit kept, with the kernel's inputs as plain columns. `h` is their basis matrix and `y`
# their response less any offset. `method`, `values` and `inducing` may differ from the fit's.
oracle_of <- function(fit, data, h = matrix(1, nrow(data)), y = data$y, weights = rep(1, nrow(data)),
                      method = fit$method, values = sgp_parameters(fit)$estimate, inducing = fit$inducing$points,
                      rows = fit$order, arrangement = fit$arrangement) {
  fit <- component_of(fit)
  inputs <- fit$design$columns$name
  x <- data.matrix(data[inputs])[rows, , drop = FALSE] + 0
  model <- with_method(with_values(fit$model, values), method, inducing, if (method == fit$method) fit$model$forms)
  rows_used <- list(x = x, r = cbind(h, y)[rows, , drop = FALSE], weights = as.double(weights[rows]))
  if (uses_neighbors(method) && is.null(arrangement$blocks)) {
    arrangement <- arrange_rows(model, rows_used, fit$neighbors, fit$control)
  }
  c(oracle_at(model, rows_used, arrangement, fit$neighbors), list(inputs = inputs, rows = rows))
}

# The dense model for the package's own `model` and `rows`. It takes a new point's neighbours from the package.
oracle_at <- function(model, rows, arrangement, k = NULL) {
  noise <- rep_len(model$sigma^2 / (rows$weights %||% 1), nrow(rows$x))
  rest <- oracle_covariance(model, setdiff(seq_along(model$layout$terms), carried_terms(model)))
  oracle <- oracle_model(
    model$method, rest, rows$x, basis_of(rows), response_of(rows), noise, model$inducing, model$jitter, arrangement,
    oracle_carried(model, rows$x)
  )
  oracle$sets_of <- function(x, neighbors) {
    posterior <- new_posterior(model, rows, arrangement, NULL, k, sgp_control(threads = 1))
    on.exit(posterior$close())
    request <- new_request(x + 0, matrix(0, nrow(x), ncol(rows$r) - 1L), joint = TRUE, neighbors = neighbors)
    sets <- posterior$predict(request)$neighbors
    lapply(seq_len(nrow(x)), function(i) sets[, i])
  }
  oracle
}

# Factors in `newdata` must have the training levels.
oracle_predict <- function(oracle, newdata, h = matrix(1, nrow(newdata)), trend = TRUE, neighbors = NULL) {
  x <- if (is.data.frame(newdata)) data.matrix(newdata[oracle$inputs]) else newdata
  v <- oracle$features(x)
  cross <- crossprod(oracle$features(oracle$x), v)
  prior <- if (oracle$method == "sr") crossprod(v) else oracle$k(x, x)
  residual_cross <- oracle$k(oracle$x, x) - cross
  if (oracle$method %in% c("exact", "sd")) cross <- residual_cross
  if (oracle$method == "vecchia") {
    pooled <- oracle$pooling %*% tcrossprod(oracle$residual, oracle$pooling)
    a <- oracle_regressions(pooled, oracle$pooling %*% residual_cross, oracle$sets_of(x, neighbors)) %*% oracle$pooling
    cross <- cross + tcrossprod(oracle$lambda, a)
    shared <- a %*% residual_cross
    prior <- prior - shared - t(shared) + a %*% tcrossprod(oracle$residual + oracle$lambda, a)
  }
  cross <- cross + oracle$carried$cross(x)
  prior <- prior + oracle$carried$prior(x)
  gain <- oracle$precision %*% cross
  g <- h - crossprod(gain, oracle$h)
  covariance <- unname(prior - crossprod(cross, gain) + trend * g %*% tcrossprod(oracle$vcov, g))
  list(
    mean = as.vector(g %*% oracle$beta + crossprod(gain, oracle$y)), variance = diag(covariance),
    covariance = covariance
  )
}

# Five-point central differences.
finite_differences <- function(f, at, step = 1e-4) {
  vapply(seq_along(at), function(j) {
    along <- function(by) as.numeric(f(replace(at, j, at[j] + by * step)))
    (8 * (along(1) - along(-1)) - along(2) + along(-2)) / (12 * step)
  }, 0)
}
