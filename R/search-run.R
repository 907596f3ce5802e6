# One stage of the search (see R/search.R), from the candidates that survived the last to those that survive it.

run_stage <- function(problem, plan, survivors) {
  stage <- open_stage(problem, plan, survivors[[1L]]$model)
  is_first <- is.null(survivors[[1L]]$value)
  survivors <- lapply(survivors, enter_stage, problem, stage, rescale = length(survivors) > 1L)
  if (isTRUE(plan$starts)) {
    candidates <- try_starts(problem, stage, if (!is_first) by_value(survivors), survivors[[1L]]$model)
  } else {
    candidates <- optimize_close(problem, stage, by_value(survivors))
  }
  search <- settle_stage(problem, stage, candidates)
  if (isTRUE(plan$climbs) && (isTRUE(plan$starts) || plan$final || length(problem$layout$leaves) == 1L)) {
    search <- settle_stage(problem, search$stage, climb_smoothness(problem, search$stage, search$candidates))
  }

  kept <- search_settings$kept + min(search_settings$kept_per_row * search$stage$effective_n, search_settings$decisive)
  limit <- search$candidates[[1L]]$value + kept
  search$candidates <- Filter(function(candidate) candidate$value <= limit, one_per_smoothness(search$candidates))
  if (problem$extends && uses_neighbors(plan$method)) search$candidates <- favor_rough(search$candidates, plan$final)
  if (!plan$final) search$candidates <- utils::head(search$candidates, search_settings$most_kept)
  search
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
