# The kernels in dense base R. They read a model's layout and values, and share no arithmetic with the package.

# A function(a, b) of two input matrices, for the sum of the given terms.
oracle_covariance <- function(model, terms = seq_along(model$layout$terms)) {
  leaves <- lapply(model$layout$leaves, oracle_covariance_of_leaf, model)
  function(a, b) {
    blocks <- lapply(leaves, function(leaf) leaf(unname(a), unname(b)))
    fold <- function(node, operator) {
      parts <- if (is.list(node)) lapply(node, fold, setdiff(c("+", "*"), operator)) else blocks[node]
      Reduce(operator, parts)
    }
    products <- lapply(model$layout$terms[terms], function(term) fold(attr(term, "factors") %||% term, "*"))
    Reduce(`+`, products, matrix(0, nrow(a), nrow(b)))
  }
}

oracle_covariance_of_leaf <- function(leaf, model) {
  value <- lapply(leaf$parameters, function(at) unname(model$theta[at]))
  categorical <- model$layout$categorical
  own <- function(a, b) {
    gaps <- lapply(seq_len(ncol(a)), function(j) outer(a[, j], b[, j], "-"))
    centered <- function(x) t((t(x) - model$layout$center[leaf$inputs]) / value$lengthscale)
    switch(leaf$type,
      group = value$sd^2 * (gaps[[1L]] == 0 & a[, 1L] != 0),
      area = oracle_areas(a[, 1L], b[, 1L], leaf$settings, value),
      linear = tcrossprod(centered(a), centered(b)),
      periodic = {
        chords <- Reduce(`+`, lapply(gaps, function(gap) sinpi(gap / value$period)^2))
        value$sd^2 * exp(-2 * chords / value$lengthscale[1L]^2)
      },
      levels = oracle_levels(a[, 1L], b[, 1L], leaf$settings, value),
      custom = {
        colnames(a) <- colnames(b) <- leaf$columns
        do.call(leaf$fun, c(list(a, b), if (length(value)) split(value$shape, leaf$arguments)))
      },
      value$sd^2 * oracle_profile(leaf, oracle_distances(a, b, leaf$settings, value, categorical[leaf$inputs]), value)
    )
  }
  function(a, b) {
    if (!is.null(leaf$settings$transform)) return(oracle_coefficients(a, b, leaf, value))
    k <- own(a[, leaf$inputs, drop = FALSE], b[, leaf$inputs, drop = FALSE])
    for (j in leaf$by) k <- k * if (categorical[j]) outer(a[, j], b[, j], "==") & a[, j] != 0 else outer(a[, j], b[, j])
    k
  }
}

oracle_profile <- function(leaf, r2, value) {
  nu <- if (leaf$type == "matern") value$shape %||% leaf$nu
  if (leaf$type == "rq") return((1 + r2 / (2 * value$shape))^-value$shape)
  if (leaf$type == "se" || nu == Inf) return(exp(-r2 / 2))
  t <- sqrt(2 * nu * r2)
  k <- exp((1 - nu) * log(2) - lgamma(nu) + nu * log(t) + log(besselK(pmin(t, 1e4), nu, expon.scaled = TRUE)) - t)
  replace(k, !is.finite(k), 1)
}

oracle_distances <- function(a, b, settings, value, categorical) {
  x <- rbind(a, b)
  used <- 0L
  for (j in which(lengths(settings$knots) > 0L)) {
    basis <- settings$basis[[j]]
    x[, j] <- oracle_warp(x[, j], settings$knots[[j]], exp(drop(basis %*% value$warp[used + seq_len(ncol(basis))])))
    used <- used + ncol(basis)
  }
  x <- t(t(x) / value$lengthscale)
  if (length(value$rotate)) x[, !categorical] <- x[, !categorical] %*% oracle_rotation(settings$pairs, value$rotate)
  Reduce(`+`, lapply(seq_len(ncol(x)), function(j) {
    gap <- outer(x[seq_len(nrow(a)), j], x[nrow(a) + seq_len(nrow(b)), j], "-")
    if (categorical[j]) (gap != 0) / value$lengthscale[j]^2 else gap^2
  }))
}

# The integral of a slope whose reciprocal is linear between the knots.
oracle_warp <- function(x, knots, slopes) {
  reciprocal <- approxfun(knots, 1 / slopes, rule = 2)
  stops <- sort(unique(c(x, knots)))
  from <- reciprocal(stops[-length(stops)])
  growth <- reciprocal(stops[-1L]) / from - 1
  heights <- c(0, cumsum(diff(stops) / from * ifelse(growth == 0, 1, log1p(growth) / growth)))
  held <- knots[if (length(knots) >= 5L) c(2L, length(knots) - 1L) else c(1L, length(knots))]
  heights[match(x, stops)] * diff(held) / diff(heights[match(held, stops)])
}

oracle_rotation <- function(pairs, values) {
  s <- diag(0, max(pairs[, 1:2]))
  for (p in seq_along(values)) {
    both <- pairs[p, 1:2]
    s[both, both] <- s[both, both] + values[p] * if (pairs[p, 3L] == 1) diag(c(1, -1)) else 1 - diag(2L)
  }
  Reduce(function(total, power) diag(nrow(s)) + s %*% total / power, 40:1, diag(nrow(s)))
}

oracle_levels <- function(a, b, settings, value) {
  count <- length(value$sd)
  known <- if (settings$rank == count) {
    oracle_correlated(value)
  } else {
    w <- replace(matrix(0, count, settings$rank), settings$entries, value$mixing)
    cov2cor(tcrossprod(w) + diag(count)) * tcrossprod(value$sd)
  }
  k <- known[match(a, seq_len(count)), match(b, seq_len(count)), drop = FALSE]
  ifelse(is.na(k), outer(a, b, "==") * mean(value$sd^2), k)
}

oracle_correlated <- function(value) {
  s <- diag(0, length(value$sd))
  s[lower.tri(s)] <- value$mixing
  exponential <- Reduce(function(total, power) diag(nrow(s)) + (s + t(s)) %*% total / power, 80:1, diag(nrow(s)))
  cov2cor(exponential) * tcrossprod(value$sd)
}

oracle_coefficients <- function(a, b, leaf, value) {
  loads <- function(x) cbind(1, x[, leaf$by, drop = FALSE]) %*% leaf$settings$transform
  same <- outer(a[, leaf$inputs], b[, leaf$inputs], "==") & a[, leaf$inputs] != 0
  same * loads(a) %*% oracle_correlated(value) %*% t(loads(b))
}

oracle_areas <- function(a, b, settings, value) {
  touches <- diag(0, settings$count)
  touches[rbind(settings$edges, settings$edges[, 2:1])] <- 1
  precision <- value$rho * (diag(rowSums(touches)) - touches) + (1 - value$rho) * diag(settings$count)
  rbind(0, cbind(0, value$sd^2 * solve(precision)))[a + 1, b + 1, drop = FALSE]
}
