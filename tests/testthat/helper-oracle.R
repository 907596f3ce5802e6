# The model in dense base R, with every n x n matrix written out. It shares no arithmetic with the package.
#
#   oracle <- oracle_of(fit, data, h, y, weights)    the dense model at a fit's parameters
#   oracle$loglik, $reml, $beta, $vcov, $cov_y       and $rows, the rows of `data` in the order of the matrices
#   oracle_predict(oracle, newdata, h)               mean, variance and covariance of the latent function

# A function(a, b) of two input matrices. `values` are the parameters in the order of sgp_parameters(), and `nu` the
# smoothness of each leaf that leaves it open.
oracle_kernel <- function(kernel, values, categorical, center, nu = NULL) {
  leaves <- 0L
  take <- function(count) {
    on.exit(values <<- values[-seq_len(count)])
    values[seq_len(count)]
  }
  build <- function(node) {
    if (!is.null(node$parts)) {
      parts <- lapply(node$parts, build)
      return(function(a, b) Reduce(if (node$type == "sum") `+` else `*`, lapply(parts, function(part) part(a, b))))
    }
    leaves <<- leaves + 1L
    seen <- if (is.null(node$inputs)) !(categorical & node$type %in% c("periodic", "linear")) else
      names(categorical) %in% node$inputs
    shape <- if (node$type %in% c("rq", "periodic")) take(1L)
    if (node$type == "matern") shape <- if (is.null(node$nu)) nu[leaves] else node$nu
    lengthscale <- rep_len(take(if (node$ard) sum(seen) else 1L), sum(seen))
    sd <- if (node$type == "linear") 1 else take(1L)
    oracle_leaf(node$type, which(seen), lengthscale, sd, shape, categorical, center)
  }
  build(kernel)
}

oracle_leaf <- function(type, columns, lengthscale, sd, shape, categorical, center) {
  force(list(type, columns, lengthscale, sd, shape))
  function(a, b) {
    total <- matrix(0, nrow(a), nrow(b))
    for (i in seq_along(columns)) {
      j <- columns[i]
      gap <- outer(unname(a[, j]), unname(b[, j]), "-")
      total <- total + lengthscale[i]^-2 * switch(type,
        linear = outer(unname(a[, j]) - center[[j]], unname(b[, j]) - center[[j]]),
        periodic = sin(pi * gap / shape)^2,
        if (categorical[j]) gap != 0 else gap^2
      )
    }
    sd^2 * switch(type,
      linear = total,
      periodic = exp(-2 * total),
      rq = (1 + total / (2 * shape))^-shape,
      se = exp(-total / 2),
      matern = oracle_matern(sqrt(total), shape)
    )
  }
}

oracle_matern <- function(r, nu) {
  switch(as.character(nu),
    "0.5" = exp(-r),
    "1.5" = (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
    "2.5" = (1 + sqrt(5) * r + 5 * r^2 / 3) * exp(-sqrt(5) * r),
    "Inf" = exp(-r^2 / 2)
  )
}

# V = L^-1 K_uf as a function of the inputs.
oracle_features <- function(k, inducing, jitter) {
  if (!NROW(inducing)) return(function(x) matrix(0, 0L, nrow(x)))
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

# The covariance that has, for each row given its neighbours, the conditional distribution that `residual` has.
oracle_vecchia <- function(residual, sets) {
  a <- oracle_regressions(residual, residual, sets)
  lambda <- diag(residual) - rowSums(a * residual)
  tcrossprod(forwardsolve(diag(nrow(a)) - a, diag(sqrt(lambda), nrow(a))))
}

# `noise` is the noise variance of each row, and `sets` a list of each row's neighbours.
oracle_model <- function(method, k, x, h, y, noise, inducing = NULL, jitter = 0, sets = NULL) {
  n <- nrow(x)
  features <- oracle_features(k, if (!method %in% c("exact", "sd")) inducing, jitter)
  q <- crossprod(features(x))
  residual <- k(x, x) - q + diag(noise, n)
  omega <- pmax(diag(residual) - noise, 0)
  lambda <- switch(method,
    exact = ,
    sd = residual,
    fic = diag(noise + omega, n),
    vecchia = oracle_vecchia(residual, sets),
    diag(noise, n)
  )
  cov_y <- q + lambda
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
    residual = residual, lambda = lambda, cov_y = cov_y, precision = precision, beta = beta, vcov = vcov,
    loglik = loglik, reml = loglik - (c(determinant(information)$modulus) - ncol(h) * log(2 * pi)) / 2
  )
}

# For each point, the `count` most correlated, in either sign, of the first limits[i] rows; ties go to the earlier.
oracle_neighbors <- function(k, x, points, count, limits = rep(nrow(x), nrow(points))) {
  correlation <- abs(k(x, points)) / sqrt(diag(k(x, x)))
  lapply(seq_len(nrow(points)), function(i) utils::head(order(-correlation[seq_len(limits[i]), i]), count))
}

# The package's sets are columns of 0-based rows, padded with -1.
sets_as_list <- function(sets) lapply(seq_len(ncol(sets)), function(i) sets[sets[, i] >= 0L, i] + 1L)

# `data` holds the rows that the fit kept, with the kernel's inputs as plain columns. `h` is their basis matrix and `y`
# their response less any offset. `method`, `values` and `inducing` may differ from the fit's.
oracle_of <- function(fit, data, h = matrix(1, nrow(data)), y = data$y, weights = rep(1, nrow(data)),
                      method = fit$method, values = sgp_parameters(fit)$estimate, inducing = fit$inducing$points,
                      rows = fit$order, sets = if (method == "vecchia") sets_as_list(fit$neighbors$sets)) {
  inputs <- fit$design$columns$name
  categorical <- vapply(data[inputs], is.factor, NA)
  x <- data.matrix(data[inputs])
  nu <- c(Inf, 0.5, 1.5, 2.5)[vapply(fit$model$layout$leaves, `[[`, 0L, "family")]
  k <- oracle_kernel(fit$kernel, values, categorical, colMeans(x), nu)
  noise <- values[length(values)]^2 / weights[rows]
  oracle <- oracle_model(
    method, k, x[rows, , drop = FALSE], h[rows, , drop = FALSE], y[rows], noise, inducing, fit$model$jitter, sets
  )
  c(oracle, list(inputs = inputs, rows = rows, neighbors = fit$neighbors$predict))
}

# Factors in `newdata` must have the training levels.
oracle_predict <- function(oracle, newdata, h = matrix(1, nrow(newdata)), trend = TRUE, neighbors = oracle$neighbors) {
  x <- if (is.data.frame(newdata)) data.matrix(newdata[oracle$inputs]) else newdata
  v <- oracle$features(x)
  cross <- crossprod(oracle$features(oracle$x), v)
  prior <- if (oracle$method == "sr") crossprod(v) else oracle$k(x, x)
  residual_cross <- oracle$k(oracle$x, x) - cross
  if (oracle$method %in% c("exact", "sd")) cross <- residual_cross
  if (oracle$method == "vecchia") {
    a <- oracle_regressions(oracle$residual, residual_cross, oracle_neighbors(oracle$k, oracle$x, x, neighbors))
    cross <- cross + tcrossprod(oracle$lambda, a)
    shared <- a %*% residual_cross
    prior <- prior - shared - t(shared) + a %*% tcrossprod(oracle$residual + oracle$lambda, a)
  }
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
