# One run of the optimiser. nlminb() takes trust-region steps, which are bounded and back off from a failure. Its
# Hessian is a quasi-Newton curvature that candidates carry between stages, so cheap runs shorten the costly ones.

# The candidate after a run, with the `status` in which that ended and the gain that the curvature still `expected`. A
# run is "abandoned" once it plainly cannot reach the `target`, and has "stalled" if no step gains as it should.
optimize_candidate <- function(problem, stage, candidate, target = Inf) {
  curvature <- carried_curvature(problem, candidate, stage)
  if (is.null(candidate$evaluation)) candidate <- evaluate_jittered(problem, stage, candidate$model)
  status <- if (all(problem$parameters$fixed)) "fixed" else if (!has_search(problem)) "not started"
  if (!is.finite(candidate$value)) status <- "failed"
  if (!is.null(status)) return(replace(candidate, "status", status))

  run <- new_run(problem, stage, candidate, curvature, target)
  bounds <- link_bounds(problem$parameters)
  limit <- min(iteration_limit(problem), 1e6)
  # nlminb()'s test is relative, so the objective is moved to a size at which that makes it absolute.
  level <- 100 * (stage$n + 100)
  # Under neighbours the run has a test of its own.
  tolerance <- stage$tolerance / if (uses_neighbors(candidate$model$method)) search_settings$remaining[2L] else 1
  run$result(tryCatch(
    {
      result <- stats::nlminb(candidate$point, function(point) run$value(point) - candidate$value + level,
        run$gradient, run$hessian,
        scale = step_scale(problem, candidate$model), lower = bounds$lower, upper = bounds$upper,
        control = list(
          iter.max = limit, eval.max = 3 * limit + 20, rel.tol = min(max(tolerance / level, 1e-15), 0.1),
          sing.tol = 1e-20, x.tol = 1e-9, xf.tol = 1e-7
        )
      )
      if (result$convergence == 0L) "converged" else if (grepl("limit", result$message)) "limit" else "stalled"
    },
    sgp_stop_run = function(condition) condition$status
  ))
}

stop_run <- function(status) stop(structure(list(status = status), class = c("sgp_stop_run", "condition")))

# The objective's functions for nlminb(), which asks for the gradient only at the points that it accepts.
new_run <- function(problem, stage, start, curvature, target) {
  bounds <- link_bounds(problem$parameters)
  settings <- search_settings
  best <- latest <- start
  accepted <- NULL
  steps <- 0L
  expected <- NA_real_

  evaluate <- function(point) {
    if (identical(point, best$point)) return(best)
    if (!identical(point, latest$point)) {
      latest <<- evaluate_candidate(problem, stage, at_point(problem, start$model, point), point)
      if (latest$value < best$value) best <<- latest
    }
    latest
  }
  gradient <- function(point) {
    if (identical(point, accepted$point)) return(accepted$gradient)
    at <- evaluate(point)
    gradient <- as.vector(candidate_gradient(problem, stage, at) %||% stop_run("stalled"))
    if (!is.null(accepted)) {
      curvature <<- update_curvature(curvature, point - accepted$point, gradient - accepted$gradient)
      steps <<- steps + 1L
    }
    accepted <<- list(point = point, gradient = gradient, value = at$value, gain = (accepted$value %||% Inf) - at$value)
    gradient
  }
  hessian <- function(point) {
    expected <<- expected_gain(curvature, gradient(point), point, bounds)
    hope <- settings$optimism * (expected + accepted$gain) + settings$abandon_margin
    if (steps >= settings$least_steps && accepted$value - hope > target) stop_run("abandoned")
    curvature
  }
  # A gradient costs two values, so where they are costly a run ends on a value.
  value <- function(point) {
    at <- evaluate(point)
    is_trial <- uses_neighbors(start$model$method) && !is.null(accepted) && !identical(point, accepted$point)
    if (is_trial && isTRUE(remaining_gain(accepted, at, curvature, expected) < stage$tolerance)) {
      steps <<- steps + 1L
      stop_run("converged")
    }
    at$value
  }
  list(
    value = value, gradient = gradient, hessian = hessian,
    result = function(status) {
      ending <- list(status = status, steps = steps, expected = expected)
      replace(best, c(names(ending), "curvature"), c(ending, list(list(matrix = curvature, n = stage$n))))
    }
  )
}

# What is left to gain after a step `from` one point `to` another, where the curvature `expected` so much in all. A step
# that gains r times its promise leaves (r - 1)^2 / (2 - r) of that on a parabola, which is much along a ridge.
remaining_gain <- function(from, to, curvature, expected) {
  step <- to$point - from$point
  promised <- -sum(step * (from$gradient + drop(core_product(curvature, step)) / 2))
  ratio <- (from$value - to$value) / promised
  if (!isTRUE(ratio > 0)) return(expected)
  limits <- search_settings$remaining
  max(expected - promised, 0) + promised * min(max((ratio - 1)^2 / max(2 - ratio, 0), limits[1L]), limits[2L])
}

# Moving points stop when so many evaluations gain less than so many tolerances. At the limit on their steps they have
# still converged if those gained less than this much a row. Their unit is at most so many spreads of an input.
moving_settings <- list(
  window = 30L, tolerances = 10, gain_per_row = 0.002, longest_unit = 10, max_iter = 1000L, memory = 20L
)

# Moves the inducing points with the other parameters. That is thousands of coordinates, so L-BFGS-B does it.
optimize_inducing <- function(problem, stage, start) {
  settings <- moving_settings
  origin <- start$model$inducing
  moving <- which(!problem$categorical[col(origin)])
  unit <- pmin(input_lengthscales(start$model, problem$spread), settings$longest_unit * problem$spread)
  unit <- unit[col(origin)[moving]]
  own <- seq_along(start$point)
  moves <- length(own) + seq_along(moving)

  best <- start
  latest <- NULL
  history <- numeric()
  recent_gain <- function() c(Inf, history)[max(length(history) - settings$window, 0L) + 1L] - best$value
  evaluate <- function(point) {
    if (identical(point, latest$point)) return(latest)
    model <- at_point(problem, start$model, point[own])
    model$inducing[moving] <- origin[moving] + point[moves] * unit
    model$moves_inducing <- TRUE
    at <- evaluate_candidate(problem, stage, model, point[own])
    gradient <- candidate_gradient(problem, stage, at)
    gradient <- c(gradient, attr(gradient, "inducing")[moving] * unit)
    works <- length(gradient) && all(is.finite(gradient))
    # A failed step looks bad enough for the line search to back off.
    latest <<- list(point = point, value = if (works) at$value - start$value else stage$n)
    latest$gradient <<- if (works) gradient else 0 * point
    if (works && at$value < best$value) best[names(at)] <<- at
    history <<- c(history, best$value)
    if (recent_gain() < settings$tolerances * stage$tolerance) stop_run("converged")
    latest
  }

  bounds <- link_bounds(problem$parameters)
  sharpness <- c(if (length(own)) diag(start$curvature$matrix), rep(stage$n / nrow(origin), length(moving)))
  status <- tryCatch(
    {
      result <- stats::optim(c(start$point, numeric(length(moving))),
        function(point) evaluate(point)$value, function(point) evaluate(point)$gradient,
        method = "L-BFGS-B", lower = c(bounds$lower, rep(-Inf, length(moving))),
        upper = c(bounds$upper, rep(Inf, length(moving))),
        control = list(
          maxit = problem$control$max_iter %||% settings$max_iter, lmm = settings$memory, factr = 10,
          parscale = 1 / sqrt(pmax(sharpness, 1))
        )
      )
      if (result$convergence == 1L && recent_gain() > max(1, settings$gain_per_row * stage$n)) "limit" else "converged"
    },
    sgp_stop_run = function(condition) condition$status
  )
  best$model$moves_inducing <- FALSE
  replace(best, c("status", "steps"), list(status, sum(start$steps, length(history))))
}

# Optimises each candidate in turn, giving up on those that cannot win. Best first.
optimize_each <- function(problem, stage, candidates, target = Inf) {
  for (i in seq_along(candidates)) {
    candidates[[i]] <- optimize_candidate(problem, stage, candidates[[i]], target)
    target <- min(target, candidates[[i]]$value)
  }
  by_value(candidates)
}
