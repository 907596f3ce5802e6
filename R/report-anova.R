#' Test terms, or compare fits
#'
#' @description
#' Given one fit, tests each term of its `basis`. Given several, tests each against the one before it by the likelihood
#' ratio,
#' \deqn{2 (\log L_{larger} - \log L_{smaller}),}
#' referred to a chi-squared distribution on the difference in their numbers of parameters.
#'
#' @details
#' Likelihoods that do not compare are refused: those of different methods (unless `"auto"` chose both), of different
#' rows, responses or counts of rows, of a discrete and a continuous family, and restricted likelihoods with different
#' bases. Use [sgp_score()] for such fits.
#'
#' The p-value needs the smaller model to be a special case of the larger, which is not checked. It is conservative when
#' the special case is on a bound, as when an input or a summand of the kernel is dropped. [AIC()] and [BIC()] need
#' no nesting.
#'
#' Two `"vecchia"` fits choose different neighbours, and that alone can part their likelihoods by many units. So both
#' are estimated again on the neighbours of the larger, and the table's `logLik` is then not the fit's own. Under the
#' low-rank methods, give the fits the same `inducing`. With the default kernel, the fits may have kept different
#' extensions, which the heading shows and the test includes; name a kernel to test an input alone.
#'
#' Whether [rows are copies, or weights are survey weights][fit_data], depends on a fit's inputs. Where the fits differ
#' in that, they are estimated again with the rows counted alike. [AIC()] and [BIC()] refuse such fits, and so does
#' `anova()` if they are multinomial.
#'
#' @param object,... Fits from [sgp_fit()].
#' @param test String: `"Chisq"` or `"LRT"`, which are the same test.
#' @return A data frame of class `anova` with a row for each fit: its number of parameters `npar`, `AIC`, `BIC` and
#'   `logLik`, and the test's `Chisq`, `Df` and `Pr(>Chisq)`.
#' @examples
#' small <- sgp_fit(mag ~ depth, quakes[1:200, ], kernel = kernel_se())
#' anova(small, update(small, basis = ~ log(stations)))
#' @importFrom stats anova
#' @export
anova.sgp_fit <- function(object, ..., test = "Chisq") {
  check_choice(test, "test", c("chisq", "lrt"))
  fits <- unname(list(object, ...))
  if (length(fits) == 1L) return(basis_tests(read_model(object, "object")))
  fits <- Map(read_model, fits, paste("Model", seq_along(fits)))
  for (fit in fits) check_has_rows(fit, "anova()")
  for (i in seq_along(fits)[-1L]) check_comparable(fits[[1L]], fits[[i]], i)
  structure(
    likelihood_ratios(comparable_likelihoods(fits)),
    heading = c("Likelihood ratio tests\n", paste0("Model ", seq_along(fits), ": ", vapply(fits, model_line, ""))),
    class = c("anova", "data.frame")
  )
}

# The fits' likelihoods, on the same rows and under the same neighbours.
comparable_likelihoods <- function(fits) {
  likelihoods <- lapply(fits, stats::logLik)
  if (length(unique(lapply(fits, function(fit) sort(names(fit[["components"]]))))) > 1L) return(likelihoods)
  if (is_joint(fits[[1L]])) {
    # What the classes gain from each other is known only for the rows as each fit counted them.
    if (!fit_record(fits[[1L]])$is_product) check_counted_alike(fits)
    components <- lapply(fits, function(fit) fit_components(fit)[names(fits[[1L]]$components)])
    each <- do.call(Map, c(function(...) comparable_likelihoods(list(...)), components))
    return(lapply(seq_along(fits), function(i) joint_loglik(fits[[i]], lapply(each, `[[`, i))))
  }
  # The fit with the most inputs tells the most rows apart, so its cells and copies hold for the others.
  largest <- fits[[order(-vapply(fits, function(fit) length(fit$spread), 0), -vapply(likelihoods, attr, 0, "df"))[1L]]]
  same_rows <- all(vapply(fits, function(fit) fit$method == largest$method && setequal(fit$order, largest$order), NA))
  is_arranged <- uses_subset(largest$method) || same_rows && !isTRUE(largest$neighbors > 0L)
  units <- vapply(fits, function(fit) weight_unit(fit$observation), 0)
  if (is_arranged && all(units == units[1L])) return(likelihoods)
  # Weights that are a survey's for one fit are so for all.
  unit <- c(units[units != 1], 1)[1L]
  Map(function(fit, likelihood) {
    fit$observation$weight_unit <- unit
    replace(likelihood, 1L, loglik_arranged_as(fit, largest))
  }, fits, likelihoods)
}

# Among the `fits` to one response, which may stand beside models of other packages.
check_counted_alike <- function(fits, remedy = NULL) {
  fits <- lapply(Filter(function(fit) inherits(fit, "sgp_fit"), fits), read_model, "object")
  held <- c("y", "weights", "n_data")
  fits <- Filter(function(fit) identical(fit[held], fits[[1L]][held]), fits)
  counted <- lapply(fits, function(fit) {
    observation <- fit_components(fit)[[1L]]$observation
    c(weight_unit(observation), if (isTRUE(observation$has_copies)) fit$nobs)
  })
  if (length(unique(counted)) > 1L) {
    sgp_abort(
      "The fits count the rows differently, so their likelihoods do not compare: by its inputs, one takes equal rows ",
      "as copies, or the weights as survey weights. Drop the copies or divide the weights by the largest, and refit",
      remedy, "."
    )
  }
}

#' @importFrom stats AIC
#' @export
AIC.sgp_fit <- function(object, ..., k = 2) {
  check_counted_alike(list(object, ...), "; or use anova()")
  NextMethod()
}

#' @importFrom stats BIC
#' @export
BIC.sgp_fit <- function(object, ...) {
  check_counted_alike(list(object, ...), "; or use anova()")
  NextMethod()
}

check_comparable <- function(first, other, position) {
  refuse <- function(rule, finding, remedy) {
    sgp_abort("Likelihoods compare only ", rule, ", but fits 1 and ", position, " ", finding, ". ", remedy)
  }
  records <- lapply(list(first, other), fit_record)
  measure <- function(record) c(record$is_discrete, record$has_ties)
  if (any(measure(records[[1L]]) != measure(records[[2L]]))) {
    families <- paste("are", records[[1L]]$label, "and", records[[2L]]$label)
    refuse("between two probabilities or two densities", families, "Compare their RMSE with sgp_score().")
  }
  if (first$method != other$method && !all(c(first$spec$method, other$spec$method) == "auto")) {
    methods <- paste0("use \"", first$method, "\" and \"", other$method, "\"")
    refuse("under one method", methods, "Refit with the same `method`, or use sgp_score().")
  }
  response <- function(fit) {
    # A class goes by its label, as its number depends on the order of the levels.
    y <- fit_record(fit)$classes[fit$y] %||% fit$y
    if (uses_subset(fit$method)) lapply(fit_components(fit), function(own) slice(own$y, sort(own$order))) else y
  }
  if (!identical(response(first), response(other))) {
    counts <- format_count(c(first$nobs, other$nobs))
    finding <- if (counts[1L] == counts[2L]) "have different values" else paste("have", counts[1L], "and", counts[2L])
    refuse("on the same rows of one response", finding, "Refit with one response, on the rows that both can use.")
  }
  # Precisions are part of the model, whereas counts and trials are part of the data.
  counts <- function(fit) rep_len(as.double(fit$weights %||% 1), NROW(fit$y))
  if (records[[1L]]$weights_are != "precisions" && !isTRUE(all.equal(counts(first), counts(other)))) {
    refuse("if each row counts as often in all", "have different weights", "Refit with the same `weights`.")
  }
  if (first$reml != other$reml) {
    refuse("if all or none are restricted", "differ in `reml`", "Refit with the same `reml`.")
  }
  if (first$reml && !isTRUE(all.equal(sorted_basis(first), sorted_basis(other), tolerance = 1e-12))) {
    refuse("with one basis under REML", "have different bases", "Refit with reml = FALSE.")
  }
}

# The restricted likelihood changes with the scale of the columns of H, though not with their order.
sorted_basis <- function(fit) {
  fit <- fit_components(fit)[[1L]]
  h <- training_design(fit, "anova()")$h[, fit$basis$kept, drop = FALSE]
  unname(h[, order(colSums(h * seq_len(nrow(h)))), drop = FALSE])
}

likelihood_ratios <- function(likelihoods) {
  loglik <- vapply(likelihoods, as.numeric, 0)
  npar <- vapply(likelihoods, attr, 0, "df")
  added <- c(NA, diff(npar))
  statistic <- ifelse(added == 0, NA, pmax(2 * sign(added) * c(NA, diff(loglik)), 0))
  data.frame(
    npar = npar, AIC = vapply(likelihoods, stats::AIC, 0), BIC = vapply(likelihoods, stats::BIC, 0), logLik = loglik,
    Chisq = statistic, Df = abs(added), `Pr(>Chisq)` = stats::pchisq(statistic, abs(added), lower.tail = FALSE),
    check.names = FALSE
  )
}

model_line <- function(fit) {
  kernels <- vapply(fit_components(fit), function(own) {
    paste0(
      paste(names(own$model$layout$summands), collapse = " + "),
      if (length(own$extensions)) paste0(" (", toString(chartr("_", " ", own$extensions)), ")")
    )
  }, "")
  paste0(
    expression_label(fit$design$formula), ", basis ", expression_label(fit$design$basis),
    if (!is_gaussian(fit_family(fit))) paste(",", fit_record(fit)$label), ", kernel ",
    paste(unique(kernels), collapse = " or ")
  )
}

# The fit's log likelihood on the rows, neighbours and inducing points of another fit to the same data, with its
# parameters estimated again there.
loglik_arranged_as <- function(fit, other) {
  points <- if (uses_neighbors(other$method)) shared_points(fit, other) else fit$model$inducing
  fit[c("order", "neighbors", "arrangement")] <- other[c("order", "neighbors", "arrangement")]
  rows <- pseudo_rows(fit$observation, likelihood_rows(fit, "anova()"), fit$model)
  method <- if (is_additive(other$method)) "vecchia" else other$method
  fit$model <- with_suited_forms(fit$model, method, rows, fit$neighbors, fit$control, function(model) points)
  fit$method <- fit$model$method
  # Cells average their rows' inputs, so they hold only for inputs that the other fit has too.
  has_others <- !all(fit$design$columns$name %in% other$design$columns$name)
  if (has_others || fit$method != other$method) {
    fit["arrangement"] <- list(arrange_rows(fit$model, rows, fit$neighbors, fit$control))
  }
  fit$model$forms <- forms_on_cells(fit$model$forms, cell_inputs(rows$x, fit$arrangement, thread_count(fit$control)))
  problem <- fit_problem(fit)
  stage <- new_stage(fit_likelihood(fit, "anova()", problem$reml), length(fit$order), tolerance = 0.01)
  on.exit(stage$likelihood$close())
  climb <- function(model) {
    best <- list(model = model)
    for (round in seq_len(search_settings$refreshes)) {
      if (stage$likelihood$refresh(best$model) <= stage$tolerance && round > 1L) break
      best <- optimize_candidate(problem, stage, best[intersect(c("model", "curvature"), names(best))])
    }
    best
  }
  # A smaller model left at a poorer optimum would make any added term look significant.
  tops <- lapply(unique(list(fit$model, with_shared_values(fit, other))), climb)
  best <- tops[[which.min(vapply(tops, `[[`, 0, "value"))]]
  settled <- stage$likelihood$settle(best$model) %||% abort_singular()
  -(convert_reml(settled, best$model, problem$reml, fit$reml, fit$control)$value + reml_shift(fit$basis, fit$reml))
}

# The fit's model, with the other fit's estimates of the free parameters that both have.
with_shared_values <- function(fit, other) {
  table <- fit$parameters
  # A lone input's length scale does not have the input in its name.
  key <- function(table) ifelse(table$role == "lengthscale", paste(table$leaf, table$input), table$name)
  theirs <- admissible(model_values(other$model)[match(key(table), key(other$parameters))], table)
  shared <- !is.na(theirs) & !table$fixed
  with_values(fit$model, replace(model_values(fit$model), shared, theirs[shared]))
}

shared_points <- function(fit, other) {
  columns <- match(fit$design$columns$name, other$design$columns$name)
  if (anyNA(columns) || inducing_count(other$model) == 0L) return(if (anyNA(columns)) fit$model$inducing)
  points <- other$model$inducing[, columns, drop = FALSE]
  points[distinct_rows(points), , drop = FALSE]
}
