# Moving the inducing points with the other parameters. That is thousands of coordinates, so L-BFGS-B does it.

optimize_inducing <- function(problem, state, source, n, tolerance) {
  space <- search_coordinates(problem$table, state$model, state$value, n)
  reach <- pmin(input_lengthscales(state$model, problem$spread), 10 * problem$spread)
  origin <- state$model$inducing
  moving <- which(!problem$categorical[col(origin)])
  unit <- reach[col(origin)[moving]]
  own <- seq_along(space$free)
  moves <- length(own) + seq_along(moving)

  best <- state
  latest <- NULL
  history <- numeric()
  evaluate <- function(point) {
    if (identical(point, latest$point)) return(latest)
    model <- with_values(state$model, space$decode(point[own]))
    model$inducing[moving] <- origin[moving] + point[moves] * unit
    model$moves_inducing <- TRUE
    evaluation <- problem$evaluate(source, model)
    whole <- if (!is.null(evaluation)) problem$gradient(source, model, evaluation)
    gradient <- c(space$gradient(whole$values, model_values(model)), whole$inducing[moving] * unit)
    if (is.null(whole) || !all(is.finite(gradient))) {
      # A failed step looks bad enough for the line search to back off.
      latest <<- list(point = point, value = n, gradient = 0 * point)
    } else {
      latest <<- list(point = point, value = evaluation$value - state$value, gradient = gradient)
      if (evaluation$value < best$value) {
        best[c("model", "value", "evaluation")] <<- list(model, evaluation$value, evaluation)
      }
    }
    history <<- c(history, best$value)
    if (recent_gain(history, 30L) < 10 * tolerance) stop_run("converged")
    latest
  }

  sharpness <- if (length(own)) sqrt(pmax(diag(state$curvature), 1))
  status <- tryCatch(
    {
      result <- stats::optim(c(space$encode(model_values(state$model)), numeric(length(moving))),
        function(point) evaluate(point)$value, function(point) evaluate(point)$gradient,
        method = "L-BFGS-B", lower = c(space$lower, rep(-Inf, length(moving))),
        upper = c(space$upper, rep(Inf, length(moving))),
        control = list(
          maxit = problem$control$max_iter %||% 1000L, lmm = 20L, factr = 10,
          parscale = 1 / c(sharpness, rep(sqrt(n / nrow(origin)), length(moving)))
        )
      )
      if (result$convergence == 1L && recent_gain(history, 30L) > max(1, n / 500)) "limit" else "converged"
    },
    sgp_stop_run = function(condition) condition$status
  )
  best$model$moves_inducing <- FALSE
  best[c("status", "steps")] <- list(status, (state$steps %||% 0L) + length(history))
  best
}

recent_gain <- function(history, window) {
  if (length(history) > window) history[length(history) - window] - min(history) else Inf
}
