# What the data leaves open of the parameters, as a set of models of equal weight for predictions to average over:
# draws while an evaluation is cheap, a few points from the curvature above that, and none once it no longer shows.

uncertainty_settings <- list(
  # Each parameter that the data has set adds about 1 / n to the relative variance of a new observation. So little is
  # negligible, or the second where neighbours predict, as they add about as much themselves.
  negligible = c(0.02, 0.05),
  # An evaluation is cheap if it takes no more arithmetic than the exact model on this many rows. Neighbours cost as
  # much as this many inducing points, and a row or level of an additive model as much as this many.
  cheap_rows = 400, block_cost = 150, additive_cost = 50,
  # On up to this many rows, a smoothness that is nearly as probable as the best always counts.
  smoothness_rows = 10000,
  draws = 24L, warm_up = 8L, thinning = 2L, leaps = 3L, acceptance = 0.75, pairs = 4L
)

# A list of models, or NULL.
plausible_models <- function(problem, stage, candidates) {
  best <- candidates[[1L]]
  open <- if (!is.null(best$curvature)) interior(problem$parameters, best$point)
  if (!length(open)) return(NULL)
  # An order that neither the inputs' names nor their order in the formula can change.
  open <- open[order(best$point[open])]
  settings <- uncertainty_settings
  curvature <- best$curvature$matrix[open, open, drop = FALSE]
  learnt <- length(open) - sum(core_inverse(curvature) * problem$prior$precision[open, open])
  n <- min(arranged_count(stage$arrangement, stage$rows) / nrow(stage$rows$x), 1) * problem$n
  shows <- max(learnt, 1) >= settings$negligible[1L + uses_neighbors(best$model$method)] * n ||
    problem$has_few_levels
  if (evaluation_work(problem, best$model, n) <= settings$cheap_rows^3 && (shows || n <= settings$cheap_rows)) {
    return(draw_models(problem, stage, candidates, open))
  }
  close <- Filter(function(one) !is.null(one$point), candidates)
  # A few places, shared among the smoothnesses by their posterior.
  shares <- cumsum(exp(best$value - vapply(close, `[[`, 0, "value")))
  places <- findInterval(stats::ppoints(settings$pairs, 0.5) * max(shares), shares) + 1L
  if (shows) return(curvature_models(problem, stage, close[places], open, curvature))
  if (any(places > 1L) && n <= settings$smoothness_rows) lapply(close[places], `[[`, "model")
}

# The arithmetic of an evaluation on n cells. An additive model with constant noise has no need to pass over them.
evaluation_work <- function(problem, model, n) {
  settings <- uncertainty_settings
  if (is_exact(problem$method)) return(n^3)
  if (!is_additive(model$method)) {
    return(n * max(inducing_count(model), uses_neighbors(problem$method) * settings$block_cost)^2)
  }
  dense <- carried_columns(model$forms, FALSE)
  sparse <- carried_columns(model$forms, TRUE)
  passed <- if (has_constant_noise(problem$observation)) 0 else n
  dense^2 * (dense + sparse) + (sparse + passed) * settings$additive_cost^2
}

seeded_normals <- function(rows, columns, seed) matrix(stats::qnorm(seeded_uniforms(rows * columns, seed, 0L)), rows)

# A pair of opposite normal draws about each of `centers`. Where the objective rises faster than the curvature says, a
# step is shortened.
curvature_models <- function(problem, stage, centers, open, curvature) {
  normals <- seeded_normals(length(open), length(centers), problem$control$seed)
  normals <- cbind(normals, -normals)
  steps <- backsolve(chol(curvature), normals)
  Map(function(center, j) {
    step <- replace(0 * center$point, open, steps[, j])
    moved <- function(share) at_point(problem, center$model, center$point + share * step)
    rise <- evaluate_candidate(problem, stage, moved(1))$value - center$value
    moved(sqrt(min(sum(normals[, j]^2) / (2 * max(rise, 0)), 1)))
  }, c(centers, centers), seq_len(ncol(steps)))
}

# A Markov chain from the best candidate. Each sweep takes a Hamiltonian step whose mass is the curvature, and then
# proposes another scatter of the length scales and another smoothness.
draw_models <- function(problem, stage, candidates, open) {
  settings <- uncertainty_settings
  chain <- new_chain(problem, stage, candidates, open)
  sweeps <- settings$warm_up + settings$draws * settings$thinning
  normals <- seeded_normals(length(open), sweeps, problem$control$seed)
  uniforms <- matrix(seeded_uniforms(6L * sweeps, problem$control$seed, 1L), 6L)
  state <- chain$start
  step <- 1 / length(open)^0.25
  models <- list()
  for (sweep in seq_len(sweeps)) {
    u <- uniforms[, sweep]
    state$gradient <- state$gradient %||% chain$gradient(state)
    leap <- hamiltonian_proposal(chain, state, normals[, sweep], step * (0.5 + u[1L]))
    if (log(u[2L]) < leap$log_ratio) state <- leap
    step <- step * exp((min(exp(leap$log_ratio), 1) - settings$acceptance) / sqrt(sweep))
    state <- metropolis(state, chain$other_scatter(state, u[3L]), u[4L])
    state <- metropolis(state, chain$other_smoothness(state, u[5L]), u[6L])
    if (sweep > settings$warm_up && sweep %% settings$thinning == 0L) models <- c(models, list(state$model))
  }
  models
}

metropolis <- function(state, proposal, uniform) {
  if (isTRUE(log(uniform) < state$value - proposal$value + proposal$log_jacobian)) proposal else state
}

hamiltonian_proposal <- function(chain, state, momentum, step) {
  root <- chain$roots[[state$scatter]]
  energy <- state$value + sum(momentum^2) / 2
  for (leap in seq_len(uncertainty_settings$leaps)) {
    if (is.null(state$gradient)) break
    momentum <- momentum - step / 2 * drop(crossprod(root, state$gradient))
    state <- chain$visit(state, state$point + step * drop(root %*% momentum))
    state$gradient <- chain$gradient(state)
    if (!is.null(state$gradient)) momentum <- momentum - step / 2 * drop(crossprod(root, state$gradient))
  }
  state$log_ratio <- if (is.null(state$gradient)) -Inf else energy - state$value - sum(momentum^2) / 2
  state
}

# A state is a candidate with the positions of its `scatter` and of the `mode` whose smoothness it has. The rows of the
# `roots`, one for each scatter, are zero for the coordinates that stay at a bound.
new_chain <- function(problem, stage, candidates, open) {
  scatters <- prior_settings$scatters
  problems <- lapply(scatters, function(scatter) {
    replace(problem, "prior", list(new_prior(problem$parameters, problem$layout, "weak", scatter)))
  })
  modes <- lapply(candidates, function(one) list(model = one$model, point = free_point(problem, one$model)))
  bounds <- link_bounds(problem$parameters)
  visit <- function(state, point) {
    if (!all(point[open] >= bounds$lower[open] & point[open] <= bounds$upper[open])) return(list(value = Inf))
    model <- at_point(problem, modes[[state$mode]]$model, point)
    c(evaluate_candidate(problems[[state$scatter]], stage, model, point), state[c("scatter", "mode")])
  }

  measured <- measure_curvature(problem, stage, candidates[[1L]], open)
  if (anyNA(measured)) measured <- candidates[[1L]]$curvature$matrix[open, open, drop = FALSE]
  from_data <- data_curvature(measured, problem$prior$precision[open, open])
  roots <- lapply(problems, function(one) {
    root <- matrix(0, length(bounds$lower), length(open))
    root[open, ] <- backsolve(chol(from_data + one$prior$precision[open, open]), diag(length(open)))
    root
  })
  scattered <- problem$prior$deviation_count

  list(
    start = visit(list(scatter = match(prior_settings$usual_scatter, scatters), mode = 1L), modes[[1L]]$point),
    roots = roots, visit = visit,
    gradient = function(state) as.vector(candidate_gradient(problem, stage, state)),
    # Half of the proposals scale the deviations with the scatter, which suits weak data, and half leave them.
    other_scatter = function(state, uniform) {
      to <- state$scatter + if (uniform < 0.5) -1L else 1L
      if (scattered < 0.5 || !to %in% seq_along(scatters)) return(NULL)
      factor <- if (uniform %% 0.5 < 0.25) scatters[to] / scatters[state$scatter] else 1
      point <- state$point + (factor - 1) * problem$prior$deviations(state$point)
      c(visit(replace(state, "scatter", to), point), log_jacobian = scattered * log(factor))
    },
    # The point keeps its offset from the mode.
    other_smoothness = function(state, uniform) {
      if (length(modes) == 1L) return(NULL)
      to <- seq_along(modes)[-state$mode][ceiling(uniform * (length(modes) - 1L))]
      point <- state$point + modes[[to]]$point - modes[[state$mode]]$point
      c(visit(replace(state, "mode", to), point), log_jacobian = 0)
    }
  )
}
