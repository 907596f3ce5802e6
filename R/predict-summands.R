# One summand of the kernel apart from the rest, at rows of x. `terms` are its positions among layout$terms.

# `...` go to new_request().
summand_moments <- function(fit, terms, x, ...) {
  with_posterior(fit, fit$method, function(posterior) {
    posterior$predict(new_request(x, matrix(0, nrow(x), ncol(posterior$basis$transform)), terms = terms, ...))
  })
}

# Rows of x with the given `columns`. Other numbers are at their centres, and other factors at their first level.
summand_rows <- function(fit, columns, values) {
  layout <- fit$model$layout
  x <- matrix(replace(layout$center, layout$categorical, 1), NROW(values), length(layout$center), byrow = TRUE)
  x[, columns] <- values
  x
}

most_reference_rows <- 200L

# The `mean` and `variance` of the summand less its average over the rows `over`. A constant trades with the intercept,
# so without centring the variance would say little about the shape.
centered_summand <- function(fit, terms, x, over, variance = TRUE) {
  level <- mean(summand_moments(fit, terms, over)$mean)
  if (!variance) return(list(mean = summand_moments(fit, terms, x)$mean - level))
  # Rows at even ranks stand for all, so that the joint covariances stay small.
  read <- term_inputs(fit$model$layout, unlist(fit$model$layout$terms[terms]))
  ranked <- do.call(order, matrix_columns(unname(over[, read, drop = FALSE])))
  count <- min(length(ranked), most_reference_rows)
  reference <- over[ranked[ceiling((seq_len(count) - 0.5) * length(ranked) / count)], , drop = FALSE]
  chunks <- lapply(chunk_ranges(nrow(x), 2L * most_reference_rows), function(rows) {
    moments <- summand_moments(fit, terms, rbind(reference, x[rows, , drop = FALSE]), joint = TRUE)
    own <- count + seq_along(rows)
    with_average <- colMeans(moments$covariance[-own, , drop = FALSE])
    cbind(moments$mean[own], diag(moments$covariance)[own] - 2 * with_average[own] + mean(with_average[-own]))
  })
  chunks <- do.call(rbind, chunks)
  list(mean = chunks[, 1L] - level, variance = pmax(chunks[, 2L], 0))
}

# A group's coefficients given beta: their `mean`, with a row for each level, and as asked their `covariance`, with a
# matrix for each. They follow from the term's values at as many settings of the slopes as there are coefficients.
group_coefficients <- function(fit, group, covariance) {
  term <- fit$model$layout$summands[[group$label]]
  leaf <- summand_leaves(fit$model$layout, group$label)[[1L]]
  count <- length(group_part(fit$design, group)$levels)
  q <- ncol(group$coding)
  settings <- summand_rows(fit, leaf$inputs, rep(1, 1L + length(leaf$by)))
  settings[-1L, leaf$by] <- settings[-1L, leaf$by] + diag(fit$spread[leaf$by], length(leaf$by))
  sized <- t(group_loads(leaf, settings)) * fit$model$theta[leaf$parameters$sd]
  settings <- settings[qr(sized, LAPACK = TRUE)$pivot[seq_len(q)], , drop = FALSE]
  at <- function(setting) {
    x <- matrix(setting, count, length(setting), byrow = TRUE)
    x[, leaf$inputs] <- seq_len(count)
    summand_moments(fit, term, x, variance = covariance, with_trend = FALSE)
  }
  own <- lapply(seq_len(q), function(i) at(settings[i, ]))
  to_coefficients <- (leaf$rebase %||% 1) %*% solve(group_loads(leaf, settings), tol = 0)
  mean <- matrix(unlist(lapply(own, `[[`, "mean")), count) %*% t(to_coefficients)
  if (!covariance) return(list(mean = mean))

  # The term is linear in the slopes, so its variance midway between two settings gives their covariance.
  among <- array(0, c(q, q, count))
  for (i in seq_len(q)) {
    among[i, i, ] <- own[[i]]$variance
    for (j in seq_len(i - 1L)) {
      midway <- at(colMeans(settings[c(i, j), ]))$variance
      among[i, j, ] <- among[j, i, ] <- 2 * midway - (own[[i]]$variance + own[[j]]$variance) / 2
    }
  }
  among[] <- kronecker(to_coefficients, to_coefficients) %*% matrix(among, q * q)
  list(mean = mean, covariance = among)
}
