# One run of the optimiser, on one source of rows.
#
# A state is a `model` with its `value` (the negative log likelihood), the `status` in which its last run ended, and the
# `curvature` that the run learnt on `n` rows. nlminb() takes trust-region steps, which are bounded and back off from a
# failure, and is given that curvature as its Hessian. So what cheap runs learn shortens the dear ones.

default_tolerance <- function(n) max(min(max(1e-9 * n^2, 1e-6), 0.1), n / 5e5)

# Stops early, as "abandoned", once the run plainly cannot get below `rival`.
optimize_state <- function(problem, state, source, n, tolerance, rival = Inf, iterations = problem$iterations) {
  state <- evaluate_state(problem, state, source, n)
  if (!is.finite(state$value)) return(c(state, status = "failed"))
  if (all(problem$table$fixed)) return(c(state, status = "fixed"))
  if (iterations == 0L) return(c(state, status = "not started"))
  space <- search_coordinates(problem$table, state$model, state$value, n)
  start <- space$encode(model_values(state$model))
  run <- new_run(problem, state, source, space, start)

  # nlminb()'s test is relative, so the objective is moved to a size at which that makes it absolute.
  level <- 100 * (n + 100)
  status <- tryCatch(
    {
      result <- stats::nlminb(start, function(point) run$value(point) - state$value + level, run$gradient,
        hessian = function(point) run$hessian(point, rival), scale = step_scale(problem, state$model),
        lower = space$lower, upper = space$upper,
        control = list(
          iter.max = iterations, eval.max = 3L * iterations + 20L, rel.tol = min(max(tolerance / level, 1e-15), 0.1),
          sing.tol = 1e-20, x.tol = 1e-9, xf.tol = 1e-7
        )
      )
      if (result$convergence == 0L) "converged" else if (grepl("limit", result$message)) "limit" else "stalled"
    },
    sgp_stop_run = function(condition) condition$status
  )
  run$state(status)
}

# The state on these rows, with as much jitter as its start needs.
evaluate_state <- function(problem, state, source, n) {
  start <- list(model = state$model, evaluation = problem$evaluate(source, state$model))
  if (is.null(start$evaluation)) {
    start <- tryCatch(
      evaluate_firmly(source, state$model, problem$reml, thread_count(problem$control)),
      sgp_singular_error = function(e) start
    )
  }
  c(start, list(value = start$evaluation$value %||% Inf, curvature = carried_curvature(problem, state, n), n = n))
}

stop_run <- function(status) stop(structure(list(status = status), class = c("sgp_stop_run", "condition")))

# A step of 1 is a sensible first step in each coordinate, times this. A period's error builds up over its cycles.
step_scale <- function(problem, model) {
  table <- problem$table
  ifelse(table$role == "period", pmax(10 * table$unit / model_values(model), 1), 1)[!table$fixed]
}

# The objective's functions for nlminb(), which asks for the gradient only at the points that it accepts.
new_run <- function(problem, state, source, space, start) {
  curvature <- state$curvature
  # A dormant input's coordinate is on a new scale, on which its curvature is about 1.
  curvature[space$dormant, ] <- 0
  curvature[, space$dormant] <- 0
  diag(curvature)[space$dormant] <- 1
  best <- c(list(point = start), state[c("model", "evaluation", "value")])
  latest <- accepted <- NULL
  steps <- 0L
  expected <- NA_real_

  evaluate <- function(point) {
    if (identical(point, best$point)) return(best)
    if (!identical(point, latest$point)) {
      model <- with_values(state$model, space$decode(point))
      evaluation <- if (!anyNA(point)) problem$evaluate(source, model)
      latest <<- list(point = point, model = model, evaluation = evaluation, value = evaluation$value %||% Inf)
      if (latest$value < best$value) best <<- latest
    }
    latest
  }
  gradient <- function(point) {
    if (identical(point, accepted$point)) return(accepted$gradient)
    at <- evaluate(point)
    whole <- if (is.finite(at$value)) problem$gradient(source, at$model, at$evaluation)$values
    if (is.null(whole) || !all(is.finite(whole))) stop_run("stalled")
    gradient <- space$gradient(whole, model_values(at$model))
    if (!is.null(accepted)) {
      curvature <<- update_curvature(curvature, point - accepted$point, gradient - accepted$gradient)
      steps <<- steps + 1L
    }
    accepted <<- list(point = point, gradient = gradient, value = at$value, gain = (accepted$value %||% Inf) - at$value)
    gradient
  }
  hessian <- function(point, rival) {
    expected <<- expected_gain(curvature, gradient(point), point, space)
    if (steps >= 3L && accepted$value - 5 * (expected + accepted$gain) - 3 > rival) stop_run("abandoned")
    curvature
  }
  list(
    value = function(point) evaluate(point)$value, gradient = gradient, hessian = hessian,
    state = function(status) {
      list(
        model = best$model, value = best$value, evaluation = best$evaluation, status = status, steps = steps,
        expected = expected, curvature = curvature, n = state$n
      )
    }
  )
}

carried_curvature <- function(problem, state, n) {
  if (all(problem$table$fixed)) return(NULL)
  if (is.null(state$curvature)) {
    scale <- step_scale(problem, state$model)
    weight <- ifelse(problem$table$role == "sigma", n, n / (5 * sqrt(length(scale))))[!problem$table$fixed]
    return(diag(weight * scale^2, length(scale)))
  }
  if (n == state$n) return(state$curvature)
  # More rows sharpen the directions that were already sharp; along a ridge they tell little.
  decomposition <- eigen(state$curvature, symmetric = TRUE)
  values <- pmax(decomposition$values, 0.1)
  values <- values * (n / state$n)^pmin(log1p(values) / log(30), 1)
  decomposition$vectors %*% (values * t(decomposition$vectors))
}

# The BFGS update, damped so that it stays positive definite.
update_curvature <- function(curvature, step, change) {
  predicted <- drop(curvature %*% step)
  bend <- sum(step * predicted)
  if (!isTRUE(bend > 0)) return(curvature)
  if (sum(step * change) < 0.2 * bend) {
    share <- 0.8 * bend / (bend - sum(step * change))
    change <- share * change + (1 - share) * predicted
  }
  curvature - tcrossprod(predicted) / bend + tcrossprod(change) / sum(step * change)
}

# What a Newton step in the coordinates that no bound holds would gain.
expected_gain <- function(curvature, gradient, point, space) {
  open <- !(point <= space$lower + 1e-9 & gradient > 0 | point >= space$upper - 1e-9 & gradient < 0)
  if (!any(open)) return(0)
  inner <- curvature[open, open, drop = FALSE]
  diag(inner) <- diag(inner) + 1e-12 * max(inner)
  sum(gradient[open] * solve(inner, gradient[open], tol = 0)) / 2
}
