# Choosing the Matern smoothness by likelihood. The likelihood has one peak along 1/2, 3/2, 5/2, Inf in practice, so the
# search steps outward from the leader until a step loses. Matern kernels in one model each choose in turn.

smoothness_of <- function(problem, state) {
  match(vapply(state$model$layout$leaves[problem$smooth_leaves], `[[`, 0L, "family"), smoothness_families)
}

# `field` starts with the leader, optimised at this stage; the rest come from earlier stages. Returns the states of this
# stage, best first, and then those that were not worth trying again.
climb_smoothness <- function(problem, stage, field) {
  if (problem$iterations == 0L) return(field[1L])
  earlier <- field[-1L]
  hopeless <- Filter(function(state) is_hopeless(state, stage), earlier)
  field <- field[1L]
  find <- function(states, levels) Find(function(state) identical(smoothness_of(problem, state), levels), states)
  for (which in seq_along(problem$smooth_leaves)) {
    for (direction in c(-1L, 1L)) {
      repeat {
        levels <- smoothness_of(problem, field[[1L]])
        levels[which] <- levels[which] + direction
        if (!levels[which] %in% seq_along(smoothness_values) || !is.null(find(c(field, hopeless), levels))) break
        start <- step_smoothness(problem, stage, field[[1L]], which, levels[which], find(earlier, levels))
        field <- by_value(c(field, race(problem, stage, list(start), field[[1L]]$value)))
      }
    }
  }
  c(lapply(field, function(state) replace(state, "deficit", state$value - field[[1L]]$value)), hopeless)
}

# A smoothness is settled once its rivals have lost clearly on half of the rows, or heavily on 10,000.
is_hopeless <- function(state, stage) {
  isTRUE(state$deficit > 10 && state$n >= stage$n / 2 || state$deficit > 50 && state$n >= 10000)
}

# The leader with another smoothness. A rougher kernel needs longer length scales to describe the same data, the more so
# the smoother the data, so a few stretches are screened, and the earlier state at that smoothness with them.
step_smoothness <- function(problem, stage, leader, which, level, known) {
  leaf <- problem$smooth_leaves[which]
  rougher <- level < smoothness_of(problem, leader)[which]
  model <- leader$model
  model$layout$leaves[[leaf]]$family <- smoothness_families[level]
  scales <- unique(model$layout$leaves[[leaf]]$lengthscales)
  sigma <- length(problem$table$unit)
  models <- lapply(c(1.4, 3)^(if (rougher) 1 else -1), function(stretch) {
    values <- model_values(model)
    values[scales] <- values[scales] * stretch
    # A smoother kernel cannot pass off noise as signal.
    if (!rougher && stretch > 0.5) values[sigma] <- max(values[sigma], 0.05 * problem$table$unit[sigma])
    with_values(model, admissible(values, problem$table))
  })
  if (!is.null(known)) models <- c(models, list(with_values(model, model_values(known$model))))
  best <- by_value(lapply(unique(models), screen_model, problem = problem, stage = stage, keep_starts = FALSE))[[1L]]
  c(best, leader[c("curvature", "n")])
}
