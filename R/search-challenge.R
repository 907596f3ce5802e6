# Second opinions on what a stage has found.

# In units of log likelihood over noise alone.
weak_signal <- 15

fresh_start <- function(problem, stage, model, multiplier, noise = 0.8) {
  values <- start_values(problem, multiplier, noise, local = TRUE)
  periods <- problem$table$role == "period"
  screen_model(problem, stage, with_values(model, replace(values, periods, model_values(model)[periods])))
}

# The scout's few rows cannot see a faint signal, or one that varies faster than their spacing. More rows get a second
# look for both, with neighbours that assume nothing from the scout.
look_closer <- function(problem, stage, leader) {
  faint <- problem$monitor$scouted_signal < weak_signal
  multipliers <- multiplier_ladder(problem, stage$n)
  unseen <- min(3 * multiplier_ladder(problem, scout_size(problem)), 0.2)
  if (!faint) multipliers <- multipliers[multipliers < unseen]
  if (!length(multipliers) || length(problem$layout$leaves) > 1L && !faint) return(leader)
  isotropic <- with_values(leader$model, start_values(problem, local = TRUE))
  neutral <- open_stage(problem, isotropic, stage$n, "vecchia", m = 0L)
  on.exit(neutral$source$close())
  model <- on_stage(neutral, leader$model)
  options <- lapply(multipliers, fresh_start, problem = problem, stage = neutral, model = model, noise = 0.3 + faint / 2)
  standing <- problem$evaluate(stage$source, leader$model)$value %||% Inf
  challenger <- race(problem, neutral, by_value(options)[1L], standing)[[1L]]
  if (challenger$value >= standing) return(leader)
  challenger$model <- on_stage(stage, challenger$model)
  challenger
}

# An input can matter at a short length scale and not at a long one, with a ridge in between that the gradient will not
# cross. So the inputs that a run has dropped are tried again, as relevant as the typical one: all together, and on few
# rows one at a time. Returns the `stage` and its `leader`, new or not.
revive_inputs <- function(problem, stage, leader) {
  repeat {
    trials <- revivals(problem, leader$model, singly = stage$n <= 5000)
    values <- vapply(trials, function(model) {
      trial <- restage(problem, stage, model)
      on.exit(trial$source$close())
      screen_model(problem, trial, on_stage(trial, model))$value
    }, 0)
    if (!length(values) || min(values) > leader$value + 3 + 0.02 * stage$n) break
    fresh <- restage(problem, stage, trials[[which.min(values)]])
    start <- screen_model(problem, fresh, on_stage(fresh, trials[[which.min(values)]]))
    challenger <- race(problem, fresh, list(start), leader$value)[[1L]]
    fresh$source$close()
    gain <- leader$value - challenger$value
    if (!isTRUE(gain > 0)) break
    stage <- fresh
    leader <- challenger
    if (gain < 3 + 0.01 * stage$n) break
  }
  list(stage = stage, leader = leader)
}

revivals <- function(problem, model, singly) {
  table <- problem$table
  scales <- table$role == "lengthscale" & !table$fixed & !table$inert
  relative <- ifelse(scales, model_values(model) / table$unit, Inf)
  if (!any(relative[scales] > 30 * min(relative))) return(NULL)
  leaf <- ifelse(scales, table$leaf, 0L)
  dropped <- scales & relative > 30 * stats::ave(relative, leaf, FUN = min)
  typical <- stats::ave(ifelse(dropped, NA, relative), leaf, FUN = function(x) stats::median(x, na.rm = TRUE))
  groups <- if (any(dropped)) unique(c(list(which(dropped)), if (singly) as.list(which(dropped))))
  lapply(groups, function(revived) {
    with_values(model, admissible(replace(model_values(model), revived, (typical * table$unit)[revived]), table))
  })
}
