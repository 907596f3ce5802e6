# marginaleffects and ggeffects ask insight about a model. Its defaults would miss the variables of `basis`, and read
# the workspace.

# nolint start: object_name_linter.

#' @exportS3Method insight::get_data
get_data.sgp_fit <- function(x, ...) if (!is.null(x$data)) with_geometry(x$data, x$design)

#' @exportS3Method insight::find_formula
find_formula.sgp_fit <- function(x, ...) {
  design <- read_component(x, "x")$design
  formula <- design$formula
  formula[[3L]] <- sum_of(unique(lapply(design$parts[!design$roles %in% c("response", "noise")], `[[`, "expr")))
  structure(list(conditional = formula), class = c("insight_formula", "list"))
}

# A group's variable counts as fixed, since predictions need it and include its effect.
#' @exportS3Method insight::find_predictors
find_predictors.sgp_fit <- function(x, effects = "fixed", component = "all", flatten = FALSE, ...) {
  if (identical(effects, "random")) return(NULL)
  if (isTRUE(flatten)) x$design$variables else list(conditional = x$design$variables)
}

#' @exportS3Method insight::link_inverse
link_inverse.sgp_fit <- function(x, ...) stats::make.link(fit_family(read_component(x, "x"))$link)$linkinv

#' @exportS3Method insight::link_function
link_function.sgp_fit <- function(x, ...) stats::make.link(fit_family(read_component(x, "x"))$link)$linkfun

# nolint end
