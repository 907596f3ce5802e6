# The objective of the search: the negative log likelihood of a stage's rows, plus the negative log prior.

free_point <- function(problem, model) to_link(model_values(model), problem$parameters)[!problem$parameters$fixed]

at_point <- function(problem, model, point) {
  table <- problem$parameters
  with_values(model, admissible(from_link(replace(table$unit, !table$fixed, point), table), table))
}

# A candidate at `model`. Its `neg_log_lik` is the value without the prior.
evaluate_candidate <- function(problem, stage, model, point = free_point(problem, model)) {
  evaluation <- if (!anyNA(point)) stage$likelihood$evaluate(model)
  neg_log_lik <- evaluation$value %||% Inf
  penalty <- if (is.finite(neg_log_lik)) problem$prior$penalty(point)
  candidate <- list(
    model = model, point = point, evaluation = evaluation, neg_log_lik = neg_log_lik,
    value = neg_log_lik + sum(penalty$value), prior_gradient = penalty$gradient
  )
  problem$report(problem, stage, candidate)
  candidate
}

by_value <- function(candidates) candidates[order(vapply(candidates, `[[`, 0, "value"))]

# The gradient in the candidate's point, with that in the inducing inputs as an attribute; or NULL.
candidate_gradient <- function(problem, stage, candidate) {
  slopes <- if (is.finite(candidate$value)) stage$likelihood$gradient(candidate$model, candidate$evaluation)
  gradient <- slopes$values[!problem$parameters$fixed] + candidate$prior_gradient
  if (!is.null(slopes) && all(is.finite(gradient))) `attr<-`(gradient, "inducing", slopes$inducing)
}

# A candidate at `model`, with as much jitter as it needs.
evaluate_jittered <- function(problem, stage, model) {
  attempt <- function(model) {
    candidate <- evaluate_candidate(problem, stage, model)
    if (is.finite(candidate$value)) candidate
  }
  failed <- list(model = model, value = Inf, neg_log_lik = Inf)
  tryCatch(least_jitter(model, attempt)$value, sgp_singular_error = function(e) failed)
}

# A candidate near `model`, with the whole covariance scaled to fit where the parameters allow: multiplying it by c adds
# (n log c + quadratic (1 / c - 1)) / 2 to its `neg_log_lik`. It then has no evaluation of its own.
screen <- function(problem, stage, model) {
  candidate <- evaluate_candidate(problem, stage, model)
  table <- problem$parameters
  if (!is.finite(candidate$value) || !can_rescale(problem, model)) return(candidate)
  quadratic <- candidate$evaluation$quadratic
  n <- candidate$evaluation$sums$n
  factor <- max(quadratic / n, 1e-12)
  model <- with_values(model, admissible(model_values(model) * sqrt(factor)^table$power, table))
  neg_log_lik <- candidate$neg_log_lik + (n * (log(factor) + 1) - quadratic) / 2
  penalty <- problem$prior$penalty(free_point(problem, model))
  list(model = model, neg_log_lik = neg_log_lik, value = neg_log_lik + penalty$value)
}

can_rescale <- function(problem, model) {
  table <- problem$parameters
  noise <- table$role == "sigma" & table$power == 1
  problem$scalable && has_search(problem) && any(noise) && (!table$fixed[noise] || model$sigma == 0)
}

# A step of 1 is a sensible first step in each coordinate, times this. A period's error builds up over its cycles.
step_scale <- function(problem, model) {
  table <- problem$parameters
  ifelse(table$role == "period", pmax(10 * table$unit / model_values(model), 1), 1)[!table$fixed]
}

# The estimated parameters' `lower` and `upper` bounds on the link scale.
link_bounds <- function(table) lapply(table[c("lower", "upper")], function(bound) to_link(bound, table)[!table$fixed])

bound_margin <- 1e-3

# The coordinates of a point that matter, and that no bound holds.
interior <- function(table, point) {
  bounds <- link_bounds(table)
  which(point > bounds$lower + bound_margin & point < bounds$upper - bound_margin & !table$inert[!table$fixed])
}
