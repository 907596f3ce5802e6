#' Inducing points
#'
#' The low-rank part of a sparse model is the function's value at `m` inducing points, also called the active set. Give
#' their number and a rule, or rows of the data, or locations.
#'
#' @section Rules:
#' Each rule works in length-scale units, so selection and fitting alternate for a few rounds and the best round is
#' kept. With \eqn{E = K_{ff} - Q} the covariance that the points taken so far leave unexplained:
#'
#' | `select` | Takes |
#' |---|---|
#' | `"kmeans"` | cluster centres; a factor takes its cluster's commonest level |
#' | `"random"` | distinct rows at random |
#' | `"variance"` | the row with the largest \eqn{E_{jj}} |
#' | `"entropy"` | the row with the largest posterior variance, given noisy observations at those taken |
#' | `"sgma"` | the best of 59 random rows at lowering \eqn{tr(E)} |
#' | `"likelihood"` | the best of 59 random rows at raising the likelihood of `"sr"` |
#'
#' Keep `"kmeans"` unless `m` must be far too small for the function. Then `"likelihood"` predicts better, and takes
#' longer to fit. `"variance"` and `"entropy"` chase outliers.
#'
#' The rules look at a random sample of the rows, so their time and memory do not grow with the data. `m` is capped at
#' the number of distinct rows. [summary()] gives the share of the prior variance that the points leave unexplained:
#' when it is large beside the noise's share, raise `m` or use `"vecchia"`.
#'
#' @param m Whole number of points. `NULL` is 256 for the low-rank methods and 2,000 for `"sd"`; for `"vecchia"` see
#'   [sgp_fit()].
#' @param select String: the rule. `NULL` is `"kmeans"`, or `"random"` for `"sd"`, which needs rows.
#' @param rows Integer vector of row numbers of `data`, or a logical vector with one value for each row. Rows that the
#'   fit drops are left out.
#' @param at Data frame of locations, with the formula's inputs as columns.
#' @param optimize Logical: whether to move the points' numeric inputs by gradient, with the other parameters. It suits
#'   `"vfe"`, where it can only tighten the bound. Under `"fic"` it tends to overfit and to drive `sigma` to zero.
#' @return A list of class `sgp_inducing`, for the `inducing` argument of [sgp_fit()].
#' @examples
#' fit <- function(points) sgp_fit(eruptions ~ waiting, faithful, method = "vfe", inducing = points)
#' logLik(fit(4))
#' logLik(fit(sgp_inducing(4, optimize = TRUE)))
#' logLik(fit(sgp_inducing(at = data.frame(waiting = c(50, 60, 70, 80)))))
#' @export
sgp_inducing <- function(m = NULL, select = NULL, rows = NULL, at = NULL, optimize = FALSE) {
  given <- c(m = !is.null(m) || !is.null(select), rows = !is.null(rows), at = !is.null(at))
  if (sum(given) > 1L) {
    sgp_abort(enumerate(names(given)[given]), " each set the points. Give only `m` and `select`, or `rows`, or `at`.")
  }
  if (given[["rows"]]) check_inducing_rows(rows)
  structure(class = "sgp_inducing", list(
    m = if (!is.null(m)) check_count(m, "m"),
    select = if (!is.null(select)) check_choice(select, "select", c("kmeans", "random", greedy_rules)),
    rows = rows, at = at, optimize = check_flag(optimize, "optimize")
  ))
}

check_inducing_rows <- function(rows) {
  numbers <- is.numeric(rows) && isTRUE(all(rows >= 1 & rows == round(rows)))
  if (!length(rows) || anyNA(rows) || !numbers && !is.logical(rows)) {
    sgp_abort("`rows` must be row numbers of the data, or a logical vector without NA, not ", describe(rows), ".")
  }
}

as_inducing <- function(inducing) {
  if (inherits(inducing, "sgp_inducing")) return(inducing)
  if (!is.null(inducing) && !is_number(inducing)) {
    sgp_abort(
      "`inducing` must be a count or come from sgp_inducing(), not be ", describe(inducing),
      ". For rows or locations, use sgp_inducing(rows = ) or sgp_inducing(at = )."
    )
  }
  sgp_inducing(if (!is.null(inducing)) check_count(inducing, "inducing"))
}

is_specified <- function(inducing) {
  inducing$optimize || !all(vapply(inducing[c("m", "select", "rows", "at")], is.null, NA))
}

# `inducing` as the search uses it: given `points` (with the positions of their `rows` among the kept ones), or `m` and
# a rule to `select` by. `m` stays NULL where "vecchia" is to choose it.
plan_inducing <- function(inducing, method, train) {
  check_inducing_method(inducing, method)
  record <- method_records[[method]]
  plan <- list(m = inducing$m, select = NULL, points = NULL, rows = NULL, optimize = inducing$optimize)
  if (!is.null(inducing$rows)) {
    plan$rows <- kept_positions(inducing$rows, train)
    plan$points <- train$x[plan$rows, , drop = FALSE]
  } else if (!is.null(inducing$at)) {
    plan$points <- design_inputs(train$design, inducing$at, "at")
    if (!nrow(plan$points)) sgp_abort("`at` has no rows. Give at least one location.")
  } else {
    plan$select <- inducing$select %||% record$select
    plan$m <- plan$m %||% record$inducing
    if (!is.null(plan$m)) plan$m <- min(plan$m, nrow(train$x))
    return(plan)
  }
  if (!record$uses_subset) plan$points <- plan$points[distinct_rows(plan$points), , drop = FALSE]
  plan$m <- nrow(plan$points)
  plan
}

check_inducing_method <- function(inducing, method) {
  if (uses_subset(method) && (!is.null(inducing$at) || identical(inducing$select, "kmeans"))) {
    sgp_abort(
      "`inducing` is locations (`at` or k-means centres), but method \"", method, "\" fits a subset of the rows. ",
      "Give a count, `rows`, or another rule."
    )
  }
  if (is_exact(method) && inducing$optimize) {
    sgp_abort("`optimize` moves inducing points, but method \"", method, "\" has none. Drop it, or use \"vfe\".")
  }
  if ((is_low_rank(method) || uses_subset(method)) && identical(inducing$m, 0L)) {
    sgp_abort("`inducing` is 0, but method \"", method, "\" needs at least 1. Raise it, or use \"vecchia\".")
  }
}

kept_positions <- function(rows, train) {
  if (if (is.logical(rows)) length(rows) != train$n_data else max(rows) > train$n_data) {
    fault <- if (is.logical(rows)) paste("it has", length(rows), "values") else paste("it names row", max(rows))
    sgp_abort(
      "`rows` in sgp_inducing() must refer to the ", format_count(train$n_data), " rows of `data`, but ", fault, "."
    )
  }
  positions <- match(if (is.logical(rows)) which(rows) else unique(rows), train$rows)
  if (all(is.na(positions))) {
    sgp_abort(
      "`rows` in sgp_inducing() names no row that the fit keeps. Choose rows that are complete and in `subset`."
    )
  }
  positions[!is.na(positions)]
}

# Choosing inducing points among rows that are already shuffled, so that their leading ones are a random sample.

# The most rows that a rule looks at.
selection_size <- function(m) max(5000L, 20L * m)

# The `points`, and their `rows` unless they are cluster centres.
select_inducing <- function(rule, m, model, rows, control) {
  model <- without_carried(model)
  n <- nrow(rows$x)
  pool <- subset_of(rows, seq_len(min(n, selection_size(m))))
  if (rule == "kmeans") return(list(points = cluster_centers(model, pool$x, m, control)))
  chosen <- if (rule == "random") {
    utils::head(distinct_rows(pool$x), m)
  } else {
    greedy_rows(rule, m, model, pool, control)
  }
  list(points = pool$x[chosen, , drop = FALSE], rows = chosen)
}
