# The likelihood of a source's rows, which is all that the search sees of them:
#   evaluate(model)               the negative log likelihood as `value`, with the `sums`, `quadratic`, `beta` and
#                                 `beta_root`; or NULL if a covariance does not factorise
#   gradient(model, evaluation)   its gradient in all `values`, on their link scales, and in the `inducing` inputs
#   refresh(model)                brings up to date any sites that evaluate() leaves alone, and returns how far they
#                                 were from that, in units of log likelihood
#   settle(model)                 evaluate(), at sites that are up to date
#   left_out_error(model, evaluation)   the typical leave-one-out error
#   close()                       gives memory back
#
# Sites are brought to within `tol` of log likelihood of their fixed point, or never moved if it is NULL. `earlier`
# holds the sums of rows that the source no longer has.
new_likelihood <- function(source, observation, reml, control, tol, each_time = TRUE, earlier = NULL) {
  if (has_constant_noise(observation)) source <- with_one_pass(source)
  evaluate <- function(model, step = NULL) {
    total <- source$sums(model, step)
    sums <- if (is.null(earlier)) total$gaussian else add_shares(earlier, total$gaussian)
    with_correction(evaluate_sums(sums, model, reml, control), total$correction)
  }
  gradient <- function(model, evaluation) {
    from_rows <- if (!is.null(evaluation)) source$gradient(model, evaluation$sums, reml)
    whole <- complete_gradient(from_rows, model, evaluation$sums, reml, control)
    observed <- if (has_constant_noise(observation)) whole$sigma else whole$rows
    if (!is.null(whole)) list(values = c(whole$kernel, observed), inducing = whole$inducing)
  }
  left_out_error <- function(model, evaluation) {
    total <- source$left_out(model, evaluation$sums)
    error_of_loss(observation, total$loss / total$count)
  }
  fixed <- list(
    evaluate = evaluate, gradient = gradient, settle = evaluate, refresh = function(model) 0,
    left_out_error = left_out_error, close = source$close
  )
  if (!has_sites(observation) || is.null(tol)) return(fixed)
  one_sweep <- function(model, step) {
    evaluation <- evaluate(model, step)
    compared <- if (!is.null(evaluation)) source$cavities(model, evaluation$sums, reml)
    if (!is.null(compared)) with_correction(c(evaluation, compared["distances"]), compared$correction)
  }
  swept_likelihood(fixed, restarting_sweeper(one_sweep, source$restart, tol), tol, each_time)
}

# Where every term is carried and the noise is constant, the parameters only scale the sums, and the gradient follows
# from those. So one pass over the rows serves for all.
with_one_pass <- function(source) {
  force(source)
  unit <- NULL
  sums <- function(model, step) {
    if (!is_additive(model$method)) return(source$sums(model, step))
    if (!identical(model$forms, unit$forms)) {
      unit <<- list(forms = model$forms, total = source$sums(replace(model, "sigma", 1), step))
    }
    replace(unit$total, "gaussian", list(scaled_sums(unit$total$gaussian, model$sigma)))
  }
  gradient <- function(model, ...) {
    if (is_additive(model$method)) list(kernel = 0 * model$theta, sigma = 0) else source$gradient(model, ...)
  }
  replace(source, c("sums", "gradient"), list(sums, gradient))
}

# An evaluation whose value has this `correction` of its sites in place of any that it had.
with_correction <- function(evaluation, correction) {
  if (is.null(evaluation)) return(NULL)
  evaluation$gaussian_value <- evaluation$gaussian_value %||% evaluation$value
  evaluation$value <- evaluation$gaussian_value + correction
  if (is.finite(evaluation$value)) evaluation
}

# The evaluation with its value as a restricted likelihood, or not. Both follow from the sums.
convert_reml <- function(evaluation, model, from, to, control) {
  if (from == to) return(evaluation)
  value <- function(reml) evaluate_sums(evaluation$sums, model, reml, control)$value
  replace(evaluation, "value", evaluation$value + value(to) - value(from))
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
    # Add the remaining error as a penalty, so that unsettled sites never look best.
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
    left_out_error = fixed$left_out_error,
    close = function() {
      latest <<- NULL
      fixed$close()
    }
  )
}
