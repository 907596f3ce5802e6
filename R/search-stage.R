# One stage of the search: a method on the leading rows, with inducing points and neighbours that follow the parameters.

search_neighbors <- 20L
most_rounds <- 3L

# Holds the `rows`, their `source` and what the method needs: `inducing` points and `neighbors`.
open_stage <- function(problem, model, n, method, final = FALSE) {
  control <- problem$control
  stage <- list(
    method = method, n = n, final = final, rows = leading_rows(problem$rows, n), made_for = model,
    tolerance = if (final) control$tol %||% default_tolerance(n) else max(5 * default_tolerance(n), 0.02)
  )
  begin_stage(problem$monitor, method, n)
  if (method %in% low_rank_methods || method == "vecchia" && final) stage <- c(stage, stage_inducing(problem, model))
  if (method == "vecchia") {
    k <- if (final) problem$neighbors else max(min(problem$neighbors %||% search_neighbors, search_neighbors), 10L)
    stage$rows$neighbors <- earlier_neighbors(model, stage$rows$x, min(k, n - 1L), control)
  }
  model <- on_stage(stage, model)
  stage$source <- if (final && !is.null(problem$open_all)) {
    problem$open_all(model)
  } else {
    m <- inducing_count(model)
    needed <- method_bytes(method, n, m, NROW(stage$rows$neighbors), m + ncol(stage$rows$r), TRUE)
    local_source(stage$rows, model, control, if (problem$searches) spare_cache(control, needed) else 0)
  }
  stage
}

stage_inducing <- function(problem, model) {
  plan <- problem$inducing
  if (!is.null(plan$points)) return(list(inducing = plan$points))
  if (plan$m == 0L) return(NULL)
  chosen <- select_inducing(plan$select, plan$m, model, problem$rows, problem$control)
  list(inducing = chosen$points, inducing_rows = chosen$rows)
}

on_stage <- function(stage, model) with_method(model, stage$method, stage$inducing)

# Takes a field of states, leader first, to the next stage.
run_stage <- function(problem, field, n, final = FALSE) {
  method <- if (final || problem$method %in% low_rank_methods) problem$method else "vecchia"
  leader <- field[[1L]]
  if (final && method == "vecchia" && is.null(problem$inducing$m)) problem$inducing$m <- choose_inducing_count(problem, leader)
  stage <- open_stage(problem, leader$model, n, method, final)
  on.exit(stage$source$close())
  leader <- enter_stage(problem, stage, leader)
  if (method == "vecchia" && problem$searches && !is.null(leader$n) && leader$n == scout_size(problem)) {
    leader <- look_closer(problem, stage, leader)
  }

  for (round in seq_len(most_rounds)) {
    if (round > 1L || is_outdated(problem, stage, leader$model)) {
      fresh <- refresh_stage(problem, stage, leader)
      if (is.null(fresh) && round > 1L) break
      stage <- fresh$stage %||% stage
      leader <- fresh$leader %||% leader
    }
    leader <- race(problem, stage, list(leader))[[1L]]
    if (round == 1L) {
      field <- climb_smoothness(problem, stage, c(list(leader), field[-1L]), function(state) is_hopeless(state, stage))
      leader <- field[[1L]]
    }
  }
  if (final) leader <- finish_stage(problem, stage, leader)
  c(list(leader), field[-1L])
}

# A smoothness that lost by much on a good share of the rows, or on many, will lose on all of them.
is_hopeless <- function(state, stage) state$deficit > 10 && (state$n >= stage$n / 2 || state$n >= 10000 && state$deficit > 50)

# The state under the stage's method. A low-rank model must start with noise enough to cover what its points leave
# unexplained, or its first step lands where the signal is zero; it may need longer length scales too.
enter_stage <- function(problem, stage, state) {
  arrives_from_exact <- is_exact(state$model)
  state$model <- on_stage(stage, state$model)
  if (!is_low_rank(state$model) || !arrives_from_exact || !problem$searches || !anyNA(problem$table$value)) return(state)

  table <- problem$table
  last <- length(table$kind)
  options <- lapply(c(1, 2, 4), function(stretch) {
    values <- admissible(model_values(state$model) * ifelse(table$role == "lengthscale", stretch, 1), table)
    left <- unexplained_variance(with_values(state$model, values), stage$rows$x, problem$control)[["unexplained"]]
    values[last] <- min(sqrt(values[last]^2 + left / mean(1 / (stage$rows$weights %||% 1))), table$unit[last])
    screen_model(problem, stage, with_values(state$model, admissible(values, table)), keep_starts = FALSE)
  })
  best <- by_value(options)[[1L]]
  if (problem$monitor$scouted_signal >= weak_signal) return(best)
  race(problem, stage, list(best, fresh_start(problem, stage, state$model, 1)))[[1L]]
}

weak_signal <- 15

fresh_start <- function(problem, stage, model, multiplier, noise = 0.8) {
  values <- start_values(problem, multiplier, noise)
  periods <- problem$table$role == "period"
  screen_model(problem, stage, with_values(model, replace(values, periods, model_values(model)[periods])))
}

# The scout's few rows cannot see a faint signal, or one that varies faster than their spacing. More rows get a second
# look for both, with neighbours that assume nothing from the scout.
look_closer <- function(problem, stage, leader) {
  faint <- problem$monitor$scouted_signal < weak_signal
  multipliers <- multiplier_ladder(problem, stage$n)
  if (!faint) multipliers <- multipliers[multipliers < 3 * min(multiplier_ladder(problem, leader$n)) & multipliers < 0.2]
  if (!length(multipliers) || length(problem$layout$leaves) > 1L && !faint) return(leader)
  neutral <- open_stage(problem, with_values(leader$model, start_values(problem)), stage$n, "vecchia")
  on.exit(neutral$source$close())
  model <- on_stage(neutral, leader$model)
  options <- lapply(multipliers, function(multiplier) fresh_start(problem, neutral, model, multiplier, 0.3 + 0.5 * faint))
  standing <- problem$evaluate(stage$source, leader$model)$value %||% Inf
  challenger <- race(problem, neutral, by_value(options)[1L], standing)[[1L]]
  if (challenger$value >= standing) return(leader)
  challenger$model <- on_stage(stage, challenger$model)
  challenger
}

# Whether the kernel has changed enough to rank rows differently. Scaling all of one leaf's inputs alike does not.
is_outdated <- function(problem, stage, model) {
  follows_kernel <- stage$method == "vecchia" || !is.null(stage$inducing) && isTRUE(problem$inducing$select != "random")
  if (!follows_kernel || !problem$searches) return(FALSE)
  if (length(model$layout$leaves) > 1L || isTRUE(problem$inducing$select %in% greedy_rules) && !is.null(stage$inducing)) {
    return(max(abs(log(model$theta / stage$made_for$theta))) > 0.2)
  }
  shape <- function(model) {
    relevance <- problem$spread / input_lengthscales(model, problem$spread)
    log(relevance / max(relevance) + 0.03)
  }
  diff(range(shape(model) - shape(stage$made_for))) > 0.4
}

# The stage made again for the leader's kernel, in place of the old one, if that is worth having; otherwise NULL.
refresh_stage <- function(problem, stage, leader) {
  if (!is_outdated(problem, stage, leader$model)) return(NULL)
  before <- if (identical(leader$n, stage$n)) leader$value else Inf
  stage$source$close()
  fresh <- open_stage(problem, leader$model, stage$n, stage$method, stage$final)
  leader$model <- on_stage(fresh, leader$model)
  if ((problem$evaluate(fresh$source, leader$model)$value %||% Inf) >= before) {
    fresh$source$close()
    return(NULL)
  }
  list(stage = fresh, leader = leader)
}

finish_stage <- function(problem, stage, state) {
  if (problem$inducing$optimize && !is.null(stage$inducing) && problem$iterations > 0L && is.finite(state$value)) {
    state <- optimize_inducing(problem, state, stage$source, stage$n, stage$tolerance)
  } else {
    state$inducing_rows <- stage$inducing_rows
  }
  if (is.null(state$evaluation) || state$model$nugget > 0) {
    state$model$nugget <- 0
    state[c("model", "evaluation")] <- evaluate_firmly(stage$source, state$model, problem$reml, thread_count(problem$control))
  }
  state$neighbors <- stage$rows$neighbors
  state
}
