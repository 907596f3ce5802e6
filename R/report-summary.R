#' Summarise a fit
#'
#' `print()` shows the method and the estimates. `summary()` adds tests of the coefficients, how much each input
#' matters, how well the inducing points cover the data, and how the optimiser ended. Neither computes fitted values,
#' so both are quick at any size.
#'
#' @details
#' The tests are z tests of \eqn{\beta}. The process can absorb any smooth effect of its own inputs, so a basis column
#' that is also a kernel input has a wide standard error.
#'
#' A *length scale* is the distance, in the input's own units, over which the function changes much. It does not say
#' how large that change is. *Importance* does: it is the share of the prediction's variance that an input takes part
#' in, as from [sgp_importance()] on a smaller sample. Of many inputs, only the most important are listed.
#'
#' The *size* of a term is the standard deviation of its fitted values over a sample of the rows, on the scale of the
#' link. Its standard error is that of a typical value of the centred term. A term that is no larger than its standard
#' error is not clearly there; to test one, compare two fits with [anova()][anova.sgp_fit].
#'
#' A rotated kernel shows the direction of its longest length scale, in degrees from its first input towards its second.
#' For a warped input the length scale is an average over its range, and `plot(fit, "warp")` shows the warp.
#'
#' The *unexplained* share is the part of the prior variance that the inducing points cannot represent. Under `"fic"`,
#' `"sr"`, `"pp"` and `"vfe"` a note says when it is enough to cost accuracy; under `"vecchia"` the neighbours model it.
#' A small share does not prove that there are enough points, since too few can make the fit choose long length scales
#' and more noise. Refit with more, and compare with [sgp_score()].
#'
#' @param object An `sgp_fit`.
#' @param x An `sgp_fit`, or its summary.
#' @param digits Whole number of significant digits.
#' @param signif.stars Logical: whether to mark small p-values with stars.
#' @param ... Passed to [printCoefmat()] when a summary is printed, and otherwise not used.
#' @return `summary()` returns a list of class `summary.sgp_fit`, which includes:
#'
#' | Element | Holds |
#' |---|---|
#' | `coefficients`, `aliased` | the table of \eqn{\beta}, which `coef()` extracts, and the columns left out of it |
#' | `kernels` | for each: `name`, `nu`, `parameters`, `lengthscales`, and any `rotation`, `warps` or `correlations` |
#' | `groups` | for each group term, the covariance of its coefficients, as from [VarCorr()][sgp_groups] |
#' | `term_sizes` | for a formula with `s()`, a data frame of each `term`, its `size` and `std.error` |
#' | `importance` | as from [sgp_importance()]; `NULL` for one input, or for a fit that holds no rows |
#' | `family_parameters`, `noise` | the parameters of a family, and the `coefficients` of a formula for `sigma` |
#' | `sigma`, `logLik`, `nobs` | as the functions of those names |
#' | `unexplained` | the unexplained share, or `NULL` without inducing points |
#' | `jitter`, `nugget` | what was added to the diagonals of \eqn{K_{uu}} and \eqn{K_{ff}}, relative to them |
#' | `convergence` | how the optimiser ended |
#' | `notes`, `hints` | advice, as character vectors. `print()` shows the hints too. |
#' | `components` | for a hurdle or multinomial fit, such a summary of each component in place of most of these |
#'
#' The `print()` methods return `x` invisibly.
#' @seealso [sgp_parameters()], [plot.sgp_fit()]
#' @examples
#' fit <- sgp_fit(log(Volume) ~ Girth, trees, basis = ~ log(Height))
#' fit
#' summary(fit)
#' coef(summary(fit))
#' @export
summary.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "summary()")
  fit <- read_model(object, "object")
  if (is_joint(fit)) return(structure(describe_joint_fit(fit, summary.sgp_fit), class = "summary.sgp_fit"))
  about <- describe_fit(fit)
  if (length(importance_inputs(fit$design)) > 1L && !is.null(fit$data)) {
    importance <- input_importance(fit)
    about$importance <- importance_table(importance)
    about$kernels <- lapply(about$kernels, with_importance, importance, fit$design)
  }
  about$term_sizes <- term_sizes(fit)
  structure(about, class = "summary.sgp_fit")
}

# All of a summary that takes no prediction.
describe_fit <- function(fit) {
  model <- fit$model
  is_searched <- !fit$convergence$status %in% c("fixed", "not started")
  kernels <- describe_leaves(model, fit$parameters, fit$design, fit$spread)
  list(
    call = fit$call, method = fit$method, automatic = fit$spec$method == "auto", reml = fit$reml,
    prior = if (is_searched) fit$spec$prior, averaged = if (length(fit$draws) > 1L) length(fit$draws) else 0L,
    nobs = nobs(fit), rows = max(NROW(fit$y), fit$nobs + sum(fit$shards$copies)),
    shards = fit$shards, updates = fit$updates,
    held = if (!is.null(fit$cells)) c(fit$held, count = nrow(fit$cells$x)),
    missing = stats::naprint(fit$na.action), missing_inputs = isTRUE(fit$design$dropped_for_inputs),
    inducing = list(
      m = inducing_count(model), select = fit$inducing[["select"]], optimize = isTRUE(fit$inducing$optimize)
    ),
    neighbors = fit$neighbors, exact_mean = has_exact_mean(fit),
    coefficients = coefficient_table(fit), aliased = is.na(fit$coefficients),
    kernel = paste(setdiff(names(model$layout$summands), formula_labels(fit$design)), collapse = " + "),
    extensions = fit$extensions, groups = describe_group_terms(fit),
    kernels = lapply(kernels, function(leaf) {
      leaf$from_formula <- leaf$from_formula || leaf$label %in% formula_labels(fit$design)
      replace(leaf, "nu_chosen", isTRUE(leaf$nu_chosen) && fit$convergence$status != "not started")
    }),
    family = fit_family(fit), family_parameters = parameter_values(fit, fit$parameters$block == "family"),
    family_details = fit_record(fit)$details(model$observed), noise = describe_noise_model(fit),
    scale = describe_scale(fit), scales_weights = !is.null(fit$observation$weight_unit),
    sigma = fit$sigma, sigma_fixed = all(fit$parameters$fixed[fit$parameters$role == "sigma"]),
    weighted = fit$weighted, logLik = logLik(fit), unexplained = fit$inducing$unexplained,
    jitter = if (inducing_count(model) > 0L) model$jitter else 0, nugget = model$nugget,
    convergence = fit$convergence, notes = fit_notes(fit), hints = c(noise_group_words(fit), basis_hint(fit))
  )
}

# What belongs to the whole of a joint fit, and its `components` as `describe_one()` gives them.
describe_joint_fit <- function(fit, describe_one) {
  components <- Map(function(component, name) {
    title <- paste0("Component ", quote_text(name), ": ", component$design$response)
    if (isTRUE(component$design$drops_rows)) title <- paste0(title, ", above zero")
    replace(describe_one(component), c("title", "call"), list(paste("--", title, "--"), NULL))
  }, fit_components(fit), names(fit$components))
  list(
    call = fit$call, family = fit_family(fit), method = fit$method, reml = fit$reml, nobs = nobs(fit),
    logLik = logLik(fit), coefficients = coefficient_table(fit), aliased = is.na(coef(fit)), components = components
  )
}

parameter_values <- function(fit, which) {
  table <- fit$parameters
  data.frame(parameter = table$name, estimate = stated_values(fit), fixed = table$fixed, unit = "")[which, ]
}

# NULL for constant noise. The coefficients of format 2's "varying" mean nothing one by one, and are left out.
describe_noise_model <- function(fit) {
  noise <- fit$observation$noise
  if (is.null(noise)) return(NULL)
  list(coefficients = if (is.null(noise$waves)) parameter_values(fit, fit$parameters$name %in% noise$names))
}

# The `range` of any local scale over most rows and its `gain` in log score, and whether one was `asked` for.
describe_scale <- function(fit) {
  range <- if (!is.null(fit$scale)) exp(stats::quantile(fit$scale$left_out, c(0.025, 0.975), names = FALSE) / 2)
  list(range = range, gain = fit$scale$gain, asked = is.character(fit$spec$sigma) && is.null(fit$observation$noise))
}

# Each length scale gets the importance of the most important variable that its input is computed from.
with_importance <- function(leaf, importance, design) {
  inputs <- importance_inputs(design)
  parts <- input_parts(design)
  terms <- design$columns$term[match(leaf$lengthscales$input, design$columns$input)]
  leaf$lengthscales$importance <- unlist(Map(function(name, part) {
    if (name %in% names(inputs)) return(importance[[name]])
    max(importance[vapply(inputs, function(input) any(input$variables %in% part$needs), NA)], 0)
  }, leaf$lengthscales$input, parts[match(terms, vapply(parts, `[[`, "", "label"))]), use.names = FALSE)
  leaf
}

coefficient_table <- function(fit) {
  estimate <- coef(fit, complete = FALSE)
  error <- sqrt(diag(vcov(fit, complete = FALSE)))
  z <- estimate / error
  cbind(Estimate = estimate, `Std. Error` = error, `z value` = z, `Pr(>|z|)` = 2 * stats::pnorm(-abs(z)))
}

# What a summary says when the numbers alone would mislead.

fit_notes <- function(fit) {
  unexplained <- (fit$inducing$unexplained %||% 0) * prior_variance(fit$model, fit$spread)
  noise <- typical_noise(fit)
  as.character(c(noise_note(fit, unexplained, noise), coverage_note(fit, unexplained, noise)))
}

# The mean noise variance of a row; NA under a link, or for a weighted fit that no longer holds its weights.
typical_noise <- function(fit) {
  if (has_link(fit) || fit$weighted && !length(fit$weights)) NA_real_ else fit$sigma^2 * mean(1 / (fit$weights %||% 1))
}

noise_note <- function(fit, unexplained, noise) {
  at_floor <- isTRUE(fit$convergence$sigma_at_floor)
  is_fic <- inflates_noise(effective_method(fit$method, fit$neighbors))
  estimated <- any(fit$parameters$role == "sigma" & !fit$parameters$fixed)
  if (is_fic && estimated && (at_floor || isTRUE(noise < unexplained / 10))) {
    paste(
      if (at_floor) "sigma is at its floor," else "sigma is small beside the unexplained variance,",
      "and is no estimate of the noise: under FIC, the variance that the inducing points leave unexplained can stand",
      "in for noise. Prediction intervals include both, and still hold. To estimate the noise, use",
      if (is.null(fit$shards)) "method = \"vecchia\" with neighbours, or \"exact\"." else "method = \"vfe\"."
    )
  } else if (at_floor) {
    "sigma is at its floor: the kernel accounts for all the variation, and the fit treats the data as free of noise."
  }
}

coverage_note <- function(fit, unexplained, noise) {
  share <- fit$inducing$unexplained %||% 0
  matters <- if (is.na(noise)) share > 0.05 else share > 1e-3 && unexplained > noise / 4
  if (is_low_rank(fit$method) && matters) {
    paste0(
      "The inducing points miss enough of the function to cost accuracy. Raise `inducing`",
      ", or use method = \"", if (is.null(fit$shards)) "vecchia" else "auto", "\"."
    )
  }
}
