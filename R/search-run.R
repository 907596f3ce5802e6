# One stage of the search (see R/search.R), from the candidates that survived the last to those that survive it.

run_stage <- function(problem, plan, survivors) {
  stage <- open_stage(problem, plan, survivors[[1L]]$model)
  before <- survivors[[1L]]
  survivors <- lapply(survivors, enter_stage, problem, stage, rescale = length(survivors) > 1L)
  candidates <- if (isTRUE(plan$starts)) {
    try_starts(problem, stage, if (!is.null(before$value)) by_value(survivors), survivors[[1L]]$model)
  } else {
    optimize_survivors(problem, stage, by_value(survivors), ridge_direction(stage, before))
  }
  search <- settle_stage(problem, stage, candidates)
  if (isTRUE(plan$climbs) && (isTRUE(plan$starts) || plan$final || length(problem$layout$leaves) == 1L)) {
    search <- settle_stage(problem, search$stage, climb_smoothness(problem, search$stage, search$candidates))
  }
  replace(search, "candidates", list(surviving_candidates(problem, search$stage, search$candidates)))
}

# Neighbours alone cannot see a long range, so a sample leaves a candidate anywhere along a ridge on which length scales
# and amplitudes grow together, and there a run would only creep. This is the way to walk from it on a new stage. Up, if
# inducing points now show that range; down at the last, if carried terms may have taken it over; and otherwise 0.
ridge_direction <- function(stage, candidate) {
  if (!uses_neighbors(stage$plan$method) || is.null(candidate$value)) return(0)
  if (!is.null(stage[["inducing"]]) && is.null(stage$serves_beta) && !inducing_count(candidate$model)) return(1)
  if (stage$plan$final && length(candidate$model$forms)) -1 else 0
}

optimize_survivors <- function(problem, stage, survivors, direction) {
  plan <- stage$plan
  if (direction != 0) survivors <- for_close(stage, survivors, lapply, walk_ridge, problem, stage, direction)
  candidates <- for_close(stage, survivors, function(close) optimize_each(problem, stage, close))
  is_decided <- plan$final && uses_neighbors(plan$method) && !isTRUE(plan$climbs)
  if (is_decided) candidates[is_close(stage, candidates)] else candidates
}

surviving_candidates <- function(problem, stage, candidates) {
  plan <- stage$plan
  kept <- search_settings$kept + min(search_settings$kept_per_row * stage$effective_n, search_settings$decisive)
  limit <- candidates[[1L]]$value + kept
  candidates <- Filter(function(candidate) candidate$value <= limit, one_per_smoothness(candidates))
  if (problem$extends && uses_neighbors(plan$method)) candidates <- favor_rough(candidates, plan$final)
  if (plan$final) candidates else utils::head(candidates, search_settings$most_kept)
}

# Short distances fix only sd / lengthscale^nu for a rough Matern, and the slope's size for a smoother kernel.
walk_ridge <- function(candidate, problem, stage, direction = 1) {
  table <- problem$parameters
  model <- candidate$model
  nu <- vapply(model$layout$leaves, function(leaf) min(leaf[["nu"]], 1, na.rm = TRUE), 0)[table$leaf]
  grows <- table$role %in% c("lengthscale", "amplitude") & table$leaf %in% unlist(without_carried(model)$layout$terms)
  powers <- ifelse(grows, direction * ifelse(table$role == "amplitude", nu, 1), 0)
  values <- admissible(model_values(model) * search_settings$ridge_step^powers, table)
  moved <- screen(problem, stage, with_values(model, values))
  # The ridge flattens upwards, so on the way down a small gain promises a larger one.
  if (!isTRUE(moved$value < candidate$value - if (direction > 0) stage$tolerance else 0)) return(candidate)
  walk_ridge(c(moved, candidate[intersect("curvature", names(candidate))]), problem, stage, direction)
}

# Of candidates that come best first.
is_close <- function(stage, candidates) {
  values <- vapply(candidates, `[[`, 0, "value")
  values <= values[1L] + search_settings$close + search_settings$close_per_row * stage$effective_n
}

# The candidates, best first, after `improve` has had those that start close to the best.
for_close <- function(stage, candidates, improve, ...) {
  close <- is_close(stage, candidates)
  by_value(c(improve(candidates[close], ...), candidates[!close]))
}

# The survivors and the best few new starts, optimised. A start that is far behind a survivor gets no run.
try_starts <- function(problem, stage, survivors, model) {
  settings <- search_settings
  screen_all <- function(starts, stage) {
    by_value(lapply(starts, function(values) screen(problem, stage, with_values(on_stage(stage, model), values))))
  }
  is_plain <- is_additive(stage$plan$method)
  starts <- if (is_plain) {
    unique(ladder_starts(problem, start_settings$finest_curve, candidate_periods(problem)))
  } else {
    propose_starts(problem, stage_density(problem, stage), if (length(survivors)) model)
  }
  starts <- screen_all(starts, stage)
  further_terms <- if (is_plain) 0L else length(problem$layout$terms) - 1L
  runs <- min(settings$runs + settings$runs_per_term * further_terms, settings$most_runs)
  if (length(survivors)) {
    limit <- survivors[[1L]]$value + settings$kept_per_row * stage$effective_n
    starts <- Filter(function(start) start$value < limit, starts)
    runs <- 1L
  }
  candidates <- optimize_each(problem, stage, c(utils::head(survivors, 1L), distinct_best(problem, starts, runs)))
  if (!length(survivors) && !is_plain && no_better_than_noise(problem, stage, candidates[[1L]])) {
    few <- open_stage(problem, list(method = "exact", size = min(stage$n, settings$pilot_rows[1L])), model)
    sparse <- lapply(utils::head(screen_all(sparse_starts(problem), few), 1L), enter_stage, problem, stage)
    candidates <- c(candidates, optimize_each(problem, stage, sparse, candidates[[1L]]$value))
  }
  by_value(c(candidates, survivors[-1L]))
}

no_better_than_noise <- function(problem, stage, candidate) {
  table <- problem$parameters
  values <- ifelse(table$role == "amplitude", table$unit * faint_amplitude^table$power, table$unit)
  values <- admissible(ifelse(table$power == 0, table$start, values), table)
  noise <- screen(problem, stage, with_values(candidate$model, values))
  isTRUE(noise$neg_log_lik - candidate$neg_log_lik < search_settings$least_signal + free_count(problem))
}

# The best few candidates that differ clearly in some length scale or period.
distinct_best <- function(problem, candidates, count) {
  role <- problem$parameters$role
  shaping <- role %in% c("lengthscale", "period")
  gap <- ifelse(role == "period", search_settings$distinct_period, search_settings$distinct_scale)[shaping]
  chosen <- list()
  for (candidate in candidates) {
    values <- model_values(candidate$model)[shaping]
    apart <- vapply(chosen, function(other) any(abs(log(values / model_values(other$model)[shaping])) > gap), NA)
    if (all(apart) && length(chosen) < count) chosen <- c(chosen, list(candidate))
  }
  chosen
}
