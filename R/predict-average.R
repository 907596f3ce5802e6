#' Means, totals and mean slopes over an area or a group
#'
#' @description
#' The weighted mean of the function over the rows of `newdata`, with a standard error that allows for the correlation
#' between them. With \eqn{a} the weights scaled to add up to 1, and \eqn{\mu} and \eqn{\Sigma} the mean and covariance
#' of `predict(cov.fit = TRUE)`, the estimate and its variance are
#' \deqn{a' \mu, \qquad a' \Sigma a.}
#' Geostatisticians call this block kriging. \eqn{\Sigma} is never formed, so `newdata` can have millions of rows; for
#' large groups the standard error is then a close approximation.
#'
#' @details
#' Results are for the function, without noise, on the scale of the formula's response: for `log(y) ~ x` they are means
#' of the log. For a mean or total of `y` itself, transform and add up the draws of [simulate.sgp_fit()], or fit with a
#' log link (see [families]).
#'
#' Under a family with a link, the estimate is the mean or total of what [predict.sgp_fit()] gives. Its standard error
#' and interval are those of the fit's own draws of that mean or total, which are skewed where the link is uncertain.
#' The draws are seeded by the fit, so a result repeats. Over tens of thousands of rows, the estimate may differ from
#' the sum of the predictions by a small part of its standard error. A mean slope is always that of the link.
#'
#' Rows with a missing variable, weight or group are left out, with a warning.
#'
#' @section Polygons and grids:
#' If `newdata` holds sf polygons, each is filled with a regular grid of points, which share the polygon's other
#' columns. There is a result for each polygon, or for each level of `by`. A polygon's weight is its area unless
#' `weights` gives another, so a total is the integral over the area: in the squared units of the polygons' reference
#' system, or in square metres for longitude and latitude. Where a covariate varies within a polygon, give the cells of
#' a grid instead.
#'
#' A grid's cells are weighted by their areas in the same way, and its layers serve as columns, also in `by` and
#' `weights`. Cells that are missing in every layer are outside it. For a plain sum over cells, give `weights = 1`.
#'
#' @param fit An `sgp_fit`.
#' @param newdata Data frame as for [predict.sgp_fit()], sf polygons, or a terra or stars grid. If missing, the training
#'   rows.
#' @param by Character vector of columns of `newdata` that define the groups, or `NULL` for one group.
#' @param weights Numeric vector, looked up in `newdata`, such as the area or population of each row; or `NULL` for
#'   equal weights. Those of a total may be negative, which gives a contrast.
#' @param total Logical: whether to give the weighted sum in place of the mean.
#' @param slope String or `NULL`: a numeric variable, to average the slope in it (see [predict.sgp_fit()]).
#' @param level Number between 0 and 1: the coverage of the interval.
#' @param type String: `"response"`, or `"link"` for the scale of a family's link. Under [family_ordinal()] the first
#'   gives a row for each `class`, and `"mean"` the mean of the class numbers.
#' @param exclude Character vector or `NULL`: columns whose group effects and `by` terms are left out, as in
#'   [predict.sgp_fit()].
#' @param coords Character vector: for polygons or a grid, the two variables of the fit that hold its x and y
#'   coordinates. Not needed for a fit to sf points or to [sgp_sphere()].
#' @param re.form Formula, `NA` or `NULL`: the group terms to keep, as in lme4; see [population].
#' @return A data frame with a row for each group: the columns of `by`, the `estimate`, its `std.error`, the interval
#'   from `conf.low` to `conf.high`, and the number of rows or points used, `n`.
#' @seealso [sgp_importance()], [sgp_marginaleffects]
#' @examples
#' fit <- sgp_fit(Ozone ~ Temp + Wind, airquality, kernel = kernel_matern(2.5))
#' sgp_average(fit, airquality, by = "Month")
#' sgp_average(fit, slope = "Temp")
#' @export
sgp_average <- function(fit, newdata, by = NULL, weights = NULL, total = FALSE, slope = NULL, level = 0.95,
                        type = c("response", "link", "mean"), exclude = NULL, coords = NULL,
                        re.form = NULL) { # nolint: object_name_linter.
  fit <- read_model(fit)
  check_level(level)
  exclude <- left_out_terms(fit, exclude, re.form)
  check_flag(total, "total")
  type <- check_choice(type, "type", c("response", "link", "mean"))
  if (missing(newdata) || is.null(newdata)) {
    check_has_rows(fit, "sgp_average() without `newdata`")
    newdata <- fit$data
  }
  areas <- NULL
  if (is_grid(newdata)) {
    inside <- inside_cells(fit$design, newdata, coords)
    areas <- inside$areas
    newdata <- inside$data
    coords <- NULL
  }
  if (!is.data.frame(newdata)) newdata <- as_averaged_frame(fit$design, newdata)
  weights <- evaluate_argument(substitute(weights), "weights", newdata, parent.frame(), parent.frame())
  cells <- averaged_cells(fit$design, newdata, by, check_average_weights(weights %||% areas, newdata, total), coords)
  cells <- complete_cells(fit, cells, exclude)
  points <- prediction_points(fit, cells$data, exclude)

  # Groups that have no rows left keep their place, with NA.
  present <- sort(unique(cells$group))
  group <- match(cells$group, present)
  sizes <- as.vector(rowsum(cells$weights, group))
  weights <- if (total) cells$weights else cells$weights / replace(sizes, sizes == 0, 1)[group]
  is_linear <- type == "link" || !is.null(slope) || !has_link(fit)
  classes <- if (!is_linear && type == "response") fit_record(fit)$classes
  tabulated <- function(sums) {
    slots <- match(seq_len(nrow(cells$labels)), present)
    average_table(sums, cells$labels, slots, tabulate(group), total | sizes != 0, classes)
  }
  if (!is_linear) {
    if (is.null(classes)) check_has_mean(fit, "type = \"mean\"")
    responses <- response_cells(fit, points, by_class = !is.null(classes))
    return(tabulated(do.call(rbind, response_totals(responses, weights, group, level, fit$control$seed))))
  }
  joined_tables(over_components(fit, points, function(own, points) {
    sums <- if (is.null(slope)) {
      link_sums(own, points, weights, group)
    } else {
      slope_sums(own, points, weights, group, slope)
    }
    tabulated(normal_intervals(sums, level))
  }))
}

# `sums` has a row for each group that has rows, or for each of its `classes`, and `slots` gives those groups' places
# among all `labels`.
average_table <- function(sums, labels, slots, counts, is_defined, classes) {
  each <- max(length(classes), 1L)
  label <- rep(seq_along(slots), each = each)
  rows <- (replace(slots, !is_defined[slots], NA)[label] - 1L) * each + seq_len(each)
  columns <- matrix_columns(unname(sums[rows, , drop = FALSE]))
  names(columns) <- c("estimate", "std.error", "conf.low", "conf.high")
  keys <- lapply(labels, `[`, label)
  if (!is.null(classes)) {
    keys[[utils::tail(make.unique(c(names(keys), "class")), 1L)]] <- rep(factor(classes, classes), length(slots))
  }
  list2DF(c(keys, columns, list(n = replace(counts[slots], is.na(slots), 0L)[label])))
}

as_averaged_frame <- function(design, newdata) {
  if (inherits(newdata, "sfc")) return(sf::st_sf(geometry = newdata))
  as_new_data(design, newdata, design$variables, "newdata")
}

check_average_weights <- function(weights, newdata, total) {
  if (is.null(weights)) return(NULL)
  weights <- plain_column(weights)
  is_valid <- is.numeric(weights) && length(weights) %in% c(1L, nrow(newdata)) && !any(is.infinite(weights))
  if (!is_valid || !total && any(weights < 0, na.rm = TRUE)) {
    sgp_abort(
      "`weights` must be one finite number, or one for each of the ", format_count(nrow(newdata)), " rows",
      if (!total) ", and not negative unless total = TRUE", ": not ", describe(weights), "."
    )
  }
  rep_len(as.double(weights), nrow(newdata))
}

# The `data` to predict at, each row's `group` and `weights`, and a data frame of the groups' `labels`.
averaged_cells <- function(design, newdata, by, weights, coords) {
  is_areas <- has_polygons(newdata)
  if (!is_areas && !is.null(coords)) {
    sgp_abort("`coords` is for sf polygons or a grid, which `newdata` does not hold. Drop it.")
  }
  cells <- average_groups(newdata, by, is_areas)
  cells[c("data", "weights")] <- list(newdata, weights %||% rep(1, nrow(newdata)))
  if (is_areas) {
    filled <- fill_polygons(design, newdata, coords)
    weights <- weights %||% filled$areas
    cells$data <- filled$data
    cells$group <- cells$group[filled$polygon]
    cells$weights <- weights[filled$polygon] * filled$share
  }
  cells
}

complete_cells <- function(fit, cells, exclude) {
  # Any warning comes again when the rest are predicted.
  complete <- suppressWarnings(new_rows(fit, cells$data, noise = FALSE, exclude = exclude))$complete
  usable <- complete & !is.na(cells$group) & !is.na(cells$weights)
  if (!any(usable)) sgp_abort("`newdata` has no complete row to average. Check for missing values.")
  if (all(usable)) return(cells)
  sgp_warn(
    "`newdata` has a missing value in ", format_count(sum(!usable)), " of ", format_count(length(usable)),
    " rows or points, which are left out. Remove them to average the rest without this warning.",
    class = "sgp_incomplete_warning"
  )
  by_row <- c("data", "group", "weights")
  replace(cells, by_row, subset_of(cells[by_row], usable))
}

average_groups <- function(newdata, by, each_row) {
  n <- nrow(newdata)
  if (is.null(by)) {
    group <- if (each_row) seq_len(n) else rep(1L, n)
    return(list(group = group, labels = new_frame(list(), seq_len(if (each_row) n else 1L))))
  }
  if (!is.character(by) || !length(by) || !all(by %in% names(newdata))) {
    sgp_abort(
      "`by` must name columns of `newdata` (", enumerate(names(newdata)), "), not be ", describe(by), ". ",
      "To group by a column that the fit does not use, give the data as `newdata`."
    )
  }
  columns <- .subset(newdata, by)
  if (!all(vapply(columns, function(column) is.atomic(column) && is.null(dim(column)), NA))) {
    sgp_abort(enumerate(by), " in `by` must have one value in each row, not be a matrix or a list.")
  }
  first <- equal_values(columns)
  distinct <- unique(first)
  distinct <- distinct[do.call(order, c(unname(lapply(columns, `[`, distinct)), na.last = NA))]
  list(group = match(first, distinct), labels = new_frame(lapply(columns, `[`, distinct), seq_along(distinct)))
}

# For each row of a list of columns, the first row with the same values.
equal_values <- function(columns) row_groups(do.call(cbind, lapply(columns, function(column) match(column, column))))

normal_intervals <- function(sums, level) {
  se <- sqrt(sums$variance)
  cbind(sums$mean, se, sums$mean + outer(se, stats::qnorm((1 + c(-1, 1) * level) / 2)))
}

slope_sums <- function(fit, points, weights, group, slope) {
  columns <- slope_columns(fit, points)
  if (!is_string(slope) || !slope %in% names(columns)) {
    sgp_abort(
      "`slope` must name one numeric variable of the fit (", enumerate(names(columns)), "), not ", describe(slope), "."
    )
  }
  sums <- link_sums(fit, points, weights, group, columns[[slope]])
  if (any(is.na(sums$variance) & !is.na(sums$mean))) {
    sgp_warn(
      "`", slope, "` has a mean slope but no standard error, as the kernel is too rough to have a derivative. ",
      "Fit with kernel_matern(1.5) or a smoother kernel to get one."
    )
  }
  sums
}
