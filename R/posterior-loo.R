# Leaving rows out of a posterior, with beta estimated again and all else as it is.

leave_rows_out <- function(state, count = Inf) {
  # The exact model leaves out all of its rows at once.
  if (count < nrow(state$rows$x) && !is_exact(state$model$method)) {
    state$rows <- subset_of(state$rows, seq_len(count))
    state$arrangement$cell <- state$arrangement$cell[seq_len(count)]
  }
  left_out <- if (uses_neighbors(state$model$method)) left_out_by_neighbors(state) else left_out_by_engine(state)
  variance <- left_out$variance + left_out$noise
  if (method_records[[state$model$method]]$adds_omega) {
    variance <- variance + core_unexplained(state$model, state$rows$x, state$control)[, 2L]
  }
  # Only rounding error is left to predict a row that alone determines a coefficient.
  alone <- left_out$leverage > 0.5
  if (any(alone)) alone <- ncol(state$rows$r) > 1L & stats::hat(basis_of(state$rows), intercept = FALSE) > 1 - 1e-10
  list(
    residual = replace(left_out$residual, alone, NA), variance = replace(variance, alone, NA),
    hat = replace(left_out$hat, alone, 1)
  )
}

left_out_by_engine <- function(state) {
  engine <- new_engine(state$rows, state$arrangement, state$control, cache = 0)
  on.exit(engine$close())
  engine$left_out(state$model, state$sums %||% engine$sums(state$model) %||% abort_singular())
}

left_out_by_neighbors <- function(state) {
  k <- prediction_neighbors(state$k)
  # Cells are numbered in the order of their first rows.
  count <- max(state$arrangement$cell %||% nrow(state$rows$x))
  left_out <- if (is.null(state$exact_mean)) {
    by_neighbors <- cells_left_out(state, seq_len(count), k)
    steady_left_out(by_neighbors, state$model, state$cells, state$arrangement, state$sums, state$control)
  } else {
    left_out_of_exact_mean(state, k, count)
  }
  cells <- subset_of(state$cells[c("r", "weights")], seq_along(left_out$variance))
  profile_left_out(left_out, state$rows, cells, state$arrangement, state$model)
}

# Each row's `residual` and `variance` when its whole group is left out; NA if the others do not determine beta.
leave_groups_out <- function(state, groups) {
  parts <- unname(split(seq_along(groups), match(groups, unique(groups))))
  h <- basis_of(state$rows)
  whole <- crossprod(h)
  is_determined <- function(part) {
    rest <- whole - crossprod(h[part, , drop = FALSE])
    length(part) < nrow(h) && (!ncol(h) || min(eigen(rest, TRUE, TRUE)$values) > 1e-11 * max(diag(whole)))
  }
  parts <- Filter(is_determined, parts)
  predict_part <- switch(method_records[[state$model$method]]$whitening,
    diagonal = function(part) predict_from_less(state, part),
    dense = dense_group_predictor(state, groups),
    neighbors = function(part) predict_from_rest(state, part)
  )
  if (uses_neighbors(state$model$method) || !is.null(state$sums$cross)) {
    parts <- in_folds(parts, max(nrow(h), length(state$sums$cross)), is_determined)
  }
  result <- matrix(NA_real_, nrow(h), 2L)
  for (part in parts) result[part, ] <- predict_part(part)
  list(residual = result[, 1L], variance = result[, 2L] + state$model$sigma^2 / (state$rows$weights %||% 1))
}

# Each part takes a pass over all rows or all levels' sums, of this `size`, so small groups go out several at a time.
in_folds <- function(parts, size, is_determined) {
  count <- max(25, 2e6 %/% size)
  folds <- split(parts, seq_along(parts) %% count)
  do.call(c, lapply(unname(folds), function(fold) if (is_determined(unlist(fold))) list(unlist(fold)) else fold))
}

held_out_moments <- function(state, rows) {
  on.exit(close_state(state))
  moments <- posterior_moments(state, new_request(rows$x, basis_of(rows), variance = TRUE))
  cbind(response_of(rows) - moments$mean, moments$variance)
}

predict_from_less <- function(state, part) {
  own <- subset_of(state$rows, part)
  less <- combine_sums(state$sums, rows_sums(state$model, own, NULL, state$control), -1)
  held_out_moments(posterior_state(state$model, NULL, NULL, less, state$k, state$control), own)
}

predict_from_rest <- function(state, part) {
  rest <- subset_of(state$rows, -part)
  arrangement <- arrange_rows(state$model, rest, state$k, state$control)
  of_rest <- posterior_state(state$model, rest, arrangement, NULL, state$k, state$control)
  of_rest$exact_mean <- if (!is.null(state$exact_mean)) iterated_mean(of_rest)
  held_out_moments(of_rest, subset_of(state$rows, part))
}

# With P the inverse covariance, a group given the others has the covariance P_gg^-1 and the innovations
# E = P_gg^-1 (P [H y])_g, and takes E' P_gg E out of the sums.
dense_group_predictor <- function(state, groups) {
  model <- state$model
  # Equal rows of different groups must stay apart.
  arrangement <- list(cell = core_equal_rows(cbind(state$rows$x, match(groups, groups))))
  cells <- pool_rows(state$rows, arrangement)
  check_method_memory("exact", nrow(cells$x), 0, 0, 0, TRUE, state$control)
  inverse <- least_jitter(model, function(model) core_dense_precision(model, cells, state$control))$value
  deviations <- cell_deviations(state$rows, cells, arrangement)
  scaled <- deviations * if (cells$contrasts$count > 0) sqrt(state$rows$weights %||% 1) / model$sigma else 0
  function(part) {
    own <- unique(arrangement$cell[part])
    covariance <- chol2inv(chol(inverse$precision[own, own, drop = FALSE]))
    solved <- inverse$solved[own, , drop = FALSE]
    innovations <- covariance %*% solved
    less <- inverse$sums
    less$s <- less$s - crossprod(solved, innovations) - crossprod(scaled[part, , drop = FALSE])
    likelihood <- core_likelihood(less, model, FALSE, state$control) %||% abort_singular()
    at <- match(arrangement$cell[part], own)
    projection <- (innovations[at, , drop = FALSE] + deviations[part, , drop = FALSE]) %*% basis_loadings(likelihood)
    latent <- pmax(diag(covariance) - model$sigma^2 / cells$weights[own], 0)
    cbind(projection[, 1L], latent[at] + rowSums(projection[, -1L, drop = FALSE]^2))
  }
}
