# Second opinions on what a stage has found.

# In units of log likelihood over noise alone.
weak_signal <- 15

fresh_start <- function(problem, stage, model, multiplier, noise = 0.8) {
  values <- start_values(problem, multiplier, noise, local = TRUE)
  periods <- problem$table$role == "period"
  screen_model(problem, stage, with_values(model, replace(values, periods, model_values(model)[periods])))
}

# Among many inputs, a signal in one or two can be invisible from a start that weighs all alike. If the leader has found
# little, each input and each pair is screened alone on a few rows, and the best gets a run.
try_few_inputs <- function(problem, stage, leader) {
  table <- problem$table
  scales <- which(table$role == "lengthscale" & is.na(table$value) & !table$inert & table$leaf %in% 1L)
  if (length(scales) < 4L || signal_strength(problem, stage, leader) > weak_signal + length(scales)) return(leader)
  groups <- c(as.list(scales), if (length(scales) <= 50L) utils::combn(scales, 2L, simplify = FALSE))
  faded <- start_values(problem, multiplier = 5, noise = 0.5, local = TRUE)
  few <- open_stage(problem, leader$model, min(stage$n, 300L), "exact")
  on.exit(few$source$close())
  trials <- lapply(groups, function(group) {
    values <- replace(faded, group, 0.6 * (table$unit * table$local)[group])
    screen_model(problem, few, with_values(leader$model, admissible(values, table)))
  })
  by_value(c(list(leader), race(problem, stage, by_value(trials)[1L], leader$value)))[[1L]]
}

# The scout's few rows cannot see a faint signal, or one that varies faster than their spacing. More rows get a second
# look for both, with neighbours that assume nothing from the scout. Returns the `stage` and its `leader`, new or not.
look_closer <- function(problem, stage, leader) {
  faint <- problem$monitor$scouted_signal < weak_signal
  multipliers <- multiplier_ladder(problem, stage$n)
  unseen <- min(3 * multiplier_ladder(problem, scout_size(problem)), 0.2)
  if (!faint) multipliers <- multipliers[multipliers < unseen]
  unchanged <- list(stage = stage, leader = leader)
  if (!length(multipliers) || length(problem$layout$leaves) > 1L && !faint) return(unchanged)
  isotropic <- with_values(leader$model, start_values(problem, local = TRUE))
  # A few neighbours cannot average enough noise to show a faint signal; inducing points can.
  neutral <- open_stage(problem, isotropic, stage$n, "vecchia", m = if (faint) search_counts$m else 0L)
  on.exit(neutral$source$close())
  model <- on_stage(neutral, leader$model)
  options <- lapply(multipliers, function(multiplier) {
    fresh_start(problem, neutral, model, multiplier, if (faint) 0.95 else 0.3)
  })
  standing <- problem$evaluate(stage$source, leader$model)$value %||% Inf
  stage$source$close()
  challenger <- race(problem, neutral, by_value(options)[1L], standing)[[1L]]
  if (challenger$value >= standing) return(unchanged)
  fresh <- open_stage(problem, challenger$model, stage$n, "vecchia", stage$final)
  list(stage = fresh, leader = replace(challenger, "model", list(on_stage(fresh, challenger$model))))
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
