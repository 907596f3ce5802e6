#' Restart a fit from its best parameters
#'
#' When [sgp_fit()] is interrupted or fails during its search, the best parameters so far are kept until the next search
#' starts. They are also the `restart` element of the error or interrupt that [tryCatch()] catches. A fit from these
#' arguments skips the search on subsets, and goes on from where the other stopped.
#'
#' @param fit An `sgp_fit`, to go on after `max_iter` or to estimate again after [sgp_update()]; or `NULL` for the fit
#'   that last stopped early.
#' @return A list of arguments for [sgp_fit()], which can be saved with [saveRDS()]: `method`; `kernel` and `sigma`,
#'   with an [sgp_estimate()] start for each estimated parameter and with the smoothness fixed; and `inducing`, with the
#'   points if they had been chosen. Give the formula, the data and the other arguments as before. `kernel` also holds
#'   the starts for the formula's `s()` terms and groups. For a hurdle or multinomial fit, `kernel`, `method` and
#'   `inducing` are lists with an element for each component.
#' @examples
#' rough <- suppressWarnings(sgp_fit(dist ~ speed, cars, control = sgp_control(max_iter = 1)))
#' best <- sgp_restart(rough)
#' best$kernel
#' fit <- do.call(sgp_fit, c(list(dist ~ speed, cars), best))
#' c(logLik(rough), logLik(fit))
#' @export
sgp_restart <- function(fit = NULL) {
  if (is.null(fit)) {
    return(last_stop$restart %||% sgp_abort(
      "`fit` is missing, and the last fit of this session did not stop during its search. ",
      "To go on from a finished fit, pass it as `fit`."
    ))
  }
  fit <- read_model(fit)
  if (!is_joint(fit)) return(component_restart(fit))
  joint_restart(fit$spec, names(fit$components), lapply(fit_components(fit), component_restart))
}

# From the `restarts` of those of the `components` that have one.
joint_restart <- function(spec, components, restarts) {
  arguments <- lapply(stats::setNames(nm = component_arguments), function(argument) {
    lapply(stats::setNames(nm = components), function(name) {
      (restarts[[name]] %||% component_spec(spec, name))[[argument]]
    })
  })
  given <- lapply(restarts, function(restart) restart$family[["given"]])
  c(arguments, list(family = family_object(family_record(spec$family)$with_given(given))))
}

component_restart <- function(fit) {
  inducing <- if (uses_subset(fit$method)) {
    sgp_inducing(rows = fit$rows[fit$inducing$rows] %||% check_has_rows(fit, "Restarting \"sd\""))
  } else {
    sgp_inducing(if (!is_exact(fit$method)) inducing_count(fit$model), optimize = fit$inducing$optimize)
  }
  spec <- replace(fit$spec, c("method", "inducing"), list(fit$method, inducing))
  if (is_additive(fit$method)) spec[c("method", "inducing")] <- list(fit$spec$method, sgp_inducing())
  if (!is.null(fit$held)) spec$method <- fit$spec$method
  # A given kernel gets a local scale only by asking for one.
  if (!is.null(fit$scale)) spec$sigma <- "varying"
  restart_arguments(spec, fit$kernel, stated_model(fit$observation$noise, fit$model), fit$parameters, fit$design)
}

last_stop <- new.env(parent = emptyenv())

# The value of `search(problem)`, with a progress bar, and such that stopping early loses nothing.
with_monitor <- function(problem, spec, design, search) {
  last_stop$restart <- NULL
  spec$method <- problem$restart_method %||% spec$method
  best <- NULL
  evaluations <- 0L
  bar <- if (problem$control$progress %||% interactive()) {
    cli::cli_progress_bar(format = "{cli::pb_spin} Fitting {cli::pb_status} | {cli::pb_elapsed}")
  }
  problem$report <- function(problem, stage, candidate) {
    evaluations <<- evaluations + 1L
    # Values compare only on the same rows.
    if (is.finite(candidate$value) && !isTRUE(best$n == stage$n && best$value <= candidate$value)) {
      best <<- list(n = stage$n, value = candidate$value, model = candidate$model, problem = problem)
    }
    if (!is.null(bar)) cli::cli_progress_update(id = bar, status = paste(format_count(stage$n), "rows"))
  }
  with_restart <- function(condition) {
    if (is.null(best) || !has_search(problem)) return(NULL)
    model <- stated_model(problem$observation$noise, best$model)
    restart <- restart_arguments(spec, best$problem$kernel, model, best$problem$parameters, design)
    last_stop$restart <- (spec$joined_restart %||% identity)(restart)
    replace(condition, "restart", list(last_stop$restart))
  }
  hint <- "sgp_restart() has the best parameters so far."
  result <- withCallingHandlers(search(problem),
    error = function(e) {
      e <- with_restart(e)
      if (inherits(e, "sgp_error")) e$message <- paste0(e$message, "\n", hint)
      if (!is.null(e)) stop(e)
    },
    interrupt = function(interrupt) {
      interrupt <- with_restart(interrupt)
      if (!is.null(interrupt)) {
        signalCondition(interrupt)
        message(hint)
      }
    }
  )
  result$convergence$evaluations <- evaluations
  result
}

restart_arguments <- function(spec, kernel, model, parameters, design) {
  inducing <- spec$inducing
  if (inducing_count(model) > 0L) inducing <- chosen_inducing(model$inducing, design, inducing$optimize)
  started <- function(given, name) {
    if (is_estimated(given)) sgp_estimate(model$observed[[name]], given$lower, given$upper) else given
  }
  sigma <- spec$sigma
  if (has_sigma(spec$family)) {
    sigma <- if (is_noise_model(sigma)) structure(sigma, start = model$observed) else started(sigma, "sigma")
  }
  family <- spec$family
  for (name in setdiff(family_record(family)$parameter_names, "sigma")) {
    family$given[[name]] <- started(family$given[[name]], name)
  }
  kernel <- kernel_with_starts(kernel, model, parameters)
  c(
    list(method = spec$method, kernel = kernel, sigma = sigma, inducing = inducing),
    if (!is_gaussian(family)) list(family = family_object(family))
  )
}

chosen_inducing <- function(points, design, optimize) {
  inducing <- sgp_inducing(nrow(points), optimize = optimize)
  inducing$chosen <- list(points = points, inputs = input_meaning(design))
  inducing
}

# Chosen points are in the design's coordinates, after any transformation and with levels as codes.
input_meaning <- function(design) list(names = design$columns$name, levels = design$levels)

# plan_inducing(), or the points that a restart brings.
plan_points <- function(inducing, method, train) {
  plan <- plan_inducing(inducing, method, train)
  chosen <- inducing$chosen
  if (is.null(chosen) || is_exact(method)) return(plan)
  if (!identical(chosen$inputs, input_meaning(train$design))) {
    sgp_abort(
      "`inducing` holds an earlier fit's points, which are for other inputs (", enumerate(chosen$inputs$names),
      ") or levels than this fit has. Give it as a count."
    )
  }
  replace(plan, c("m", "select", "points"), list(nrow(chosen$points), NULL, chosen$points))
}
