#' Marginal means with emmeans and ggeffects
#'
#' @description
#' `emmeans()`, `emtrends()` and `joint_tests()` of emmeans, and `ggeffects::predict_response()`, work on a fit by any
#' method. Standard errors, contrasts and intervals hold the uncertainty of the Gaussian process as well as that of the
#' coefficients. Tests are z and chi-squared tests, as in `summary()`.
#'
#' As for a mixed model, both packages give the [population]: group terms and areas are left out. Both take `exclude`
#' and `re.form` to say otherwise, and ggeffects also keeps a group that is named in `terms` or `condition`. Under a
#' link, its `bias_correction = TRUE` gives the mean over all groups in place of the typical group's.
#'
#' @details
#' Both packages hold a numeric variable at its mean unless told otherwise. The function need not be linear, so that is
#' not the average over the variable's values: give several with `at`, or use [sgp_average()]. `joint_tests()` takes the
#' mean plus and minus 1, which may lie far outside the data, so give it `at` too.
#'
#' emmeans works as for [glm()]. Its means are on the scale of the link until `type = "response"` transforms them, and
#' `offset = 0` gives rates. ggeffects gives the mean response, as `predict()` does, which under a link differs from the
#' transformed link where that is uncertain. For a fit that holds no rows, give emmeans typical ones as `data`.
#'
#' An ordinal fit takes `mode = "latent"`, `"prob"` or `"mean.class"`, as `polr()` does, and a multinomial fit gives
#' probabilities. Those have the response as one more factor. A hurdle fit gives the log of its mean, which
#' `type = "response"` undoes; for one of its parts, pass an [sgp_component()].
#'
#' Where the noise varies, a prediction interval of emmeans has each row's own `sigma` if the grid runs over one
#' variable. Otherwise there is none until you give emmeans a `sigma`, which `predict(type = "sigma")` computes.
#'
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' fit <- sgp_fit(weight ~ s(Time) + s(Time, by = Diet) + (Time | Chick), ChickWeight)
#' means <- emmeans::emmeans(fit, ~ Diet | Time, at = list(Time = 20))
#' means
#' pairs(means)
#' @name sgp_emmeans
NULL

# nolint start: object_name_linter.

#' @exportS3Method emmeans::recover_data
recover_data.sgp_fit <- function(object, data = NULL, ...) {
  # emmeans hides an error from here, but stops with a string.
  tryCatch(emmeans_data(read_model(object, "object"), data, list(...)), sgp_error = conditionMessage)
}

#' @exportS3Method emmeans::emm_basis
emm_basis.sgp_fit <- function(object, trms, xlev, grid, ..., vcov. = NULL) {
  fit <- read_model(object, "object")
  check_no_vcov(vcov., "vcov.")
  given <- list(...)
  points <- prediction_points(fit, with_fitted_classes(grid, fit$design), emmeans_exclude(fit, given))
  mode <- emmeans_mode(fit, given[["mode"]])
  basis <- if (mode %in% c("link", "latent")) link_basis(fit, points, mode) else response_basis(fit, points, mode)
  c(basis, list(nbasis = matrix(NA), dffun = function(k, dfargs) Inf, dfargs = list()))
}

# nolint end

# The scale of the means, by the names that emmeans has for polr() and multinom(). The default comes first.
emmeans_mode <- function(fit, mode) {
  record <- fit_record(fit)
  modes <- if (is.null(record$classes)) {
    if (is_joint(fit)) "response" else "link"
  } else {
    if (is_nominal(record)) "prob" else c("latent", "prob", "mean.class")
  }
  check_choice(mode %||% modes[1L], "mode", modes)
}

link_basis <- function(fit, points, mode) {
  # emmeans adds the offset itself.
  points$offset <- 0
  moments <- joint_link_moments(fit, points)
  span <- additive_span(fit, points)
  misc <- if (has_link(fit) && mode == "link") {
    emmeans::.std.link.labels(family_object(fit_family(fit)), list())
  } else {
    list()
  }
  noise_varies <- !is.null(fit$observation$noise) || !is.null(fit$scale)
  if (noise_varies) misc$postGridHook <- function(object, ...) with_row_sigmas(object, fit)
  list(
    X = unname(pad_rows(span, points)), bhat = drop(crossprod(span, moments$mean)),
    V = crossprod(span, moments$covariance %*% span), misc = misc
  )
}

# A hurdle's mean goes by its log, so that contrasts are ratios and emmeans can put in another offset.
response_basis <- function(fit, points, mode) {
  moments <- joint_response_moments(fit, points, mode == "prob")
  classes <- if (mode == "prob") fit_record(fit)$classes
  misc <- if (length(classes)) {
    list(ylevs = stats::setNames(list(classes), fit$design$parts[[1L]]$needs[1L]))
  } else {
    list()
  }
  if (mode == "response") {
    moments <- list(
      mean = log(moments$mean) - points$offset, covariance = moments$covariance / tcrossprod(moments$mean)
    )
    misc <- list(tran = "log", inv.lbl = "response")
  } else {
    misc$postGridHook <- function(object, ...) stats::update(object, estName = mode, silent = TRUE)
  }
  rows <- kronecker(diag(max(length(classes), 1L)), pad_rows(diag(nrow(points$x)), points))
  list(X = rows, bhat = moments$mean, V = moments$covariance, misc = misc)
}

emmeans_data <- function(fit, data, given) {
  if (is.null(data)) check_has_rows(fit, "emmeans without `data`")
  rows <- data %||% fit$data
  terms <- grid_terms(fit, rows, emmeans_exclude(fit, given), emmeans_mode(fit, given[["mode"]]))
  # emmeans reads a transformed response from the call.
  response <- response_transformation(fit)
  call <- call("sgp_fit", formula = if (!is.null(response)) new_formula(response, 1, baseenv()))
  constants <- setdiff(all.vars(terms), fit$design$variables)
  recovered <- emmeans::recover_data(call, terms, NULL, data = rows, params = constants)
  if (is.null(data) && fit$weighted) recovered[["(weights)"]] <- fit$weights[match(rownames(recovered), rownames(rows))]
  recovered
}

check_no_vcov <- function(vcov, name) {
  if (!is.null(vcov)) {
    sgp_abort("`", name, "` would vary the coefficients alone, and leave out the uncertainty of the process. Drop it.")
  }
}

# The contrasts of emmeans have an `exclude` of their own, for levels.
emmeans_exclude <- function(fit, given) {
  exclude <- given[["exclude"]]
  levels <- unlist(lapply(fit$design$parts, `[[`, "levels"))
  if (is.numeric(exclude) || length(exclude) && all(exclude %in% setdiff(levels, fit$design$variables))) {
    given$exclude <- NULL
  }
  exclude <- left_out_by_default(fit, given)
  kept_terms(fit_components(fit)[[1L]], exclude)
  exclude
}

# The model as lm() would write it: each variable, the sets of them that interact on the scale of `mode`, and the
# offsets if emmeans is to add them.
grid_terms <- function(fit, rows, exclude, mode) {
  design <- fit$design
  adds_offset <- !mode %in% c("prob", "mean.class")
  offsets <- design$parts[design$roles == "offset" & adds_offset]
  variables <- remaining_variables(design, exclude)
  coded <- coded_variables(design, rows)
  written <- lapply(stats::setNames(nm = variables), function(name) {
    if (name %in% coded) call("factor", as.name(name)) else as.name(name)
  })
  factors <- attr(design$basis_terms, "factors")
  of_basis <- lapply(seq_along(labels(design$basis_terms)), function(j) {
    unlist(lapply(all_variables(design$basis_terms)[factors[, j] > 0L], all.vars))
  })
  summands <- do.call(c, lapply(unname(fit_components(fit)), summand_columns, exclude))
  of_kernel <- lapply(summands, function(columns) {
    needed_variables(Filter(function(part) part$label %in% design$columns$term[columns], input_parts(design)))
  })
  sets <- Filter(length, lapply(c(of_basis, of_kernel), function(set) intersect(variables, set)))
  # A hurdle's terms add up in each part, but not in the log of their product.
  if (mode == "response" && length(sets)) sets <- list(intersect(variables, unlist(sets)))
  sets <- unique(c(as.list(if (adds_offset) intersect(variables, unlist(sets)) else variables), sets))
  terms <- c(lapply(sets, function(set) join(unname(written[set]), ":")), lapply(offsets, `[[`, "call"))
  scope <- if (length(offsets)) offsets[[1L]]$env else baseenv()
  stats::terms(new_formula(NULL, if (length(terms)) sum_of(terms) else 1, scope))
}

# For each term of the kernel that `exclude` leaves, the columns of x that it reads.
summand_columns <- function(fit, exclude) {
  layout <- fit$model$layout
  lapply(layout$terms[kept_terms(fit, exclude) %||% TRUE], term_inputs, layout = layout)
}

# Orthonormal columns that span what the function can be at the points. Terms that only add up tie its values together,
# and joint tests need coefficients that are free.
additive_span <- function(fit, points) {
  n <- nrow(points$x)
  cells <- lapply(summand_columns(fit, points$exclude), function(columns) row_groups(points$x[, columns, drop = FALSE]))
  if (any(vapply(cells, anyDuplicated, 0L) == 0L)) return(diag(n))
  indicators <- lapply(cells, function(cell) outer(cell, unique(cell), `==`) + 0)
  h <- conditioned_basis(fit$basis, points$h)
  decomposition <- qr(do.call(cbind, c(indicators, list(h))), tol = 1e-11)
  qr.Q(decomposition)[, seq_len(decomposition$rank), drop = FALSE]
}

# emmeans takes the mean of a date as a plain number.
with_fitted_classes <- function(grid, design) {
  for (name in intersect(names(grid), design$variables)) {
    prototype <- design$prototype[[name]]
    if (is.numeric(grid[[name]]) && inherits(prototype, c("Date", "POSIXct", "difftime"))) {
      grid[[name]] <- with_class_of(grid[[name]], prototype)
    }
  }
  grid
}

# emmeans does not average or reorder a vector of sigmas along with its rows, so one is safe only along one variable.
with_row_sigmas <- function(grid, fit) {
  if (!identical(grid@misc$sigma, stats::sigma(fit))) return(grid)
  rows <- with_fitted_classes(grid@grid, fit$design)
  exclude <- left_out_terms(fit, re_form = NA)
  is_known <- all(c(fit$design$noise$variables, remaining_variables(fit$design, exclude)) %in% names(rows))
  sigmas <- if (is_known) unname(predict.sgp_fit(fit, rows, type = "sigma", exclude = exclude)) else NA_real_
  sigmas <- if (length(unique(sigmas)) == 1L) sigmas[1L] else structure(sigmas, class = "sgp_sigmas")
  grid@misc$sigma <- if (length(sigmas) == 1L || sum(lengths(grid@levels) > 1L) == 1L) sigmas else NA_real_
  if (anyNA(grid@misc$sigma)) grid@misc$initMesg <- "The noise varies: a prediction interval needs `sigma`"
  grid
}

# emmeans takes a sigma for each row, but predict() there asks in one `&&` whether they are missing.

#' @export
is.na.sgp_sigmas <- function(x) anyNA(unclass(x))

#' @export
Ops.sgp_sigmas <- function(e1, e2) unclass(NextMethod())
