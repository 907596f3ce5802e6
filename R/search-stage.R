# A stage is the `likelihood` of some rows, of which `n` count. They tell as much as `effective_n` plain rows, and a run
# on them ends when it expects to gain less than the `tolerance`. A stage of the search also has its `plan` (see
# stage_plans()), its `rows`, their `arrangement` and any `inducing` points, which were all `made_for` one model, and
# `forms_of(model)`.
new_stage <- function(likelihood, n, tolerance = NULL, effective_n = n, ...) {
  list(likelihood = likelihood, n = n, tolerance = tolerance, effective_n = effective_n, ...)
}

open_stage <- function(problem, plan, model) {
  if (is_additive(plan$method)) plan$method <- problem$method
  made_for <- with_method(rounded_model(problem, model), plan$method)
  made_for$forms <- plan$forms %||% stage_forms(problem, plan, made_for, problem$inference$rows(made_for))
  plan$forms <- NULL
  # In a sample of blocks only some rows count.
  if (carries_all(made_for) && (isTRUE(plan$final) || is_low_rank(plan$method))) plan$method <- "additive"
  problem$rows <- stage_rows(problem, plan, made_for)
  forms_of <- forms_by_kernel(problem, plan, made_for, function() cell_inputs(parts$rows$x, parts$arrangement))
  parts <- c(list(plan = plan, made_for = made_for, forms_of = forms_of), stage_inducing(problem, plan, made_for))
  parts <- c(parts, sample_rows(problem, plan, on_stage(parts, made_for)))
  parts <- with_long_range(problem, parts)
  parts$effective_n <- effective_rows(problem, parts)
  parts$tolerance <- stage_tolerance(problem, parts)
  parts$likelihood <- stage_likelihood(problem, parts, on_stage(parts, model))
  if (isTRUE(plan$final)) parts$likelihood$refresh(on_stage(parts, model))
  do.call(new_stage, parts)
}

# How many rows the stage is as dense as. Blocks keep their neighbours from all the rows.
stage_density <- function(problem, stage) if (uses_neighbors(stage$plan$method)) problem$n else stage$n

# The rows that a stage is arranged by, with their weights at `model`.
stage_rows <- function(problem, plan, model) {
  if (!uses_neighbors(plan$method)) return(problem$inference$rows(model))
  if (!isTRUE(plan$final)) problem$inference$sweep(model, sweeping_arrangement(problem), once = TRUE)
  problem$inference$arranging_rows(model)
}

stage_likelihood <- function(problem, stage, model) {
  final <- isTRUE(stage$plan$final)
  if (final && !is.null(problem$open_all)) return(problem$open_all(model, stage$tolerance))
  cells <- arranged_count(stage$arrangement, stage$rows)
  needed <- method_bytes(stage$plan$method, cells, inducing_count(model), default_neighbors, ncol(stage$rows$r), TRUE)
  cache <- if (has_search(problem)) spare_cache(problem$control, needed) else 0
  if (final) return(problem$inference$likelihood(stage$arrangement, cache, stage$tolerance))
  problem$inference$sample_likelihood(stage, cache, stage$tolerance, sweeping_arrangement(problem))
}

# While the search is on samples, the sites of all rows are swept with few neighbours.
sweeping_arrangement <- function(problem) {
  function(previous, model) {
    serves <- !is.null(previous) && identical(model$forms, previous$made_for$forms)
    if (serves && !is_outdated(problem, previous, model)) return(previous)
    made_for <- rounded_model(problem, model)
    rows <- problem$inference$arranging_rows(made_for)
    arrangement <- arrange_rows(made_for, rows, search_settings$neighbors, problem$control)
    list(plan = list(method = "vecchia"), made_for = made_for, arrangement = arrangement)
  }
}

# A rare presence tells little, so the search needs larger samples of such rows, and can expect less gain from each.
row_information <- function(problem) problem$observation$information %||% 1

# How many plain rows the stage tells as much as. Rows that share a cell count once, and a rare presence for little.
effective_rows <- function(problem, stage) {
  counted <- stage$arrangement$counted
  cell <- stage$arrangement$cell
  cells <- if (is.null(cell)) stage$n else if (is.null(counted)) max(cell) else sum(counted)
  cells * row_information(problem)
}

# A gain in log likelihood too small to go on for. Neighbours shift the likelihood by far more than their share of it,
# and a typical draw of p parameters is p / 2 below the mode.
stage_tolerance <- function(problem, stage) {
  settings <- search_settings
  final <- isTRUE(stage$plan$final)
  if (final && !is.null(problem$control$tol)) return(problem$control$tol)
  if (final && !uses_neighbors(stage$plan$method)) {
    tolerance <- settings$exact_tolerance_growth * (stage$n * max(free_count(problem) / 10, 1))^2
    limits <- settings$exact_tolerance
    tolerance <- max(min(tolerance, limits[2L]), limits[1L], settings$rounding_per_row * stage$n)
    if (!is_additive(stage$plan$method)) return(tolerance)
    return(min(tolerance, settings$additive_tolerance[if (has_constant_noise(problem$observation)) 1L else 2L]))
  }
  rough <- max(settings$tolerance_per_row * stage$effective_n, settings$tolerance_per_parameter * free_count(problem))
  # An evaluation with inducing points costs as much as several without.
  cost <- 1 + NROW(stage[["inducing"]]) / settings$counts[1L]
  cells <- stage$effective_n / row_information(problem)
  share <- min(cells / settings$tolerance_rows[1L + final], 1)^2
  max(rough * sqrt(cost) * share, if (!final) settings$least_sample_tolerance)
}

rounded_model <- function(problem, model) {
  if (!has_search(problem)) return(model)
  point <- free_point(problem, model)
  coarse <- problem$parameters$role[!problem$parameters$fixed] != "period"
  point[coarse] <- round(point[coarse] / search_settings$step) * search_settings$step
  at_point(problem, model, point)
}

# The `inducing` points and their `inducing_rows`. Samples of blocks take none unless their plan has a count `m`.
stage_inducing <- function(problem, plan, model) {
  wanted <- problem$inducing
  m <- plan[["m"]]
  if (carries_all(model)) return(NULL)
  if (is_low_rank(plan$method) || isTRUE(plan$final) && uses_neighbors(plan$method)) {
    if (!is.null(wanted$points)) return(list(inducing = wanted$points))
    m <- wanted$m %||% m %||% choose_inducing_count(problem, model)
  }
  selected_points(problem, m, model)
}

# The sample on which inducing points are tried.
points_plan <- function(problem) {
  neighbors <- problem$neighbors %||% default_neighbors
  list(method = "vecchia", size = search_settings$count_sample, final = FALSE, neighbors = neighbors)
}

# Inducing points carry what neighbours miss, which is much in many dimensions and nothing on a dense map.
choose_inducing_count <- function(problem, model) {
  if (!is.null(small_levels(without_carried(model)$layout, problem$rows$x, default_neighbors))) return(0L)
  settings <- search_settings
  # V and its adjoint take 16 bytes for each row and point.
  affordable <- 8 * (min(settings$point_bytes, problem$control$max_memory / 4) %/% (8 * 16 * problem$n))
  counts <- setdiff(pmin(settings$counts, affordable, problem$n %/% 2L), 0)
  stage <- open_stage(problem, c(points_plan(problem), list(forms = model$forms)), model)
  on.exit(stage$likelihood$close())
  # Inducing points slow every step, and more parameters take more steps.
  prices <- settings$prices * sqrt(max(free_count(problem) / settings$priced_parameters, 1)) * stage$effective_n
  without <- evaluate_candidate(problem, stage, on_stage(stage, model))$neg_log_lik
  losses <- without
  for (i in seq_along(counts)) {
    trial <- with_method(model, "vecchia", selected_points(problem, counts[i], model)$inducing, model$forms)
    loss <- evaluate_candidate(problem, stage, trial)$neg_log_lik
    losses <- c(losses, loss + prices[i])
    if (i == 1L && is.finite(loss) && is_below_noise(trial, stage$rows, problem$control)) losses[1L] <- Inf
    if (isTRUE(without - loss < settings$promising * prices[i])) break
  }
  c(0L, counts)[which.min(losses)]
}

# Where the noise outweighs what a few points miss, a prediction should average over far more than its neighbours.
is_below_noise <- function(model, rows, control) {
  4 * unexplained_variance(model, rows$x, control)[["unexplained"]] < model$sigma^2 / typical_weight(rows)
}

# A candidate evaluated on another stage. A low-rank model must start with noise enough to cover what its points leave
# unexplained, or its first step lands where the signal is zero; it may need longer length scales too.
enter_stage <- function(candidate, problem, stage, rescale = FALSE) {
  model <- on_stage(stage, candidate$model)
  rests_on_points <- inducing_count(model) > 0L && is_low_rank(model$method)
  if (rests_on_points && !is_low_rank(candidate$model$method) && !is.null(candidate$value)) {
    starts <- low_rank_starts(problem, model, stage$rows)
    return(by_value(lapply(starts, function(values) screen(problem, stage, with_values(model, values))))[[1L]])
  }
  entered <- if (rescale) screen(problem, stage, model) else evaluate_candidate(problem, stage, model)
  c(entered, candidate[intersect("curvature", names(candidate))])
}

# The stage made again for the candidate's kernel, if that has changed enough and it is worth having; otherwise NULL.
reopen_stage <- function(problem, stage, candidate, must = FALSE) {
  plan <- replace(stage$plan, c("m", "reopened"), list(NROW(stage$inducing), sum(stage$plan$reopened, !must)))
  most <- search_settings$reopenings[1L + (uses_neighbors(plan$method) && plan$m > 0L)]
  if (!must && (plan$reopened > most || !is_outdated(problem, stage, candidate$model))) return(NULL)
  stage$likelihood$close()
  fresh <- open_stage(problem, plan, candidate$model)
  same_rows <- !uses_neighbors(stage$plan$method)
  if (must || !same_rows || enter_stage(candidate, problem, fresh)$value < candidate$value) return(fresh)
  fresh$likelihood$close()
  NULL
}

# Whether the model's knots have become too coarse, or its forms are not those that the stage was arranged for.
has_outdated_forms <- function(problem, stage, model) {
  !identical(model$forms, stage$made_for$forms) || has_search(problem) && has_coarse_knots(model, problem$control)
}

# Scaling all of one leaf's inputs alike changes neither neighbours nor clusters, though it does change cells.
is_outdated <- function(problem, stage, model) {
  select <- if (!is.null(stage$inducing)) problem$inducing$select
  if (!has_search(problem) || !uses_neighbors(stage$plan$method) && !isTRUE(select != "random")) return(FALSE)
  relevance <- lapply(list(model, stage$made_for), function(one) {
    problem$spread / input_lengthscales(one, problem$spread)
  })
  shapes <- lapply(relevance, function(values) log(values / max(values) + search_settings$least_relevance))
  changes <- diff(range(shapes[[1L]] - shapes[[2L]]))
  if (length(model$layout$terms) > 1L || isTRUE(select %in% greedy_rules)) {
    changes <- c(changes, abs(log(max(relevance[[1L]]) / max(relevance[[2L]]))))
  }
  if (!is.null(stage$arrangement$blur)) changes <- c(changes, cell_size_change(model, stage$made_for, problem$rows))
  isTRUE(max(changes) > search_settings$outdated)
}

# Neighbours, inducing points and sites follow the parameters, so they and the best candidate take turns.
settle_stage <- function(problem, stage, candidates) {
  for (round in seq_len(search_settings$refreshes)) {
    best <- candidates[[1L]]
    must <- has_outdated_forms(problem, stage, best$model)
    fresh <- reopen_stage(problem, stage, best, must)
    stage <- fresh %||% stage
    if (is.null(fresh) && abs(stage$likelihood$refresh(best$model)) <= stage$tolerance) break
    candidates <- lapply(candidates, enter_stage, problem, stage)
    candidates <- by_value(c(optimize_each(problem, stage, candidates[1L]), candidates[-1L]))
  }
  list(problem = problem, stage = stage, candidates = candidates)
}
