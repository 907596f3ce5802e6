# One stage of the search: a method on the leading rows, with inducing points and neighbours that follow the parameters.

search_neighbors <- 20L
most_rounds <- 3L

# Holds the `rows`, their `source` and what the method needs: `inducing` points and `neighbors`.
open_stage <- function(problem, model, n, method, final = FALSE, m = NULL) {
  control <- problem$control
  stage <- list(
    method = method, n = n, final = final, rows = leading_rows(problem$rows, n), made_for = model,
    tolerance = if (final) control$tol %||% default_tolerance(n) else max(5 * default_tolerance(n), 0.02)
  )
  begin_stage(problem$monitor, method, n)
  if (method == "vecchia") {
    k <- if (final) problem$neighbors else max(min(problem$neighbors %||% search_neighbors, search_neighbors), 10L)
    stage$rows$neighbors <- earlier_neighbors(model, stage$rows$x, min(k, n - 1L), control)
  }
  if (method != "exact") stage <- c(stage, stage_inducing(problem, stage, model, m))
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

# The user's plan holds in every low-rank stage and in the last; the search by neighbours takes few points, or none.
stage_inducing <- function(problem, stage, model, m) {
  plan <- problem$inducing
  if (stage$final || stage$method != "vecchia") {
    if (!is.null(plan$points)) return(list(inducing = plan$points))
    m <- plan$m %||% m
  } else if (is_plain_vecchia(problem)) {
    m <- 0L
  }
  if (is.null(m)) try_inducing_counts(problem, stage, model) else if (m > 0L) choose_points(problem, m, model)
}

choose_points <- function(problem, m, model) {
  rule <- problem$inducing$select %||% "kmeans"
  chosen <- select_inducing(rule, as.integer(m), model, problem$rows, problem$control)
  list(inducing = chosen$points, inducing_rows = chosen$rows)
}

on_stage <- function(stage, model) with_method(model, stage$method, stage$inducing)

# The stage made again for another kernel. An exact one does not depend on the kernel.
restage <- function(problem, stage, model) {
  if (stage$method == "exact") return(stage)
  stage$source$close()
  open_stage(problem, model, stage$n, stage$method, stage$final, NROW(stage$inducing))
}

# Takes a field of states, leader first, to the next stage.
run_stage <- function(problem, field, n, final = FALSE) {
  method <- if (final || problem$method %in% low_rank_methods) problem$method else "vecchia"
  now <- list(stage = open_stage(problem, field[[1L]]$model, n, method, final))
  on.exit(now$stage$source$close())
  now <- enter_stage(problem, now$stage, field[[1L]])
  now <- refresh_stage(problem, now$stage, now$leader) %||% now
  now$leader <- race(problem, now$stage, list(now$leader))[[1L]]
  if (method == "vecchia" && !final && n <= 20000) now <- revive_inputs(problem, now$stage, now$leader)
  field <- climb_smoothness(problem, now$stage, c(list(now$leader), field[-1L]))
  now$leader <- field[[1L]]

  for (round in seq_len(most_rounds - 1L)) {
    fresh <- refresh_stage(problem, now$stage, now$leader)
    if (is.null(fresh)) break
    now <- fresh
    now$leader <- race(problem, now$stage, list(now$leader))[[1L]]
  }
  c(list(if (final) finish_stage(problem, now$stage, now$leader) else now$leader), field[-1L])
}

# The `stage`, and the state as its `leader` under the stage's method.
enter_stage <- function(problem, stage, state) {
  from_scout <- is_exact(state$model) && !is.null(problem$monitor$scouted_signal)
  state$model <- on_stage(stage, state$model)
  if (from_scout && stage$method == "vecchia") return(look_closer(problem, stage, state))
  if (from_scout && is_low_rank(state$model)) state <- enter_low_rank(problem, stage, state)
  list(stage = stage, leader = state)
}

# A low-rank model must start with noise enough to cover what its points leave unexplained, or its first step lands
# where the signal is zero. It may need longer length scales too.
enter_low_rank <- function(problem, stage, state) {
  table <- problem$table
  last <- length(table$kind)
  options <- lapply(c(1, 2, 4), function(stretch) {
    values <- admissible(model_values(state$model) * ifelse(table$role == "lengthscale", stretch, 1), table)
    left <- unexplained_variance(with_values(state$model, values), stage$rows$x, problem$control)[["unexplained"]]
    values[last] <- min(sqrt(values[last]^2 + left * typical_weight(stage$rows)), table$unit[last])
    screen_model(problem, stage, with_values(state$model, admissible(values, table)), keep_starts = FALSE)
  })
  best <- by_value(options)[[1L]]
  if (problem$monitor$scouted_signal >= weak_signal) return(best)
  race(problem, stage, list(best, fresh_start(problem, stage, state$model, 1)))[[1L]]
}

# Whether the kernel has changed enough to rank rows differently. Scaling all of one leaf's inputs alike does not.
is_outdated <- function(problem, stage, model) {
  follows_kernel <- stage$method == "vecchia" || !is.null(stage$inducing) && isTRUE(problem$inducing$select != "random")
  if (!follows_kernel || !problem$searches) return(FALSE)
  greedy <- !is.null(stage$inducing) && isTRUE(problem$inducing$select %in% greedy_rules)
  if (greedy || length(model$layout$leaves) > 1L) return(max(abs(log(model$theta / stage$made_for$theta))) > 0.2)
  shape <- function(model) {
    relevance <- problem$spread / input_lengthscales(model, problem$spread)
    log(relevance / max(relevance) + 0.03)
  }
  diff(range(shape(model) - shape(stage$made_for))) > 0.4
}

# The stage made again for the leader's kernel, in place of the old one, if that is worth having; otherwise NULL.
refresh_stage <- function(problem, stage, leader) {
  if (!is_outdated(problem, stage, leader$model)) return(NULL)
  before <- if (isTRUE(leader$n == stage$n)) leader$value else Inf
  fresh <- restage(problem, stage, leader$model)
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
    threads <- thread_count(problem$control)
    state[c("model", "evaluation")] <- evaluate_firmly(stage$source, state$model, problem$reml, threads)
  }
  if (state$model$sigma == 0) state$misfit <- interpolation_error(problem, stage, state)
  state$neighbors <- stage$rows$neighbors
  state
}

# Without noise, the fit misses row i by nugget k_ii a_i, and the sum of nugget k_ii a_i^2 is at most the quadratic.
# This is that bound on the root mean square, as a share of the response's spread.
interpolation_error <- function(problem, stage, state) {
  prior <- unexplained_variance(state$model, stage$rows$x, problem$control)[["prior"]]
  slack <- max(state$model$nugget, .Machine$double.eps) * prior
  sqrt(max(state$evaluation$quadratic, 0) * slack / stage$n) / problem$table$response[1L]
}
