# Whether an extension of the default kernel is worth keeping, judged as far as possible on rows that did not fit it.

# The log likelihood that an extension must gain on a stage's rows.
least_evidence <- function(problem, stage, extension) {
  settings <- search_settings
  price <- isTRUE(extension$is_slow) * settings$slow_price * min(problem$n / settings$slow_rows, 1)
  settings$evidence + max(settings$evidence_per_row, price) * stage$effective_n
}

has_other_rows <- function(problem, stage) uses_neighbors(stage$plan$method) && 2 * stage$n <= problem$n

# A stage of blocks that `stage` does not hold.
other_rows <- function(problem, stage) {
  plan <- stage$plan
  open_stage(problem, replace(plan, c("size", "skip"), list(search_settings$evidence_rows, plan$size)), stage$made_for)
}

# How the best candidate of `search` does on `others`, or failing those on its own rows: its leave-one-out `error`, its
# `neg_log_lik`, and its posterior `value` for so many `parameters`. On its own rows, the negative log likelihood is the marginal one, which
# charges for what the parameters took from them. That costs a gradient for each, and so waits until it is read.
held_out_record <- function(search, others) {
  problem <- search$problem
  stage <- others %||% search$stage
  candidate <- evaluate_candidate(problem, stage, on_stage(stage, search$candidates[[1L]]$model))
  works <- is.finite(candidate$value)
  record <- list2env(list(
    stage = stage, is_own = is.null(others), value = candidate$value, parameters = length(candidate$point),
    error = if (works) stage$likelihood$left_out_error(candidate$model, candidate$evaluation) else Inf
  ))
  delayedAssign("neg_log_lik", if (record$is_own && works) marginal_loss(problem, stage, candidate) else candidate$neg_log_lik,
    assign.env = record
  )
  record
}

# The `trial` must lower the error, and the negative log likelihood by `least`. A gain of twice BIC's charge needs no closer look.
has_evidence <- function(trial, rival, least) {
  if (!isTRUE(trial$error < rival$error)) return(FALSE)
  charge <- (trial$parameters - rival$parameters) * log(trial$stage$n)
  isTRUE(trial$is_own && rival$value - trial$value > least + charge || rival$neg_log_lik - trial$neg_log_lik > least)
}

# The negative log marginal likelihood, by Laplace's approximation.
marginal_loss <- function(problem, stage, candidate) {
  open <- interior(problem$parameters, candidate$point)
  curvature <- if (length(open)) measure_curvature(problem, stage, candidate, open)
  if (is.null(curvature) || anyNA(curvature)) return(candidate$value + length(open) * log(stage$n) / 2)
  prior <- problem$prior$precision[open, open, drop = FALSE]
  candidate$value + sum(log(core_eigen(data_curvature(curvature, prior) + prior)$values)) / 2
}
