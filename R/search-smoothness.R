# Choosing among the Matern smoothnesses 1/2, 3/2, 5/2 and Inf, for each leaf whose `nu` was left out.

one_per_smoothness <- function(candidates) {
  candidates[!duplicated(lapply(candidates, function(candidate) smoothness_of(candidate$model)))]
}

# Without noise, the squared exponential is far surer between the rows than its errors there bear out. So where sigma is
# under this share of the response's spread, the default kernel stops at this smoothness.
noise_free <- list(share = 0.003, smoothness = 3.5)

smoothness_ladder <- function(problem, model) {
  unit <- problem$parameters$unit[problem$parameters$role == "sigma"]
  is_capped <- isTRUE(problem$extends) && isTRUE(model$sigma < noise_free$share * unit)
  pmin(smoothness_values, if (is_capped) noise_free$smoothness else Inf)
}

# The posterior has one peak along the four in practice, so each Matern steps outward while it stays close to the best.
# Where evaluations are costly, it stops at the first step that loses.
climb_smoothness <- function(problem, stage, candidates) {
  if (iteration_limit(problem) == 0L) return(candidates)
  is_cheap <- stage$n == problem$n && stage$effective_n <= search_settings$pilot_margin * search_settings$pilot_rows[1L]
  slack <- is_cheap * search_settings$close
  walk <- function(candidates, from, i, direction) {
    if (from$value > candidates[[1L]]$value + slack) return(candidates)
    to <- step_smoothness(problem, stage, candidates, from, i, direction)
    if (is.null(to)) candidates else walk(by_value(c(candidates, list(to))), to, i, direction)
  }
  for (i in seq_along(choosing_leaves(problem$layout))) {
    origin <- candidates[[1L]]
    candidates <- walk(walk(candidates, origin, i, -1L), origin, i, 1L)
  }
  one_per_smoothness(candidates)
}

# The candidate `from` with the i-th smoothness one step on, optimised; or NULL if there is no further step.
step_smoothness <- function(problem, stage, candidates, from, i, direction) {
  nu <- smoothness_of(from$model)
  ladder <- smoothness_ladder(problem, from$model)
  nu[i] <- c(NA, ladder, NA)[match(nu[i], ladder, length(ladder)) + direction + 1L]
  if (anyNA(nu)) return(NULL)
  leaf <- choosing_leaves(problem$layout)[i]
  starts <- lapply(smoothness_starts(problem, from$model, leaf, direction), function(values) {
    c(screen(problem, stage, with_values(with_smoothness(from$model, nu), values)), from["curvature"])
  })
  known <- Filter(function(candidate) identical(smoothness_of(candidate$model), nu), candidates)
  optimize_candidate(problem, stage, by_value(c(starts, known))[[1L]], candidates[[1L]]$value + search_settings$close)
}

# Neighbours and cells blur the finest detail, and so flatter a smooth kernel, whose intervals are then too narrow. So a
# sample passes on no candidate that is smoother than its best, and the `final` choice is the roughest that is close.
favor_rough <- function(candidates, final) {
  roughness <- vapply(candidates, function(candidate) sum(1 / smoothness_of(candidate$model)), 0)
  if (!final) return(candidates[roughness >= roughness[1L]])
  is_tied <- vapply(candidates, `[[`, 0, "value") <= candidates[[1L]]$value + search_settings$close
  first <- which.max(ifelse(is_tied, roughness, -1))
  c(candidates[first], candidates[-first])
}
