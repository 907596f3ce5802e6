# A draw is the mean, plus the effect of u and beta, plus a residual. Few points are drawn from their joint covariance.
# For many, the residuals are drawn a block at a time, each given the data and its nearest earlier points.

standard_normals <- function(rows, columns) matrix(stats::rnorm(as.double(rows) * columns), rows, columns)

seeded_signs <- function(count, seed) 2 * (seeded_sample(count, count, seed) %% 2L) - 1

posterior_draws <- function(state, request, nsim) {
  request$variance <- TRUE
  if (is_joint_cheap(state, nrow(request$x), 1500L)) {
    joint_draws(state, request, nsim)
  } else if (has_residual_memory(state, nrow(request$x))) {
    sequential_draws(state, request, nsim)
  } else {
    mean_alone <- replace(request, "variance", FALSE)
    with_stand_in(state, request, function(stand_in, ratio) {
      deviations <- posterior_draws(stand_in, request, nsim) - posterior_moments(stand_in, mean_alone)$mean
      posterior_moments(state, mean_alone)$mean + sqrt(ratio) * deviations
    })
  }
}

# Under "vecchia" the joint covariance runs over all the points' neighbours.
is_joint_cheap <- function(state, count, most) {
  n <- NROW(state$cells$x)
  used <- if (uses_neighbors(state$model$method)) min(n, count * neighbors_for(state)) else n
  bytes <- 8 * count * (3 * count + 4 * inducing_count(state$model) + 2 * used)
  count <= most && (used <= 8000 || is_exact(state$model$method)) && bytes <= state$control$max_memory
}

joint_draws <- function(state, request, nsim) {
  moments <- posterior_moments(state, replace(request, "joint", TRUE))
  # On a dense grid the covariance is singular, which the pivoted factor allows for, and warns of.
  root <- suppressWarnings(chol(moments$covariance, pivot = TRUE))
  kept <- seq_len(attr(root, "rank"))
  normals <- standard_normals(nrow(root), nsim)[kept, , drop = FALSE]
  moments$mean + crossprod(root[kept, order(attr(root, "pivot")), drop = FALSE], normals)
}

sequential_draws <- function(state, request, nsim) {
  request$normals <- standard_normals(loading_count(state, request), nsim)
  moments <- posterior_moments(state, request)
  draws <- moments$mean + moments$shrink * moments$draws
  residuals <- open_residuals(state, request, moments$omega)
  on.exit(residuals$close())
  # In batches, since the core holds each draw at the training rows too.
  size <- max(min(state$control$max_memory, 1e9) %/% (32 * (NROW(state$cells$x) + nrow(draws))), 1)
  for (batch in split(seq_len(nsim), (seq_len(nsim) - 1L) %/% size)) {
    draws[, batch] <- draws[, batch] + moments$shrink * residuals$draw(length(batch))
  }
  draws
}

loading_count <- function(state, request) {
  if (is.null(state$sums)) ncol(request$h) else nrow(state$sums$s) - 1L + sum(ncol(state$sums$cross))
}

drawing_neighbors <- 60L
drawing_nuggets <- 10^c(-8, -6, -4, -3, -2, -1, 0, 2)

residual_bytes <- function(state, count) {
  n <- NROW(state$cells$x)
  m <- inducing_count(state$model)
  8 * (count * (4 * drawing_neighbors + if (is_exact(state$model$method)) n else m) + n * m)
}

has_residual_memory <- function(state, count) {
  !is_exact(state$model$method) || residual_bytes(state, count) <= min(state$control$max_memory, 2e9) ||
    nrow(state$cells$x) <= drawing_neighbors
}

# The residuals at a request's points, whose variances are `omega`, as `draw(nsim)`, the `variance(weights)` of their
# weighted sums, and `close()`. Each carried term leaves a residual of its own.
open_residuals <- function(state, request, omega) {
  x <- request$x
  terms <- request$terms %||% seq_along(state$model$layout$terms)
  carried <- carried_terms(state$model)
  parts <- list()
  for (part in which(carried %in% terms)) {
    own <- replace(request, c("terms", "k", "normals", "joint"), list(carried[part], 0L, NULL, FALSE))
    moments <- core_predict(state$pointer, own, 0L, state$model, state$control) %||% abort_singular()
    omega <- pmax(omega - moments$omega, 0)
    parts <- c(parts, carried_residual_parts(state, part, x, moments))
  }
  if (!all(terms %in% carried)) parts <- c(parts, list(residual_part(state, 0L, x, omega, seq_along(omega))))
  parts <- Filter(Negate(is.null), parts)
  list(
    draw = function(nsim) {
      draws <- matrix(0, nrow(x), nsim)
      for (part in parts) {
        colored <- part$scale * core_color(part$pointer, standard_normals(max(part$point), nsim), state$control)
        draws[part$rows, ] <- draws[part$rows, ] + colored[part$point, ]
      }
      draws
    },
    variance = function(weights) {
      of_part <- function(part) {
        core_residual_variance(part$pointer, part$scale * rowsum(weights[part$rows, , drop = FALSE], part$point))
      }
      Reduce(`+`, lapply(parts, of_part), 0)
    },
    close = function() for (part in parts) core_release_residuals(part$pointer)
  )
}

# The residual_part()s of the carried term that has these `moments` at x: one for all new levels, and one for each known
# level whose residual shows. The term's points are of its first level, so a known level takes the place of that.
carried_residual_parts <- function(state, part, x, moments) {
  form <- state$model$forms[[part]]
  layout <- state$model$layout
  level <- if (length(form$factor)) x[, form$factor] else rep(1, nrow(x))
  is_known <- has_residual(form) & level >= 1 & level <= form$levels
  x[is_known, form$factor] <- 1
  # Rows that differ only in other inputs are one point to this term.
  others <- setdiff(seq_len(ncol(x)), term_inputs(layout, layout$terms[[form$term]]))
  x[, others] <- rep(form$points[1L, others], each = nrow(x))
  shows <- which(moments$omega > 1e-3 * moments$variance)
  by_level <- unname(split(shows, (level * is_known)[shows]))
  lapply(by_level, function(rows) residual_part(state, part, x, moments$omega, rows))
}

# The core's `pointer` for some `rows` of x, each one's `point` among the distinct ones, and the `scale` that takes the
# excess variance out again; or NULL if they have no residual.
#
# Under a smooth kernel, near points have large weights of either sign, which can blow up the error of earlier
# draws. A nugget damps them, and the least is taken under which trial draws keep the size that they should have.
residual_part <- function(state, part, x, omega, rows) {
  if (all(omega[rows] == 0)) return(NULL)
  control <- state$control
  point <- core_equal_rows(x[rows, , drop = FALSE])
  distinct <- rows[!duplicated(point)]
  count <- length(distinct)
  work <- paste("Drawing at", format_count(count), "points")
  check_memory(residual_bytes(state, count), control, work, "Use fewer rows")
  x <- x[distinct, , drop = FALSE]
  own <- without_carried(state$model)
  if (part > 0L) own$layout$terms <- state$model$layout$terms[state$model$forms[[part]]$term]
  rounding <- 1e-15 * unexplained_variance(with_method(own, "exact"), x, control)[["prior"]]
  plan <- block_plan(drawing_neighbors, Inf, control, size = count)
  # Points that are sparser than the training rows have no neighbours in common.
  if (uses_neighbors(state$model$method)) {
    plan[c("rows", "neighbors")] <- list(min(max(count %/% nrow(state$cells$x), 1), plan$rows), neighbors_for(state))
  }
  # Signs serve as well as normals here, and leave R's generator alone.
  signs <- matrix(seeded_signs(16L * count, control$seed), count)
  for (step in seq_along(drawing_nuggets)) {
    noise <- drawing_nuggets[step] * omega[distinct] + max(4^step, 100^(step - 4)) * rounding
    pointer <- core_residuals(state$pointer, part, x, noise, plan, state$model, control)
    if (is.null(pointer)) next
    expected <- omega[distinct] + noise
    excess <- core_color(pointer, signs, control)^2 / expected
    if (isTRUE(max(rowMeans(excess)) < 10)) {
      scale <- sqrt(omega[distinct] / expected / clear_excess(colMeans(excess)))
      return(list(pointer = pointer, rows = rows, point = point, scale = scale))
    }
    core_release_residuals(pointer)
  }
  abort_singular()
}

# The trials' mean ratio of variance to what it should be, as far as that is clearly not 1.
clear_excess <- function(ratios) {
  gap <- mean(ratios) - 1
  1 + gap * max(1 - 4 * stats::var(ratios) / length(ratios) / max(gap^2, 1e-300), 0)
}

# Exact residuals need a number for each point and row. Past that, "vecchia" stands in for their correlations:
# `use(stand_in, ratio)` gets its state, and the ratio of the exact variance to its own at each point.
with_stand_in <- function(state, request, use) {
  model <- with_suited_forms(state$model, "vecchia", state$rows, NULL, state$control)
  arrangement <- arrange_rows(model, state$rows, NULL, state$control)
  stand_in <- posterior_state(model, state$rows, arrangement, NULL, NULL, state$control)
  on.exit(close_state(stand_in))
  variance <- function(state) posterior_moments(state, request)$variance
  use(stand_in, variance(state) / pmax(variance(stand_in), 1e-300))
}
