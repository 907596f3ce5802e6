# The search for the parameters: one loop over growing samples of the data. Each stage screens the candidates that
# survived the last one and some new starts, optimises the best few, and drops those far behind. The first sample is a
# few rows under the exact model, the next ones are blocks of rows that keep their neighbours, and the last is all rows.
# Some models need only the last; see R/search-additive.R.
#
# A candidate is a `model` with its `value`, the negative log posterior on `n` rows, and the `curvature` learnt there.
# A search is a `problem`, its open `stage`, and its `candidates` on that stage, best first.

# The search at its last stage, and the model of its `pilot`. The problem's kernel may have grown.
search_parameters <- function(problem) {
  problem$inference <- new_inference(problem$observation, problem$rows, problem$reml, problem$control)
  model <- starting_model(problem)
  additive <- search_additive(problem, model)
  if (!is.null(additive)) return(additive)
  if (uses_neighbors(problem$method) && has_search(problem)) {
    problem$patches <- patch_rows(model, problem$rows$x, patch_settings$rows / row_information(problem))
  }
  search <- list(problem = problem, candidates = list(list(model = model)))
  pilot <- NULL
  for (plan in stage_plans(problem)) {
    search <- run_stage(search$problem, plan, search$candidates)
    if (isTRUE(plan$extends)) search <- extend_kernel(search)
    if (!plan$final) search$stage$likelihood$close()
    pilot <- pilot %||% search$candidates[[1L]]$model
  }
  c(search, list(pilot = pilot))
}

starting_model <- function(problem) {
  model <- new_model(problem$layout, problem$parameters, start_values(problem), problem$control$jitter)
  # Without noise, the least jitter that factorises would change from step to step.
  if (model$sigma == 0 && has_search(problem)) model$nugget <- search_settings$nugget
  model
}

# For each stage: its `method` and `size`, whether it is `final`, whether it takes new `starts`, whether it `climbs`
# to other smoothnesses, and whether it `extends` the kernel.
stage_plans <- function(problem) {
  settings <- search_settings
  final <- list(method = problem$method, size = problem$n, final = TRUE, climbs = problem$n <= settings$first_sample)
  if (!has_search(problem) || !anyNA(problem$parameters$value)) return(list(replace(final, "climbs", TRUE)))

  held <- nrow(problem$rows$x)
  # Replicates pool, so they cost nothing.
  cells <- if (is_exact(problem$method)) max(core_equal_rows(problem$rows$x)) else held
  size <- min(max(settings$pilot_per_input * ncol(problem$rows$x), settings$pilot_rows[1L]), settings$pilot_rows[2L])
  affordable <- floor(sqrt(problem$control$max_memory / 16))
  size <- if (cells <= min(settings$pilot_margin * size, affordable)) held else min(size, affordable)
  pilot <- list(method = "exact", size = size, final = size == problem$n && is_exact(problem$method))
  plans <- c(list(pilot), if (size < held) sample_plans(problem, cells))
  if (!pilot$final) plans <- c(plans, list(final))

  # A subset of rows is thinner than the data, so the first stage that is not gets new starts too.
  first_dense <- if (size == held) 1L else 2L
  for (i in seq_len(first_dense)) plans[[i]][c("starts", "climbs")] <- TRUE
  plans[[first_dense]]$extends <- problem$extends
  # A few outlying rows can reverse the order of two smoothnesses, so the next sample has its say too.
  if (length(plans) > first_dense + 1L) plans[[first_dense + 1L]]$climbs <- TRUE
  plans
}

# The stages between the pilot and the last, for so many `cells` of rows.
sample_plans <- function(problem, cells) {
  settings <- search_settings
  low_rank <- is_low_rank(problem$method)
  first <- round(settings$first_sample / sqrt(row_information(problem)))
  sizes <- max(first, if (low_rank) settings$rows_per_point * problem$inducing$m)
  sizes <- sizes * settings$growth^(seq_len(settings$most_samples) - 1L)
  sizes <- sizes[sizes <= if (is.null(problem$open_all)) cells / 2 else min(cells, problem$n / 2)]
  if (!is.null(problem$patches)) sizes <- sizes[sizes <= max(length(problem$patches), sizes[1L])]
  if (!length(sizes) && !low_rank) sizes <- cells
  lapply(sizes, function(size) {
    neighbors <- round(settings$neighbors * min(max(settings$first_sample / size, 1), settings$neighbor_factor))
    list(method = if (low_rank) problem$method else "vecchia", size = size, final = FALSE, neighbors = neighbors)
  })
}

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
    unique(ladder_starts(problem, additive_settings$finest, candidate_periods(problem)))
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
