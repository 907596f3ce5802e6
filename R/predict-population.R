#' Groups and the population in predictions
#'
#' @description
#' A fit with `(1 | subject)` can predict for a subject or for the population, which is a subject whose own effects are
#' zero. Every function that predicts takes two arguments that say which:
#'
#' - `exclude` names what to leave out: a term by its label, such as `"s(day)"`, or a column, for all the group terms,
#'   areas and `by` terms that read it.
#' - `re.form` names the group terms to keep, as in lme4: `NULL` for all, `NA` or `~0` for none, or a formula such as
#'   `~ (1 | site)`. Areas count as groups. So does a curve `s(day, by = subject)` beside `(1 | subject)`.
#'
#' New data need not have a column that only the terms left out would read.
#'
#' @details
#' | Function | Gives by default | For the other |
#' |---|---|---|
#' | [predict()][predict.sgp_fit], `fitted()`, [sgp_average()], [sgp_score()] | each row's group | `re.form = NA` |
#' | `broom::augment()`, marginaleffects | each row's group | `re.form = NA` |
#' | `insight::get_predicted()` | each row's group | `include_random = FALSE` |
#' | [simulate()][simulate.sgp_fit] | each row's group | `exclude` for none, `re.form = NA` for new groups |
#' | [plot()][plot.sgp_fit], emmeans | the population | `re.form = NULL` |
#' | ggeffects | the population | name the group in `terms` or `condition` |
#'
#' Where the default is the population, giving `exclude` replaces it, and only what that names is left out.
#'
#' The population's standard error is that of the typical subject. To include the variation between subjects, predict
#' for a level that the fit has not seen. Under a link the two also differ in their mean, as the mean over subjects is
#' not the typical subject's.
#'
#' @examples
#' fit <- sgp_fit(weight ~ s(Time) + (Time | Chick), ChickWeight)
#' predict(fit, data.frame(Time = 20, Chick = c("1", "new")), interval = "confidence")
#' predict(fit, data.frame(Time = 20), interval = "confidence", re.form = NA)
#' @name population
NULL

# Which terms are in a prediction: every verb turns its `exclude` and `re.form` into one `exclude` here.
left_out_terms <- function(fit, exclude = NULL, re_form = NULL) {
  if (is.null(re_form)) return(exclude)
  random <- random_terms(fit$design)
  c(exclude, population_exclude(fit$design, random[!is_in_re_form(random, re_form, fit$design)]))
}

# The same where the population is the default, apart from the groups that are `asked` about. `given` is a list.
left_out_by_default <- function(fit, given, asked = character()) {
  if (any(c("exclude", "re.form") %in% names(given))) {
    return(left_out_terms(fit, given[["exclude"]], given[["re.form"]]))
  }
  population_exclude(fit$design, Filter(function(term) !all(term$grouping %in% asked), random_terms(fit$design)))
}

# The group terms and areas, each with its `grouping` variables.
random_terms <- function(design) {
  areas <- Filter(function(smooth) !is.null(smooth$areas), design$smooths)
  c(
    lapply(design$groups, function(group) c(group, list(grouping = group_part(design, group)$needs))),
    lapply(areas, function(area) c(area, list(grouping = column_part(design, area$columns)$needs)))
  )
}

# What leaves out the `dropped` ones among random_terms(), with the curves that are `by` the same groups.
population_exclude <- function(design, dropped) {
  labels <- labels_of_terms(dropped)
  kept <- Filter(function(term) !term$label %in% labels, random_terms(design))
  subjects <- unlist(Filter(function(grouping) length(grouping) == 1L, lapply(dropped, `[[`, "grouping")))
  is_fixed <- function(part) part$role == "basis" || part$role == "input" && is_seen(part)
  still_read <- c(unlist(lapply(kept, `[[`, "variables")), needed_variables(Filter(is_fixed, design$parts)))
  if (length(labels)) c(labels, setdiff(subjects, still_read))
}

is_in_re_form <- function(terms, re_form, design) {
  if (identical(re_form, NA)) return(logical(length(terms)))
  if (!inherits(re_form, "formula")) {
    sgp_abort("`re.form` must be NULL, NA or a formula such as ~ (1 | g), not ", describe(re_form), ".")
  }
  if (identical(re_form[[length(re_form)]], NA)) return(logical(length(terms)))
  key <- function(variables, intercept) toString(c(sort(intersect(variables, design$variables)), intercept))
  own <- vapply(terms, function(term) {
    if (is.null(term$coding)) {
      key(term$grouping, "area")
    } else {
      key(term$variables, "(Intercept)" %in% colnames(term$coding))
    }
  }, "")
  named <- lapply(term_variables(stats::delete.response(stats::terms(re_form))), function(term) {
    keys <- if (is_group_term(term)) {
      vapply(group_effects(term), function(effect) {
        key(unlist(lapply(c(effect$factors, unlist(effect$slopes)), all.vars)), effect$intercept)
      }, "")
    } else if (is_smooth_term(term)) {
      key(all.vars(term[[2L]]), "area")
    }
    if (!length(keys) || !all(keys %in% own)) {
      sgp_abort(
        "`re.form` names `", expression_label(term), "`, which is not a group term of the fit. ",
        if (length(terms)) paste0("Choose from ", enumerate(labels_of_terms(terms)), ".") else "It has none."
      )
    }
    keys
  })
  own %in% unlist(named)
}

# The variables that a prediction reads once `exclude` is left out.
remaining_variables <- function(design, exclude) {
  parts <- design$parts[!design$roles %in% c("response", "noise")]
  needed_variables(if (length(exclude)) without_excluded(design, parts, exclude) else parts)
}

# The `points` in groups that the fit has not seen, for the group terms that `re_form` does not keep, or else for those
# that `exclude` would leave out.
in_new_groups <- function(fit, points, re_form, exclude = NULL) {
  design <- fit$design
  terms <- random_terms(design)
  is_new <- if (is.null(re_form)) vapply(terms, is_excluded, NA, exclude) else !is_in_re_form(terms, re_form, design)
  is_new <- is_new & vapply(terms, function(term) is.null(term$areas), NA)
  columns <- unique(unlist(lapply(terms[is_new], `[[`, "group")))
  shared <- intersect(columns, c(
    unlist(lapply(terms[!is_new], `[[`, "group")), design$columns$name[is_seen_column(design)]
  ))
  if (length(shared)) {
    sgp_abort(
      "`re.form` asks for new levels of ", enumerate(shared), ", but another term keeps the fitted ones. ",
      "Give `newdata` with new labels, or leave the term out with `exclude`."
    )
  }
  for (column in columns) {
    j <- match(column, design$columns$name)
    points$x[, j] <- points$x[, j] + length(column_part(design, j)$levels)
  }
  points
}
