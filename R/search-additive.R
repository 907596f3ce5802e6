# Where every term has a form, an evaluation on all rows is cheap, so the search needs no pilot and no samples.

# The plan for a search on all rows at once, or NULL if some term has no form.
additive_plan <- function(problem, model) {
  plan <- list(method = problem$method, size = problem$n, final = TRUE, starts = TRUE, climbs = TRUE)
  made_for <- rounded_model(problem, model)
  rows <- pseudo_rows(problem$observation, problem$rows, made_for)
  plan$forms <- stage_forms(problem, plan, made_for, rows, shared_inputs(model$layout))
  if (length(plan$forms) == length(model$layout$terms)) plan
}

# That search, or NULL. A problem with a `start` needs only one run.
search_additive <- function(problem, model) {
  final <- list(method = problem$method, size = problem$n, final = TRUE)
  if (!is.null(problem$start)) return(run_stage(problem, final, list(problem$start)))
  is_open <- has_search(problem) && anyNA(problem$parameters$value) && is.null(problem$open_all)
  plan <- if (is_open) additive_plan(problem, model)
  if (is.null(plan)) return(NULL)
  search <- run_stage(problem, plan, list(list(model = model)))
  hidden <- hidden_scales(search)
  # A lone curve has its neighbours to itself, and on samples those find any length scale sooner.
  if (length(hidden) && !has_other_inputs(model$layout, hidden[[1L]]$form$inputs)) {
    search$stage$likelihood$close()
    return(NULL)
  }
  search <- search_hidden_scales(search, hidden)
  if (problem$extends) extend_kernel(search) else search
}
