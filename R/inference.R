# The likelihood of some rows, which is all that the search sees of them:
#   evaluate(model)               the negative log likelihood as `value`, with the `sums`, `quadratic`, `beta` and
#                                 `beta_root`; or NULL if a covariance does not factorise
#   gradient(model, evaluation)   its gradient in all `values`, on their link scales, and in the `inducing` inputs
#   refresh(model)                brings up to date any sites that evaluate() leaves alone, and returns how far they
#                                 were from that, in units of log likelihood
#   settle(model)                 evaluate(), at sites that are up to date
#   close()                       gives memory back
# and for rows in this process
#   rows()                        the rows with their present sites
#   error(model, evaluation)      the typical leave-one-out error
#   noise_information(model)      about what the rows tell of a noise model's coefficients
#
# Sites are brought to within `tol` of log likelihood of their fixed point, or never moved if it is NULL. `state` lets
# several likelihoods of the same rows share their sites.
observed_source <- function(observation, rows, arrangement, reml, control, cache = spare_cache(control), tol = NULL,
                            state = list2env(list(rows = rows), parent = emptyenv())) {
  source <- weighted_source(observation, state, arrangement, control, cache)
  likelihood <- weighted_likelihood(source, observation, reml, control, tol, sweeps_each_time(state$rows, arrangement))
  c(likelihood, list(
    rows = function() state$rows,
    error = function(model, evaluation) {
      cavity <- source$cavities(model, evaluation$sums)
      left_out_error(observation, state$rows, model$observed, cavity, is_counted_row(arrangement), control)
    },
    noise_information = function(model) {
      sums <- likelihood$evaluate(model)$sums
      noise_information(observation, state$rows, model$observed, source$cavities(model, sums)$variance)
    }
  ))
}

# A source (R/engine-source.R) whose weights follow the model. Its gradient's `rows` are gathered into the derivatives in
# the model's `observed` values. For a family it also has
#   compare(model, sums, reml)   takes new cavities, and gives the distances of compare_sites()
#   move(step)                   moves the sites toward those that the last comparison wanted
#   correction(model)            what the sites add to the value
# All these results add over any split of the rows. `state` is an environment that holds the `rows`.
weighted_source <- function(observation, state, arrangement, control, cache = spare_cache(control)) {
  # The blur of a cell is a share of each row's noise. A site's variance is not noise, so it gets none.
  if (has_sites(observation)) arrangement$blur <- NULL
  source <- local_source(state$rows, arrangement, control, cache)
  counted <- is_counted_row(arrangement)
  weights_at <- remember_last(keys = 2L, function(version, values, model) {
    source$set_rows(pseudo_rows(observation, state$rows, model))
  })
  follow <- function(model) if (!has_constant_noise(observation)) weights_at(state$moves, model$observed, model)
  # Neighbours that do not count need no moments.
  counted_y <- if (has_sites(observation)) replace(state$rows$y, !counted, NA)
  tilted_at <- remember_last(keys = 2L, function(version, values, known = NULL) {
    known %||% tilted_rows(observation, replace(state$rows, "y", list(counted_y)), values, control)
  })
  followed_at <- remember_last(keys = 2L, function(version, values) {
    followed_sites(observation, state$rows, values, gradient = TRUE)
  })
  version <- function() list(state$moves, state$comparisons)
  correction_at <- remember_last(keys = 2L, function(version, values) {
    sum(site_correction(state$rows, followed_at(version, values), tilted_at(state$comparisons, values))[counted])
  })
  cavities <- function(model, sums) {
    follow(model)
    source$cavities(model, sums)
  }
  list(
    sums = function(model) {
      follow(model)
      source$sums(model)
    },
    gradient = function(model, sums, reml) {
      follow(model)
      values <- model$observed
      share <- source$gradient(model, sums, reml, needs_row_gradient(observation))
      if (is.null(share) || has_constant_noise(observation) || !length(values)) return(share)
      by_row <- if (has_sites(observation)) {
        tilted <- tilted_at(state$comparisons, values)
        site_gradient(state$rows, followed_at(version(), values), tilted, share$rows, counted)
      } else {
        cbind(2 * share$rows)
      }
      replace(share, "rows", list(observed_gradient(observation, by_row, state$rows$z)))
    },
    compare = function(model, sums, reml) {
      found <- compare_sites(observation, state$rows, model$observed, cavities(model, sums), reml, control)
      if (all(is.finite(found$distances))) {
        list2env(c(found[c("rows", "wanted")], list(comparisons = sum(state$comparisons, 1))), state)
        tilted_at(state$comparisons, model$observed, found$tilted)
      }
      found$distances
    },
    move = function(step) {
      if (is.null(state$wanted)) return(invisible())
      rows <- move_sites(state$rows, state$wanted, step)
      list2env(list(rows = rows, wanted = NULL, moves = sum(state$moves, 1)), state)
    },
    cavities = cavities,
    correction = function(model) correction_at(version(), model$observed),
    close = source$close
  )
}

# In a sample of blocks, some rows are there only as neighbours.
is_counted_row <- function(arrangement) {
  if (is.null(arrangement$counted)) TRUE else by_original_row(arrangement$counted, arrangement)
}

# `f`, which is called again only when one of its first `keys` arguments changes.
remember_last <- function(f, keys) {
  key <- value <- NULL
  function(...) {
    now <- list(...)[seq_len(keys)]
    if (!identical(now, key)) {
      value <<- f(...)
      key <<- now
    }
    value
  }
}

# The root mean square of the weighted residuals; under a family, the inverse of the typical density.
left_out_error <- function(observation, rows, values, cavity, counted, control) {
  if (has_sites(observation)) {
    log_mass <- tilted_rows(observation, with_cavity(observation, rows, cavity), values, control)$log_mass
    return(exp(-mean(log_mass[counted])))
  }
  squares <- (response_of(rows) - cavity$mean)^2 * (rows$given_weights %||% rows$weights %||% 1)
  sqrt(mean(squares[counted], na.rm = TRUE))
}

needs_row_gradient <- function(observation) {
  if (!has_sites(observation)) return(!is.null(observation$noise))
  !is.null(family_record(observation$family)$working_variance)
}

# The gradient in the observed values, from each row's in the family's parameters and then in the log of its sigma.
observed_gradient <- function(observation, by_row, z) {
  unname(c(colSums(by_row), if (!is.null(z)) core_inner(z, by_row[, ncol(by_row)]) * observation$noise$unit))
}

# The likelihood of a weighted_source(), here or elsewhere.
weighted_likelihood <- function(source, observation, reml, control, tol, each_time = TRUE) {
  evaluate <- function(model) corrected(evaluate_model(source, model, reml, control), source, observation, model)
  fixed <- list(
    evaluate = evaluate, settle = evaluate, refresh = function(model) 0, close = source$close,
    gradient = function(model, evaluation) {
      found <- if (!is.null(evaluation)) evaluate_gradient(source, model, evaluation, reml, control)
      observed <- if (has_constant_noise(observation)) found$sigma else found$rows
      if (!is.null(found)) list(values = c(found$kernel, observed), inducing = found$inducing)
    }
  )
  if (!has_sites(observation) || is.null(tol)) return(fixed)
  sweep <- site_sweeper(source, reml, control, tol)
  swept_likelihood(fixed, function(model, ...) corrected(sweep(model, ...), source, observation, model), tol, each_time)
}

# A Gaussian evaluation, with what any sites add to it.
corrected <- function(evaluation, source, observation, model) {
  if (is.null(evaluation) || !has_sites(observation)) return(evaluation)
  evaluation$value <- evaluation$value + source$correction(model)
  if (is.finite(evaluation$value)) evaluation
}

# A likelihood at `fixed` sites, with sweeps that move them. It is stationary in the sites at their fixed point, so its
# gradient at fixed sites is the whole gradient.
swept_likelihood <- function(fixed, sweep, tol, each_time) {
  # The sites belong to the `latest` evaluation.
  latest <- NULL
  keep <- function(model, evaluation) {
    latest <<- if (!is.null(evaluation)) list(model = model, evaluation = evaluation)
    evaluation
  }
  evaluate <- function(model) {
    if (identical(model, latest$model)) return(latest$evaluation)
    if (!each_time) return(keep(model, fixed$evaluate(model)))
    evaluation <- sweep(model, site_settings$share_left, site_settings$sweeps, TRUE)
    # What the sites have yet to settle counts against the value, so that an unsettled one never looks best.
    if (!is.null(evaluation)) evaluation$value <- evaluation$value + evaluation$error
    keep(model, evaluation)
  }
  settle <- function(model) {
    is_settled <- !each_time && identical(model, latest$model) && isTRUE(latest$evaluation$error <= tol)
    if (is_settled) return(replace(latest$evaluation, "distance", 0))
    keep(model, sweep(model, 0, site_settings$refresh_sweeps, each_time))
  }
  list(
    evaluate = evaluate, settle = settle, gradient = function(model, evaluation) fixed$gradient(model, evaluate(model)),
    refresh = function(model) if (each_time) 0 else settle(model)$distance %||% 0,
    close = function() {
      latest <<- NULL
      fixed$close()
    }
  )
}
