#' Fit again with other arguments
#'
#' As for [lm()], the fit's call is changed and evaluated where `update()` is called, and the parameters are estimated
#' afresh. To add rows at the same parameters, see [sgp_update()].
#'
#' An argument that is out of reach there takes the value that the fit holds. That is so for a variable of a function
#' that has returned, and for names such as `<data>`, which stand for the large values of a [do.call()]. The fit's own
#' rows and variables then serve as `data`, as they do after [sgp_update()], and when a fit to `x` and `y` is given a
#' formula. New `weights` and row numbers count among those rows. To bring in another variable or other rows, give
#' `data` as well.
#'
#' @param object An `sgp_fit`.
#' @param formula. Formula of changes to the response and the kernel's inputs, as for [update.formula()].
#' @param ... Named arguments of [sgp_fit()] to add or replace; `NULL` removes one. `basis` is replaced whole, and `.`
#'   in it stands for the kernel's inputs.
#' @param evaluate Logical: whether to fit, or to return the call.
#' @return An `sgp_fit`, or a call.
#' @examples
#' fit <- sgp_fit(Volume ~ Girth, trees)
#' update(fit, . ~ . + Height)
#' update(fit, basis = "linear", kernel = kernel_se())
#' @importFrom stats update
#' @export
update.sgp_fit <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  object <- read_model(object, "object")
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (sum(nzchar(names(changes))) < length(changes)) check_no_extras(1L, NULL, NULL, "update()")
  if (!missing(formula.) && !inherits(formula., "formula")) {
    sgp_abort("`formula.` must be a formula such as . ~ . + z, not ", describe(formula.), ". Name any other argument.")
  }
  caller <- parent.frame()
  call <- named_call(object)
  # The call knows nothing of added rows, and `x` and `y` take no formula.
  is_grown <- !is.null(object$updates) && !any(c("data", "x", "y") %in% names(changes))
  if (is_grown || !missing(formula.) && "x" %in% names(call)) {
    call <- call[!names(call) %in% c("x", "y")]
    call[c("formula", "data")] <- list(placeholder("formula"), placeholder("data"))
  }
  lost <- setdiff(lost_arguments(call, caller), names(changes))
  on_held_rows <- any(c("data", "x", "y") %in% lost) && !any(c("x", "y") %in% names(changes))
  if (on_held_rows) lost <- setdiff(union(lost, arguments_by_row(call, object, changes)), names(changes))
  call[lost] <- lapply(lost, held_argument, object, on_held_rows)
  if (!missing(formula.)) call$formula <- stats::update.formula(object$design$formula, formula.)
  call <- with_formula_scopes(call, object, caller, all = length(lost) > 0L)
  call[names(changes)] <- changes
  call <- call[!vapply(as.list(call), is.null, NA)]
  if (!check_flag(evaluate, "evaluate")) return(call)

  # The package need not be attached.
  fit <- eval(call, list(sgp_fit = sgp_fit), caller)
  if (on_held_rows) with_origins(fit, object) else fit
}

# match.call() takes `x` and `y` given by position for `formula` and `data`.
named_call <- function(fit) {
  call <- fit$call
  if (is.null(fit$design$positions) || call_name(call[["formula"]]) == "~") return(call)
  names(call)[match(intersect(c("x", "formula", "data", "y"), names(call)), names(call))] <- c("x", "y")
  call
}

# The arguments that are names with no value for the caller. `weights` and `subset` may name columns, and a lost `data`
# or `df` would find a function.
lost_arguments <- function(call, caller) {
  is_lost <- function(argument) {
    if (!is.name(call[[argument]])) return(FALSE)
    name <- as.character(call[[argument]])
    if (argument %in% c("weights", "subset")) return(name == placeholder(argument))
    if (!exists(name, caller)) return(TRUE)
    value <- get(name, caller)
    is.function(value) && (!argument %in% c("na.action", "family") || identical(value, stats::family))
  }
  Filter(is_lost, names(call)[-1L])
}

# The fit's rows have been through `subset` and `na.action`, so these arguments must be given for those rows.
arguments_by_row <- function(call, fit, changes) {
  check_has_rows(fit, "update() without `data`")
  if (any(vapply(fit$design$sources, function(source) !is.null(source$crs), NA))) {
    sgp_abort("`data` is out of reach, and the fit holds only the coordinates of its sf points. Give it to update().")
  }
  if ("subset" %in% names(changes) && !holds_all_rows(fit)) {
    sgp_abort("`subset` needs all the original rows, but this fit holds only some. Give `data` to update().")
  }
  c(intersect(c("x", "y", "subset"), names(call)), if (fit$weighted) "weights", if (has_given_rows(fit)) "inducing")
}

holds_all_rows <- function(fit) identical(fit$rows, seq_len(fit$n_data %||% 0L))

has_given_rows <- function(fit) {
  plan <- fit_components(fit)[[1L]]$inducing
  is.null(plan$select) && !is.null(plan$rows)
}

held_argument <- function(name, fit, on_held_rows) {
  if (name %in% c("weights", "subset") && !on_held_rows && !(name == "weights" && holds_all_rows(fit))) {
    sgp_abort("`", name, "` was given by do.call(), and the fit does not hold it. Give it to update() as well.")
  }
  switch(name,
    formula = ,
    basis = fit$design[[name]],
    data = ,
    reml = ,
    control = fit[[name]],
    weights = given_weights(fit),
    x = fit$data[fit$design$positions],
    y = fit$data[[fit$design$response]],
    na.action = paste0("na.", fit$na_policy),
    family = family_object(fit$spec$family),
    inducing = held_inducing(fit, on_held_rows),
    fit$spec[[name]]
  )
}

held_inducing <- function(fit, on_held_rows) {
  if (is_joint(fit)) {
    components <- fit_components(fit)
    if (has_given_rows(fit)) return(held_inducing(components[[1L]], on_held_rows))
    return(lapply(components, held_inducing, on_held_rows))
  }
  plan <- fit$inducing
  if (has_given_rows(fit)) return(sgp_inducing(rows = if (on_held_rows) plan$rows else fit$rows[plan$rows]))
  if (is.null(plan$select)) return(chosen_inducing(plan$points, fit$design, plan$optimize))
  if (fit$spec$method != "auto" || !is_exact(fit$method)) sgp_inducing(plan$m, plan$select, optimize = plan$optimize)
}

# Formulas that are changed, or `all` of them if their author's frame is gone, find the fit's copies of their helpers
# and constants, and then what the caller sees.
with_formula_scopes <- function(call, fit, caller, all) {
  own <- list(formula = fit$design$formula, basis = fit$design$basis, sigma = fit$design$noise$formula)
  for (name in names(own)) {
    written <- call[[name]]
    if (call_name(written) != "~" || !all && !inherits(written, "formula")) next
    values <- environment(own[[name]])
    scope <- list2env(as.list(values, TRUE), parent = list2env(as.list(parent.env(values), TRUE), parent = caller))
    call[[name]] <- structure(written, class = "formula", .Environment = scope)
  }
  call
}

# A fit to the rows of `old` keeps their places in the original data, and the positions of the columns of `x`.
with_origins <- function(fit, old) {
  origins <- c("rows", "n_data", "na.action")
  if (holds_all_rows(fit)) fit[origins] <- old[origins]
  positions <- old$design$positions
  if (length(positions) && all(fit$design$variables %in% positions)) fit$design$positions <- positions
  fit
}
