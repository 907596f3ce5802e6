# The loop that tries each of `kernel_extensions` in turn, on the first stage that is as dense as the data.

# The search with the extensions that have evidence. The problem lists their names.
extend_kernel <- function(search) {
  judge <- new_judge(search)
  on.exit(judge$close())
  last <- NULL
  try_each <- function(extensions, base) {
    for (name in names(extensions)) {
      extension <- extensions[[name]](base)
      trial <- if (!is.null(extension)) try_extension(base, extension, search$candidates[[1L]])
      if (is.null(trial) || !judge$accepts(trial, extension)) {
        base <- try_each(extension$otherwise, base)
        next
      }
      trial$problem$extensions <- union(base$problem$extensions, extension$name %||% name)
      search <<- trial
      last <<- extension
      if (isTRUE(extension$reopens)) {
        judge$close()
        search <<- settle_stage(trial$problem, trial$stage, trial$candidates)
        judge <<- new_judge(search)
      }
      try_each(extension$sequels, search)
      if (!isTRUE(extension$stands_alone)) base <- search
    }
    base
  }
  try_each(kernel_extensions, search)
  if (is.null(last)) return(search)
  if (is.null(last$smoothness)) search$candidates <- climb_smoothness(search$problem, search$stage, search$candidates)
  # New neighbours would mean a new sample, and the next stage is a larger one.
  if (has_other_rows(search$problem, search$stage)) return(search)
  settle_stage(search$problem, search$stage, search$candidates)
}

# The search under an extension, or NULL if that has not even gained its price over the `best` candidate on the rows
# that it was fitted to. With nearly as many parameters as rows, the posterior has spikes where the kernel passes
# through every row by chance.
try_extension <- function(search, extension, best) {
  settings <- extension_settings
  stage <- search$stage
  needed <- best$neg_log_lik - least_evidence(search$problem, stage$effective_n, extension)
  if (isTRUE(extension$is_simpler)) needed <- needed + settings$simpler
  is_new <- function(problem) !setequal(parameter_keys(problem), parameter_keys(search$problem))
  gains <- function(trial) isTRUE(trial$candidates[[1L]]$neg_log_lik < needed)
  problem <- search$problem$bind(search$problem, extension$kernel)
  if (!is_new(problem) || free_count(problem) > stage$n) return(NULL)
  trial <- refit_as(search, problem, extension, if (isTRUE(extension$is_patient)) Inf else needed)
  pruned <- if (!is.null(extension$prune) && gains(trial)) extension$prune(trial)
  if (!is.null(pruned) && !identical(pruned, problem$kernel)) {
    problem <- problem$bind(problem, pruned)
    if (!is_new(problem)) return(NULL)
    trial <- refit_as(trial, problem)
  }
  if (!gains(trial) || free_count(problem) > most_parameters(search, extension)) return(NULL)
  if (!is.null(extension$smoothness)) trial$candidates <- climb_smoothness(problem, stage, trial$candidates)
  trial
}

# How many the rows can bear under an extension. As many as the search has already are always allowed.
most_parameters <- function(search, extension) {
  rows_per_parameter <- if (identical(extension$cost, "expected")) 1 else extension_settings$rows_per_parameter
  max(search$stage$n / rows_per_parameter, free_count(search$problem))
}

# A search carried over to a problem with another kernel, and optimised there while it may reach the `needed` negative
# log likelihood.
refit_as <- function(search, problem, extension = NULL, needed = Inf) {
  base <- search$problem
  best <- search$candidates[[1L]]
  stage <- search$stage
  table <- problem$parameters
  origin <- match(parameter_keys(problem), parameter_keys(base))
  values <- ifelse(is.na(origin), table$start, model_values(best$model)[origin])
  starts <- if (is.null(extension$starts)) list(values) else extension$starts(problem, values)
  starts <- lapply(starts, admissible, table)
  model <- replace(new_model(problem$layout, table, starts[[1L]], best$model$jitter), "nugget", best$model$nugget)
  smoothnesses <- carried_smoothnesses(search, problem, extension$smoothness)
  # Any knots must serve the roughest.
  model <- on_stage(stage, with_smoothness(model, do.call(pmin, smoothnesses)))
  candidates <- by_value(lapply(smoothnesses, function(nu) {
    model <- with_smoothness(model, nu)
    screened <- lapply(starts, function(values) screen(problem, stage, with_values(model, values)))
    start <- by_value(screened)[[1L]]
    positions <- match(origin, which(!base$parameters$fixed))
    replace(start, "curvature", list(extended_curvature(problem, start$model, best, positions, stage)))
  }))
  first <- candidates[[1L]]
  lag <- extension_settings$lag + extension_settings$lag_per_row * stage$effective_n
  if (isTRUE(first$neg_log_lik - needed < lag)) {
    candidates <- optimize_each(problem, stage, candidates, needed + first$value - first$neg_log_lik)
  }
  list(problem = problem, stage = stage, candidates = candidates)
}

# The smoothnesses to start from: each leaf's own, or the main Matern's for a new one; and the `other` for the default
# kernel's leaves.
carried_smoothnesses <- function(search, problem, other) {
  before <- leaf_parts(search$problem)[choosing_leaves(search$problem$layout)]
  known <- stats::setNames(as.double(smoothness_of(search$candidates[[1L]]$model)), before)
  choosing <- choosing_leaves(problem$layout)
  own <- unname(known[leaf_parts(problem)[choosing]])
  own[is.na(own)] <- c(known[before == "main"], extension_settings$smoothness)[1L]
  unique(c(list(own), lapply(other, replace, x = own, list = choosing <= length(kernel_leaves(problem$kernel)))))
}
