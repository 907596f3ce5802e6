#' Group effects and their variances
#'
#' `ranef()`, `fixef()` and `VarCorr()` give what they do for a fit by lme4, in the same shapes. They are generics of
#' nlme, which comes with R: attach nlme or lme4, or write `nlme::ranef()`.
#'
#' `ranef()` gives each level's coefficients, as departures from `fixef()`. `as.data.frame()` of the result has a row
#' for each level and coefficient, with its standard deviation given the data and `fixef()`.
#'
#' `VarCorr()` gives the covariance of each group's coefficients at the most probable parameters. As in lme4, an
#' intercept is the effect where the slopes' variables are 0. [sgp_parameters()] has the same model on centred columns.
#'
#' @param object,x An `sgp_fit`.
#' @param condVar Logical: whether to compute the conditional covariances of the effects.
#' @param sigma,... Not used.
#' @return `ranef()` returns a list with a data frame for each grouping, which has a row for each level and a column for
#'   each coefficient. With `condVar`, its attribute `"postVar"` is an array with a covariance matrix for each level, or
#'   a list of arrays if the grouping has several independent terms.
#'
#'   `fixef()` returns the coefficients of `basis`, as a named numeric vector.
#'
#'   `VarCorr()` returns a list with a covariance matrix for each term, which has the attributes `"stddev"` and
#'   `"correlation"`. The list's attribute `"sc"` is the noise sd. `as.data.frame()` makes it a table.
#' @seealso [formula_terms], and `vignette("grouped")`.
#' @examplesIf requireNamespace("nlme", quietly = TRUE)
#' fit <- sgp_fit(weight ~ (Time | Chick), ChickWeight, basis = ~Time)
#' nlme::fixef(fit)
#' nlme::VarCorr(fit)
#' head(nlme::ranef(fit)$Chick)
#' head(as.data.frame(nlme::ranef(fit)))
#' @name sgp_groups
NULL

# nolint start: object_name_linter.

#' @rdname sgp_groups
#' @exportS3Method nlme::ranef
ranef.sgp_fit <- function(object, condVar = TRUE, ...) {
  warn_of_dots(..., .caller = "ranef()")
  fit <- read_model(object, "object")
  if (is_joint(fit)) return(lapply(fit_components(fit), ranef.sgp_fit, condVar))
  wants_covariance <- check_flag(condVar, "condVar")
  groups <- named_groups(fit, "ranef()")
  effects <- lapply(split(groups, factor(names(groups), unique(names(groups)))), function(groups) {
    labels <- level_labels(fit$design, groups[[1L]])
    each <- lapply(groups, group_coefficients, fit = fit, covariance = wants_covariance)
    names(each) <- vapply(groups, function(group) colnames(group$coding)[1L], "")
    values <- do.call(cbind, lapply(each, `[[`, "mean"))[labels, , drop = FALSE]
    colnames(values) <- unlist(lapply(groups, function(group) colnames(group$coding)))
    covariances <- if (wants_covariance) lapply(each, function(one) one$covariance[, , labels, drop = FALSE])
    structure(new_frame(matrix_columns(values), names(labels)),
      postVar = if (length(covariances) == 1L) covariances[[1L]] else covariances
    )
  })
  structure(effects, class = c("sgp_ranef", "ranef.mer"))
}

#' @rdname sgp_groups
#' @exportS3Method nlme::fixef
fixef.sgp_fit <- function(object, ...) {
  warn_of_dots(..., .caller = "fixef()")
  stats::coef(object, complete = FALSE)
}

#' @rdname sgp_groups
#' @exportS3Method nlme::VarCorr
VarCorr.sgp_fit <- function(x, sigma = 1, ...) {
  warn_of_dots(..., .caller = "VarCorr()")
  fit <- read_model(x, "x")
  if (is_joint(fit)) return(lapply(fit_components(fit), VarCorr.sgp_fit))
  covariances <- lapply(named_groups(fit, "VarCorr()"), coefficient_covariance, fit)
  has_noise <- any(fit$parameters$role == "sigma")
  structure(covariances,
    names = make.unique(names(covariances)), sc = if (has_noise) fit$model$sigma else 1, useSc = has_noise,
    class = c("sgp_varcorr", "VarCorr.merMod")
  )
}

#' @export
as.data.frame.sgp_ranef <- function(x, row.names = NULL, optional = FALSE, ...) {
  tables <- Map(function(effects, name) {
    table <- data.frame(
      grpvar = name, term = factor(rep(names(effects), each = nrow(effects)), unique(names(effects))),
      grp = factor(rownames(effects), rownames(effects)[order(effects[[1L]])]),
      condval = unlist(effects, use.names = FALSE)
    )
    arrays <- attr(effects, "postVar")
    if (is.array(arrays)) arrays <- list(arrays)
    variances <- lapply(arrays, function(array) lapply(seq_len(nrow(array)), function(j) array[j, j, ]))
    if (length(variances)) table$condsd <- sqrt(pmax(unlist(variances, use.names = FALSE), 0))
    table
  }, unname(unclass(x)), names(x))
  do.call(rbind, tables)
}

#' @export
as.data.frame.sgp_varcorr <- function(x, row.names = NULL, optional = FALSE, ...) {
  tables <- Map(function(covariance, name) {
    labels <- rownames(covariance)
    pairs <- which(lower.tri(covariance), arr.ind = TRUE)
    data.frame(
      grp = name, var1 = c(labels, labels[pairs[, 2L]]), var2 = c(rep(NA, length(labels)), labels[pairs[, 1L]]),
      vcov = unname(c(diag(covariance), covariance[pairs])),
      sdcor = unname(c(attr(covariance, "stddev"), attr(covariance, "correlation")[pairs]))
    )
  }, unname(unclass(x)), names(x))
  sigma <- attr(x, "sc")
  noise <- data.frame(grp = "Residual", var1 = NA_character_, var2 = NA_character_, vcov = sigma^2, sdcor = sigma)
  do.call(rbind, c(tables, if (attr(x, "useSc")) list(noise)))
}

# nolint end

#' @export
print.sgp_ranef <- function(x, ...) {
  print(unclass(x), ...)
  invisible(x)
}

#' @export
print.sgp_varcorr <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  noise <- structure(0, stddev = stats::setNames(attr(x, "sc"), ""))
  print_covariances(c(unclass(x), if (attr(x, "useSc")) list(Residual = noise)), digits)
  invisible(x)
}

# The groups under the names that lme4 gives them, those with most levels first.
named_groups <- function(fit, caller) {
  groups <- fit$design$groups
  if (!length(groups)) {
    sgp_abort(caller, " needs a group term such as (1 | g), but the formula has none. See sgp_parameters().")
  }
  parts <- lapply(groups, group_part, design = fit$design)
  names(groups) <- unlist(Map(function(group, part) {
    factors <- vapply(grouping_factors(part$expr), expression_label, "")
    paste(if (group$is_nested) rev(factors) else factors, collapse = ":")
  }, groups, parts))
  groups[order(-vapply(parts, function(part) length(part$levels), 0L))]
}

grouping_factors <- function(expr) {
  if (call_name(expr) == ":") c(grouping_factors(expr[[2L]]), expr[[3L]]) else list(expr)
}

# The codes of a group's levels, named and ordered as in lme4: nested factors go from the inside out.
level_labels <- function(design, group) {
  part <- group_part(design, group)
  factors <- grouping_factors(part$expr)
  if (length(factors) == 1L) return(stats::setNames(seq_along(part$levels), part$levels))
  pieces <- matrix_columns(do.call(rbind, strsplit(part$levels, "(?<!\\\\):", perl = TRUE)))
  ranks <- Map(function(labels, expr) {
    known <- levels(design$sources[[expression_label(expr)]]$prototype)
    if (length(known)) match(labels, known) else if (all(is_clean_number(labels))) as.double(labels) else labels
  }, pieces, factors)
  turn <- if (group$is_nested) rev else identity
  codes <- do.call(order, turn(ranks))
  stats::setNames(codes, do.call(paste, c(turn(pieces), sep = ":"))[codes])
}

# Among the columns of model.matrix(), and not the centred ones that the parameters describe.
coefficient_covariance <- function(group, fit) {
  leaf <- summand_leaves(fit$model$layout, group$label)[[1L]]
  rebase <- leaf$rebase %||% diag(1L)
  covariance <- rebase %*% group_covariance(leaf, fit$model$theta) %*% t(rebase)
  dimnames(covariance) <- rep(list(colnames(group$coding)), 2L)
  structure(covariance, stddev = sqrt(diag(covariance)), correlation = stats::cov2cor(covariance))
}

# A row for each coefficient, with its sd and its correlations with those above it.
print_covariances <- function(covariances, digits, heading = "Group", levels = NULL) {
  tables <- lapply(seq_along(covariances), function(i) {
    sds <- attr(covariances[[i]], "stddev")
    first <- function(text) if (length(text)) c(text, character(length(sds) - 1L))
    correlations <- vapply(seq_along(sds), function(row) {
      paste(sprintf("%5.2f", attr(covariances[[i]], "correlation")[row, seq_len(row - 1L)]), collapse = " ")
    }, "")
    cbind(
      first(names(covariances)[i]), Levels = first(levels[i]), Coefficient = names(sds),
      Sd = vapply(sds, format, "", digits = digits), Correlations = correlations
    )
  })
  table <- do.call(rbind, tables)
  colnames(table)[1L] <- heading
  print_columns(table[, colSums(table != "") > 0L, drop = FALSE])
}

print_columns <- function(table) {
  columns <- lapply(matrix_columns(rbind(colnames(table), table)), format)
  writeLines(trimws(do.call(paste, c(list(""), unname(columns), sep = "  ")), "right"))
}
