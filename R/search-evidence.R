# Whether an extension of the default kernel is worth keeping, judged as far as possible on rows that did not fit it.

# The log likelihood that an extension must gain on a stage's rows.
least_evidence <- function(problem, stage, extension) {
  settings <- search_settings
  price <- isTRUE(extension$is_slow) * settings$slow_price * min(problem$n / settings$slow_rows, 1)
  settings$evidence + max(settings$evidence_per_row, price) * stage$worth
}

has_other_rows <- function(problem, stage) uses_neighbors(stage$plan$method) && 2 * stage$n <= problem$n

# A stage of blocks that `stage` does not hold.
other_rows <- function(problem, stage) {
  plan <- stage$plan
  open_stage(problem, replace(plan, c("size", "skip"), list(search_settings$evidence_rows, plan$size)), stage$made_for)
}

# How the best candidate of `found` does on `others`, or failing those on its own rows: its leave-one-out `error`, its
# `misfit`, and its posterior `value` for so many `parameters`. On its own rows, the misfit is the marginal one, which
# charges for what the parameters took from them. That costs a gradient for each, and so waits until it is read.
held_out_record <- function(found, others) {
  problem <- found$problem
  stage <- others %||% found$stage
  candidate <- evaluate_candidate(problem, stage, on_stage(stage, found$candidates[[1L]]$model))
  works <- is.finite(candidate$value)
  record <- list2env(list(
    stage = stage, is_own = is.null(others), value = candidate$value, parameters = length(candidate$point),
    error = if (works) stage$likelihood$left_out_error(candidate$model, candidate$evaluation) else Inf
  ))
  delayedAssign("misfit", if (record$is_own && works) marginal_misfit(problem, stage, candidate) else candidate$misfit,
    assign.env = record
  )
  record
}

# The `trial` must lower the error, and the misfit by `least`. A gain of twice BIC's charge needs no closer look.
has_evidence <- function(trial, rival, least) {
  if (!isTRUE(trial$error < rival$error)) return(FALSE)
  charge <- (trial$parameters - rival$parameters) * log(trial$stage$n)
  isTRUE(trial$is_own && rival$value - trial$value > least + charge || rival$misfit - trial$misfit > least)
}

# The negative log marginal likelihood, by Laplace's approximation.
marginal_misfit <- function(problem, stage, candidate) {
  open <- interior(problem$parameters, candidate$point)
  curvature <- if (length(open)) measure_curvature(problem, stage, candidate, open)
  if (is.null(curvature) || anyNA(curvature)) return(candidate$value + length(open) * log(stage$n) / 2)
  # The data cannot make a parameter less certain than its prior does.
  precision <- problem$prior$precision[open, open, drop = FALSE] + diag(0.01, length(open))
  candidate$value + sum(log(core_eigen(positive_part(curvature - precision) + precision)$values)) / 2
}
